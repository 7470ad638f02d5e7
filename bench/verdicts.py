"""Figures held against their targets."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench import markdown


@dataclass(frozen=True)
class Verdict:
    what: str
    target: str
    measured: str = "not measured"
    met: bool | None = None


def figure(what: str, measured: str) -> Verdict:
    """One that has no target."""
    return Verdict(what, "", measured)


def at_most(what: str, limit: float, unit: str, value: float | None, note: str = "") -> Verdict:
    if value is None:
        return Verdict(what, f"≤ {limit}{unit}")
    return Verdict(what, f"≤ {limit}{unit}", _measured(value, unit, note), bool(value <= limit))


def at_least(what: str, limit: float, unit: str, value: float | None, note: str = "") -> Verdict:
    if value is None:
        return Verdict(what, f"≥ {limit}{unit}")
    return Verdict(what, f"≥ {limit}{unit}", _measured(value, unit, note), bool(value >= limit))


def near(
    what: str, goal: float, tolerance: float, unit: str, value: float, note: str = ""
) -> Verdict:
    met = bool(abs(value - goal) <= tolerance)
    return Verdict(what, f"{goal:g} ± {tolerance:g}{unit}", _measured(value, unit, note), met)


def _measured(value: float, unit: str, note: str) -> str:
    text = "never" if value == float("inf") else f"{value:.2f}{unit}"
    return f"{text} ({note})" if note else text


def table(verdicts: Iterable[Verdict]) -> str:
    words = {True: "yes", False: "**no**", None: ""}
    rows = ([each.what, each.target, each.measured, words[each.met]] for each in verdicts)
    return markdown.table(["What", "Target", "Measured", "Met"], rows)
