"""Runs whichever worker is being measured on the same few cores, and the others elsewhere.

Cores differ, above all in a virtual machine, by more than the slowdowns to be measured.
"""

import contextlib
import os
from pathlib import Path

_RESERVED = 4
_CORES = sorted(os.sched_getaffinity(0))
_ENOUGH = len(_CORES) >= 2 * _RESERVED


def _pin(thread: int, cores: list[int]) -> None:
    if _ENOUGH:
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, cores)


def move_to_background(pid: int) -> None:
    """For a process that has just started, whose later threads will inherit this."""
    _pin(pid, _CORES[:-_RESERVED])


def move_to_foreground(pid: int) -> None:
    """Gives the main thread one reserved core, and the other threads the rest."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            thread = int(task.name)
            _pin(thread, _CORES[-1:] if thread == pid else _CORES[-_RESERVED:-1])
