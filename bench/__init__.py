"""Measures a preloaded limiter on a real GPU, by NVML and CUPTI and never by its own account."""
