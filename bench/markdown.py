"""The parts that every report has."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bench.results import Results


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there are no rows."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if len(lines) > 2 else ""


def failures(results: Results) -> str:
    rows = (
        [each.kind, each.load, each.config, str(each.error).splitlines()[-1].replace("|", "/")]
        for each in results.failures()
    )
    return table(["Measurement", "Load", "Under", "Error"], rows)


def images(paths: Iterable[Path]) -> str:
    return "\n\n".join(f"![{path.stem}]({path.name})" for path in paths)


def write(path: Path, title: str, results: Results, sections: Mapping[str, str]) -> None:
    """Leaves out the sections that are empty."""
    runs = "\n".join(f"- {run['gpu']}, {run['date']}: `{run['command']}`" for run in results.runs)
    body = "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items() if text)
    path.write_text(f"# {title}\n\n{runs}\n{body}", "utf-8")
