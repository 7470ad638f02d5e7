"""Runs the benchmarks, then writes the report. The status is 1 if a measurement failed."""

import sys

from bench import options, progress, report, scores, session, verdicts
from bench.runner import Runner


def main() -> int:
    chosen = options.parse()
    with session.opened(chosen, "results", progress.describe) as running:
        Runner(running).run()

    results = running.results
    print(f"\n{verdicts.table(scores.verdicts(results))}\n", flush=True)
    report.write(results, chosen.out)
    print(f"{len(results.failures())} measurements failed. Report: {chosen.out / 'report.md'}")
    return 1 if results.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
