"""A yielding job beside a renderer or an inference loop that has no shim."""
