"""Ordinary GPU programs, which know nothing of the limiter that is preloaded into them."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    """A load that is ready to run."""

    step: Callable[[], object]
    """Does some tens of milliseconds of work, the same each time, and waits for it."""

    output: Callable[[], bytes] | None = None
    """Does one more step and returns its result. None where that is not deterministic."""
