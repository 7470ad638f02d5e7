"""Logs the card's energy counter and temperature, and turns the log into watts."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bench import nvml, steps

POLL_S = 0.004
LEAST_GAP_S = 0.04
WINDOW_S = 0.5

Log = list[list[float]]
"""Seconds, joules, NVML's own average in watts, and °C."""


@contextmanager
def logging(gpu: nvml.Gpu) -> Iterator[Log]:
    """The counter moves about ten times a second, so only readings just after a move are kept."""
    log: Log = []
    last_j = first_j = gpu.energy_j()

    def read() -> None:
        nonlocal last_j
        joules, now = gpu.energy_j(), steps.now()
        if joules != last_j and (not log or now - log[-1][0] >= LEAST_GAP_S):
            log.append([now, round(joules - first_j, 3), gpu.power_w(), gpu.temperature_c()])
        last_j = joules

    with nvml.repeating(read, POLL_S):
        yield log
    _even_out(log)


def _even_out(log: Log) -> None:
    """Puts each reading on the counter's own beat. A call can take over 10 ms, so the times at
    which moves were seen would make a steady load swing by 5% between half seconds."""
    times = np.array([reading[0] for reading in log])
    period = np.median(times[2:] - times[:-2]) / 2
    beats = np.cumsum(np.round(np.diff(times, prepend=times[0]) / period))
    for reading, time in zip(log, np.polyval(np.polyfit(beats, times, 1), beats), strict=True):
        reading[0] = float(time)


def watts(log: Log, start: float, end: float) -> float:
    """The mean over as much of the window as the log covers."""
    times, joules, _, _ = np.transpose(log)
    edges = np.clip([start, end], times[0], times[-1])
    return float(np.diff(np.interp(edges, times, joules))[0] / np.diff(edges)[0])


def windows(log: Log, start: float, end: float) -> list[float]:
    """Watts in each whole window from `start`."""
    count = int((end - start) / WINDOW_S)
    return [watts(log, start + i * WINDOW_S, start + (i + 1) * WINDOW_S) for i in range(count)]


def temperatures(log: Log) -> list[float]:
    return [celsius for _, _, _, celsius in log]
