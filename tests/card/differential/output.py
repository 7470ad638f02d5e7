"""Compares what two runs printed, less timings and whatever varies between two free runs."""

import re
from collections import defaultdict

_NUMBER = (
    r"(?<![A-Za-z_\d])(?:0x[\da-fA-F]+|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|-?nan\b|-?inf\b)"
)
_UNIT = r"[\s(\[]*(?:[mnuµ]?s(?:ecs?)?\b|\w*seconds?\b|\S*/s\w*|\w*flop|\w*ops\b|x\b)"
_LABEL = r"time|elapsed|took|speed|throughput|bandwidth|perf|rate\b|flop"
_TIMING = re.compile(rf"{_NUMBER}(?={_UNIT})", re.IGNORECASE)
_LABELLED = re.compile(rf"((?:{_LABEL})[^\d#]*?){_NUMBER}", re.IGNORECASE)
_OURS = re.compile(r"gputhrottle: .*\n")

Forms = dict[str, list[list[str]]]
"""For each line with its numbers taken out, the numbers of each time that it was printed."""


def _forms(text: str) -> Forms:
    forms: Forms = defaultdict(list)
    for line in _OURS.sub("", text).splitlines():
        line = _LABELLED.sub(r"\1#", _TIMING.sub("#", line))
        form = " ".join(re.sub(rf"\s*{_NUMBER}", " %", line).split())
        forms[form].append(re.findall(_NUMBER, line))
    return forms


def _columns(rows: list[list[str]], kept: list[int]) -> list[list[str]]:
    """Sorted, since blocks print in no fixed order."""
    return sorted([number for i, number in enumerate(row) if i in kept] for row in rows)


def differences(free: str, again: str, cut: str) -> list[str]:
    first, second, third = map(_forms, (free, again, cut))
    found = []
    for form in dict.fromkeys([*first, *third]):
        rows, repeated, other = first[form], second[form], third[form]
        if len(rows) != len(repeated):
            continue
        steady = [
            i
            for i in range(len(rows[0]) if rows else 0)
            if _columns(rows, [i]) == _columns(repeated, [i])
        ]
        if len(other) != len(rows):
            found.append(f"'{form}' came {len(other)} times, not {len(rows)}")
        elif any(_columns(other, [i]) != _columns(rows, [i]) for i in steady) or (
            _columns(rows, steady) == _columns(repeated, steady) != _columns(other, steady)
        ):
            pairs = zip(_columns(other, steady), _columns(rows, steady), strict=True)
            got, wanted = next(pair for pair in pairs if pair[0] != pair[1])
            found.append(f"'{form}' has {' '.join(got)}, not {' '.join(wanted)}")
    return found
