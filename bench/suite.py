"""Runs a suite whose every record is judged on its own, and writes its report."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from matplotlib.figure import Figure

from bench import arguments, markdown, session, verdicts
from bench.results import Record, Results
from bench.verdicts import Verdict

Plot = Callable[[Results], Figure | None]
"""Gives None if there is nothing to draw."""


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    method: str
    measure: Callable[[session.Session], None]
    judge: Callable[[Results, Record], list[Verdict]]
    plots: Mapping[str, Plot] = field(default_factory=dict)

    def main(self, parser: argparse.ArgumentParser) -> int:
        """The status is 1 if a measurement failed. A missed target is a result, not a failure."""
        parser.add_argument(
            "--redraw",
            nargs="+",
            type=Path,
            metavar="JSON",
            help="only write the report from these results, later ones winning; needs no GPU",
        )
        options = arguments.parse(parser)
        if options.redraw:
            results = Results.read(options.redraw)
            options.out.mkdir(parents=True, exist_ok=True)
            results.write(options.out / f"{self.name}.json")
        else:
            with session.opened(options, self.name, self._describe) as running:
                self.measure(running)
                running.close()
            results = running.results
        self._report(results, options.out)
        return 1 if results.failures() else 0

    def _verdicts(self, results: Results, record: Record) -> list[Verdict]:
        try:
            return self.judge(results, record)
        except Exception as error:  # Such as a missing baseline. The other records still count.
            return [Verdict("figures", "", f"cannot be derived: {error!r}", met=False)]

    def _describe(self, results: Results, record: Record) -> str:
        if record.error:
            return f"{record.kind} {record.load}: FAILED: {record.error}"
        figures = (
            f"{each.what} {each.measured}{' MISSED' if each.met is False else ''}"
            for each in self._verdicts(results, record)
        )
        return f"{record.kind} {record.load}: {'; '.join(figures)}"

    def _report(self, results: Results, directory: Path) -> None:
        judged = [
            replace(verdict, what=f"{record.kind}, {record.load}: {verdict.what}")
            for record in results.successes()
            for verdict in self._verdicts(results, record)
        ]
        drawn = []
        for name, draw in self.plots.items():
            if figure := draw(results):
                drawn.append(directory / f"{self.name}-{name}.png")
                figure.savefig(drawn[-1], dpi=130)
        sections = {
            "Targets": verdicts.table(each for each in judged if each.met is not None),
            "Measurements that failed": markdown.failures(results),
            "Other figures": markdown.table(
                ["What", "Measured"], ([v.what, v.measured] for v in judged if v.met is None)
            ),
            "Plots": markdown.images(drawn),
            "Method": self.method,
        }
        path = directory / f"{self.name}.md"
        markdown.write(path, self.title, results, sections)
        met = [each.met for each in judged if each.met is not None]
        failed = len(results.failures())
        print(f"{sum(met)} of {len(met)} targets met, {failed} measurements failed. Report: {path}")
