"""Draws accuracy, and duty over time."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.results import OURS
from bench.scores import Score
from bench.trace import WINDOW_NS

MAX_TIMELINES = 3
PEER_COLOUR = "tab:red"
CAP_COLOURS = ["tab:blue", "tab:green", "tab:purple", "tab:brown", "tab:cyan"]


def _accuracy(scores: list[Score]) -> Figure:
    names = list(dict.fromkeys(each.load.name for each in scores))
    figure = Figure(figsize=(8, 1.8 + 0.27 * len(names)), layout="constrained")
    axes = figure.subplots()

    def mark(group: list[Score], label: str, marker: str, colour: str, hollow: bool) -> None:
        duties = [100 * each.capped["duty"] for each in group if each.capped]
        rows = [names.index(each.load.name) for each in group]
        face = "none" if hollow else colour
        axes.plot(duties, rows, marker, color=colour, markerfacecolor=face, label=label)

    configs = sorted({(each.label != OURS, each.label, each.cap) for each in scores})
    for index, (is_peer, label, cap) in enumerate(configs):
        group = [each for each in scores if (each.label, each.cap) == (label, cap)]
        colour = PEER_COLOUR if is_peer else CAP_COLOURS[index % len(CAP_COLOURS)]
        marker = "D" if is_peer else "o"
        axes.axvline(100 * cap, color="0.6", linewidth=0.8, zorder=0)
        mark([s for s in group if s.reachable], f"{label}, cap {cap:.0%}", marker, colour, False)
        mark([s for s in group if not s.reachable], "", marker, colour, True)
    free = {names.index(each.load.name): 100 * each.free["duty"] for each in scores if each.free}
    axes.plot(list(free.values()), list(free), "|", color="black", markersize=10, label="free")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(0, 103), ylim=(len(names) - 0.5, -0.5))
    axes.set_xlabel("Duty by NVML, % (hollow: the load cannot reach the cap)")
    axes.grid(axis="y", color="0.93")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _draw_timeline(axes: Axes, group: list[Score]) -> None:
    for score in group:
        assert score.trace
        duties = [100 * duty for duty in score.trace["windows"]]
        edges = [index * WINDOW_NS / 1e9 for index in range(len(duties) + 1)]
        colour = CAP_COLOURS[0] if score.label == OURS else PEER_COLOUR
        axes.stairs(duties, edges, baseline=None, color=colour, linewidth=1.8, label=score.label)
    axes.axhline(100 * group[0].cap, color="0.4", linestyle=":", label="cap")
    axes.set_title(group[0].load.description, loc="left", fontsize="medium")
    axes.set(ylim=(-3, 103), ylabel="Duty, %")


def _timelines(scores: list[Score]) -> Figure:
    groups: dict[tuple[str, float], list[Score]] = {}
    for score in scores:
        groups.setdefault((score.load.name, score.cap), []).append(score)

    # The runner traces for longer where it means a load to be plotted.
    def interest(group: list[Score]) -> tuple[int, bool, int]:
        windows = max(len(each.trace["windows"]) for each in group if each.trace)
        return len(group), group[0].load.steady, windows

    ranked = sorted(groups.values(), key=interest, reverse=True)[:MAX_TIMELINES]
    chosen = [group for group in ranked if len(group) == len(ranked[0])]
    figure = Figure(figsize=(8, 0.9 + 2 * len(chosen)), layout="constrained")
    column = figure.subplots(len(chosen), sharex=True, squeeze=False)[:, 0]
    for axes, group in zip(column, chosen, strict=True):
        _draw_timeline(axes, group)
    column[-1].set_xlabel("Seconds after warm-up, in 100 ms windows of a CUPTI trace")
    handles, labels = column[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)
    return figure


def write(scores: list[Score], directory: Path) -> list[Path]:
    """Draws each plot that there are results for, and returns the files."""
    written = []
    for name, draw, usable in [
        ("accuracy", _accuracy, [each for each in scores if each.capped]),
        ("timeline", _timelines, [each for each in scores if each.trace and each.trace["windows"]]),
    ]:
        if usable:
            written.append(directory / f"{name}.png")
            draw(usable).savefig(written[-1], dpi=130)
    return written
