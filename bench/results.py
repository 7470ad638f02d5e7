"""The results file: a record for each measurement, from which everything else is derived."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

Fields = dict[str, Any]

FREE = "free"
"""The label of runs with nothing preloaded."""
OURS = "gputhrottle"
NO_BOARD = "no board"
"""The label of runs of the library with its shared state out of reach."""
SKIPPED = "not begun before the deadline"


@dataclass(frozen=True)
class Record:
    kind: str
    load: str
    label: str
    cap: float | None
    fields: Fields

    @property
    def error(self) -> str | None:
        return self.fields.get("error")

    @property
    def config(self) -> str:
        return self.label if self.cap is None else f"{self.label} {self.cap:g}"


@dataclass
class Results:
    runs: list[Fields] = field(default_factory=list)
    """Where and how the records were made."""
    _records: dict[tuple[str, str, str, float | None], Record] = field(default_factory=dict)

    @classmethod
    def read(cls, paths: Iterable[Path]) -> "Results":
        """Where files hold the same measurement, the later one wins."""
        results = cls()
        for path in paths:
            document = json.loads(path.read_text())
            results.runs += document["runs"]
            for record in document["records"]:
                results.add(Record(**record))
        return results

    def write(self, path: Path) -> None:
        """Replaces the file in one step, so that a killed run leaves a whole one."""
        records = ",\n".join(json.dumps(asdict(record)) for record in self._records.values())
        partial = path.with_suffix(".partial")
        partial.write_text(f'{{"runs": {json.dumps(self.runs)}, "records": [\n{records}\n]}}\n')
        partial.replace(path)

    def add(self, record: Record) -> None:
        key = record.kind, record.load, record.label, record.cap
        if record.error != SKIPPED or key not in self._records:
            self._records[key] = record

    def find(self, kind: str, load: str, label: str, cap: float | None) -> Fields | None:
        record = self._records.get((kind, load, label, cap))
        return record.fields if record and not record.error else None

    def of_kind(self, kind: str) -> list[Record]:
        return [record for record in self.successes() if record.kind == kind]

    def successes(self) -> list[Record]:
        return [record for record in self._records.values() if not record.error]

    def failures(self) -> list[Record]:
        return [record for record in self._records.values() if record.error]
