"""Turns a CUPTI kernel trace into duty, windows and bursts."""

import os
import site
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Intervals: TypeAlias = NDArray[np.int64]
"""A row for each kernel: its start and its end in nanoseconds."""

WINDOW_NS = 100_000_000
BURST_GAP_NS = 100_000
"""A shorter gap gives nothing else a useful turn, so it does not break a burst."""


@dataclass(frozen=True)
class Profile:
    duty: float
    windows: list[float]
    longest_burst_ms: float
    longest_kernel_ms: float
    kernels: int


def find_cupti() -> Path:
    """Looks in the toolkit, then among NVIDIA's wheels, and else leaves it to the loader."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    directories = [toolkit / "lib64", toolkit / "extras/CUPTI/lib64"]
    for packages in site.getsitepackages():
        directories += Path(packages).glob("nvidia/*/lib")
    found = (path for directory in directories for path in directory.glob("libcupti.so.[0-9][0-9]"))
    return next(found, Path("libcupti.so"))


def read(path: Path) -> Intervals:
    return np.fromfile(path, dtype=np.int64).reshape(-1, 2)


def merge(intervals: Intervals, gap_ns: int = 0) -> Intervals:
    """Joins intervals that overlap or lie less than `gap_ns` apart."""
    if not len(intervals):
        return intervals
    ordered = intervals[np.argsort(intervals[:, 0])]
    starts, reach = ordered[:, 0], np.maximum.accumulate(ordered[:, 1])
    breaks = starts[1:] - reach[:-1] >= gap_ns
    return np.column_stack([starts[np.append(True, breaks)], reach[np.append(breaks, True)]])


def profile(intervals: Intervals, start_ns: int, end_ns: int) -> Profile:
    kernels = intervals[(intervals[:, 1] > start_ns) & (intervals[:, 0] < end_ns)]
    busy = merge(np.clip(kernels, start_ns, end_ns))

    def duty(first_ns: int, last_ns: int) -> float:
        return float(np.diff(np.clip(busy, first_ns, last_ns)).sum() / (last_ns - first_ns))

    def longest_ms(spans: Intervals) -> float:
        return float(np.diff(spans).max(initial=0) / 1e6)

    window_starts = range(start_ns, end_ns - WINDOW_NS + 1, WINDOW_NS)
    return Profile(
        duty=duty(start_ns, end_ns),
        windows=[round(duty(first, first + WINDOW_NS), 4) for first in window_starts],
        longest_burst_ms=longest_ms(merge(busy, BURST_GAP_NS)),
        longest_kernel_ms=longest_ms(kernels),
        kernels=len(kernels),
    )
