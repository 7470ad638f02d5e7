"""Writes the Markdown report and the plots. Needs no GPU.

python3 -m bench.report --out DIRECTORY RESULTS.json...
"""

import argparse
import statistics
from collections.abc import Iterable
from pathlib import Path

from bench import markdown, plots, scores, verdicts
from bench.catalog import LOADS
from bench.results import OURS, Fields, Results
from bench.scores import Score

METHOD = f"""\
Duty is NVML's, with no profiler attached. CUPTI's columns come from a separate, traced run, which
slows small kernels. Error is duty less the cap, in points. A load whose free duty is not
{100 * scores.REACH_MARGIN:.0f} points above the cap cannot reach it, and is left out of the errors,
windows and bursts. Work done is the rate of work over min(1, cap ÷ free duty) times the free rate.
Gaps under 100 µs do not break a burst. Figures in brackets are for loads that are uneven or have
kernels over 2 ms, to which those targets do not apply."""
SLOWDOWN_METHOD = """\
Medians of short alternating runs. The target applies to one process whose cap is switched off and
on. Twins are two processes, one without the library; a host-bound load differs between any two."""


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}%"


def _duty_row(score: Score) -> list[str]:
    error = "" if score.error_points is None else f"{score.error_points:+.1f}"
    polled = " (polled)" if score.capped and score.capped["source"] == "polling" else ""
    near = score.windows_near_cap
    form = "{}" if score.load.steady else "({})"
    return [
        score.load.name,
        _percent(score.free["duty"] if score.free else None),
        _percent(score.cap),
        _percent(score.capped["duty"] if score.capped else None) + polled,
        error if score.reachable else "cannot reach",
        _percent(score.work_done),
        _percent(score.trace["duty"] if score.trace else None),
        form.format(f"{sum(near)}/{len(near)}") if near else "",
        form.format(f"{score.trace['longest_burst_ms']:.1f}") if score.trace else "",
    ]


def _duty_table(rows: Iterable[Score]) -> str:
    by_nvml = ["Load", "Free", "Cap", "Duty", "Error", "Work done"]
    by_cupti = ["CUPTI duty", "Windows within 5", "Longest burst, ms"]
    return markdown.table(by_nvml + by_cupti, map(_duty_row, rows))


def _peer_section(results: Results, theirs: list[Score]) -> str:
    pairs = [(each, scores.score(results, each.load.name, OURS, each.cap)) for each in theirs]
    errors = [
        (abs(peer.error_points), abs(ours.error_points))
        for peer, ours in pairs
        if peer.error_points is not None and ours.error_points is not None
    ]
    if not errors:
        return _duty_table(theirs)
    peer_mean, our_mean = map(statistics.mean, zip(*errors, strict=True))
    return (
        f"Mean error over {len(errors)} loads: {peer_mean:.1f} points, "
        f"where {OURS} has {our_mean:.1f}.\n\n{_duty_table(theirs)}"
    )


def _slowdown_table(results: Results) -> str:
    def cells(fields: Fields | None) -> list[str]:
        if not fields:
            return ["", "", ""]
        quartiles = "{:+.2%} to {:+.2%}".format(*fields["quartiles"])
        return [f"{fields['slowdown']:+.2%}", quartiles, str(len(fields["pairs"]))]

    rows = (
        [each.load, *cells(each.fields), *cells(results.find("twins", each.load, OURS, each.cap))]
        for each in results.of_kind("slowdown")
    )
    spread = ["Quartiles", "Pairs"]
    table = markdown.table(["Load", "One process", *spread, "Twins", *spread], rows)
    return table and f"{SLOWDOWN_METHOD}\n\n{table}"


def _launch_table(results: Results) -> str:
    keys = ("driver_ns", "added_ns", "standard_error_ns", "median_added_ns")
    rows = (
        [
            record.config,
            "yes" if record.fields["hooked"] else "no",
            *(f"{record.fields[key]:.1f}" for key in keys),
        ]
        for record in results.of_kind("launch")
    )
    header = ["Under", "Hooked", "Driver alone, ns", "Mean added", "Standard error", "Median added"]
    return markdown.table(header, rows)


def _loads_table(results: Results) -> str:
    compared = scores.checksums(results)
    prepared = {record.load for record in results.of_kind("checksum")}

    def output(name: str) -> str:
        if name not in compared:
            return "not compared"
        count, differing = compared[name]
        configs = ", ".join(record.config for record in differing)
        return f"**differs** under {configs}" if differing else f"identical in {count} runs"

    rows = ([name, load.description, output(name)] for name, load in LOADS.items())
    return markdown.table(
        ["Load", "What it is", "Output"], (row for row in rows if row[0] in prepared)
    )


def write(results: Results, directory: Path) -> None:
    every = scores.all_scores(results)
    ours = _duty_table(each for each in every if each.label == OURS)
    peers = sorted({each.label for each in every} - {OURS})
    sections = {
        "Targets": verdicts.table(scores.verdicts(results)),
        "Measurements that failed": markdown.failures(results),
        "Duty": ours and f"{METHOD}\n\n{ours}",
        **{peer: _peer_section(results, [s for s in every if s.label == peer]) for peer in peers},
        "Plots": markdown.images(plots.write(every, directory)),
        "Slowdown under a cap that never binds": _slowdown_table(results),
        "Host time added to a launch": _launch_table(results),
        "Loads": _loads_table(results),
    }
    markdown.write(directory / "report.md", "Benchmark results", results, sections)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.report")
    parser.add_argument("results", nargs="+", type=Path, help="results files; later ones win")
    parser.add_argument("--out", type=Path, required=True, help="directory to write to")
    options = parser.parse_args()
    results = Results.read(options.results)
    options.out.mkdir(parents=True, exist_ok=True)
    results.write(options.out / "results.json")
    write(results, options.out)


if __name__ == "__main__":
    main()
