"""Runs programs free and with every launch cut, and compares status, output and device memory.

Each line of LIST is a directory, relative to LIST, and then a command to run there:

    nbody-cuda ./main 16000 10
    cupy/tests python3 -m pytest -q -rA cupy_tests/sorting_tests

A program that fails or runs out of time without the library is left out.
"""

import argparse
import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from inherited import environment_without_library

from differential.output import differences

# With all of them on, the first to take a kernel keeps it from the others.
WAYS = ("all", "grid", "machine")

# Twins are compiled, and a short launch takes several.
SLOWDOWN, SPARE_S = 20, 30

DIVIDED = re.compile(r"gputhrottle: GPU \d+: the (\w+) cutter divided (\d+) kernels")
REPLAYED = re.compile(r"(\w+) (.+) (\d+)")


@dataclass(frozen=True)
class Program:
    line: str
    directory: Path
    command: list[str]


@dataclass(frozen=True)
class Run:
    status: int | None
    """None if it ran out of time."""
    out: str
    err: str
    replays: str
    seconds: float


@dataclass
class Findings:
    left_out: str = ""
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    divided: Counter[str] = field(default_factory=Counter)
    replayed: Counter[str] = field(default_factory=Counter)


def run(program: Program, variables: dict[str, str], limit_s: float) -> Run:
    """Output goes to files, as a child that is left over would keep a pipe open."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as home:
        out, err, replays = (Path(home, name) for name in ("out", "err", "replays"))
        replays.touch()
        own = {
            "GPUTHROTTLE_DIR": f"{home}/state",
            "REPLAY_LOG": str(replays),
            "PYTHONHASHSEED": "0",
        }
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                program.command,
                cwd=program.directory,
                env=environment_without_library() | own | variables,
                process_group=0,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(limit_s)
        status = process.returncode
        if status is None:
            os.killpg(process.pid, signal.SIGKILL)
        texts = [path.read_text(errors="replace") for path in (out, err, replays)]
    return Run(status, texts[0], texts[1], texts[2], time.monotonic() - began)


def cutting(library: Path, way: str) -> dict[str, str]:
    return {
        "LD_PRELOAD": str(library),
        "GPUTHROTTLE_SLICE_ALL": "1",
        "GPUTHROTTLE_CUTTERS": way,
        "GPUTHROTTLE_LOG": "summary",
    }


def ending(result: Run) -> str:
    return "ran out of time" if result.status is None else f"ended with status {result.status}"


def compare_output(free: Run, again: Run, cut: Run) -> list[str]:
    if cut.status != free.status:
        return [f"it {ending(cut)}: {cut.err[-300:]}"]
    return [*differences(free.out, again.out, cut.out), *differences(free.err, again.err, cut.err)]


def compare_memory(findings: Findings, way: str, replayed: Run) -> None:
    """Its kernels run twice, so the program itself may well go wrong."""
    for verdict, kernel, count in REPLAYED.findall(replayed.replays):
        findings.replayed[verdict] += 1
        if verdict == "differs":
            findings.problems.append(f"{way}: {kernel} left {count} bytes different")
        elif verdict == "failed":
            findings.problems.append(f"{way}: the replay of {kernel} failed")
    if replayed.status != 0:
        findings.remarks.append(f"{way}: its replay {ending(replayed)}")


def examine(options: argparse.Namespace, program: Program) -> Findings:
    if time.monotonic() > options.stop_at:
        return Findings("the time was up")
    try:
        free = run(program, {}, options.each)
    except OSError as error:
        return Findings(str(error))
    if free.status not in options.statuses:
        return Findings(f"without the library it {ending(free)}")

    findings, again = Findings(), free
    limit_s = SLOWDOWN * free.seconds + SPARE_S
    for way in options.way or WAYS:
        cut = run(program, cutting(options.build / "libgputhrottle.so", way), limit_s)
        if again is free and compare_output(free, free, cut):
            again = run(program, {}, limit_s)
        if again.status != free.status:
            return Findings(f"without the library it {ending(again)} the second time")
        found = compare_output(free, again, cut)
        findings.problems += [f"{way}: {problem}" for problem in found[:3]]
        divided: Counter[str] = Counter()
        for cutter, kernels in DIVIDED.findall(cut.err):
            divided[cutter] += int(kernels)
        findings.divided |= divided
        if divided.keys() - {"graph"}:
            library = options.build / "tests" / "card" / "libreplay.so"
            compare_memory(findings, way, run(program, cutting(library, way), limit_s))
    return findings


def read_list(path: Path) -> list[Program]:
    programs = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        try:
            words = shlex.split(line, comments=True)
        except ValueError as error:
            sys.exit(f"{path}:{number}: {error}")
        if len(words) == 1:
            sys.exit(f"{path}:{number}: expected a directory, and then a command")
        if words:
            programs.append(Program(line.strip(), path.resolve().parent / words[0], words[1:]))
    return programs


def show(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "none"


def report(program: Program, findings: Findings) -> None:
    verdict = "DIFFERS" if findings.problems else "left out" if findings.left_out else "same"
    counts = f"divided {show(findings.divided)}; replayed {show(findings.replayed)}"
    print(f"{verdict}: {program.line}: {findings.left_out or counts}")
    for line in findings.problems + findings.remarks:
        print(f"    {line}")
    sys.stdout.flush()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m differential",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("list", metavar="LIST", type=Path)
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default="build")
    parser.add_argument("--way", action="append", help=f"cutters; default: {', then '.join(WAYS)}")
    parser.add_argument("--jobs", type=int, default=8, help="programs at once")
    parser.add_argument("--each", type=float, default=30, help="most seconds for a free run")
    parser.add_argument("--limit", type=float, default=3600, help="start none after these seconds")
    parser.add_argument(
        "--also-status",
        dest="statuses",
        type=int,
        action="append",
        default=[0],
        help="that a free run may end with, as pytest's 1 where some tests fail anyway",
    )
    options = parser.parse_args()
    for needed in (options.list, options.build / "tests" / "card" / "libreplay.so"):
        if not needed.exists():
            parser.error(f"{needed} is missing")
    options.stop_at = time.monotonic() + options.limit
    return options


def main() -> int:
    options = parse()
    programs = read_list(options.list)
    compared = []
    with ThreadPoolExecutor(options.jobs) as pool:
        running = {pool.submit(examine, options, program): program for program in programs}
        for done in as_completed(running):
            findings = done.result()
            report(running[done], findings)
            compared += [] if findings.left_out else [findings]
    differing = sum(bool(findings.problems) for findings in compared)
    divided = sum((findings.divided for findings in compared), Counter[str]())
    replayed = sum((findings.replayed for findings in compared), Counter[str]())
    print(f"{len(compared)} of {len(programs)} programs compared, {differing} differ")
    print(f"kernels divided: {show(divided)}")
    print(f"launches replayed: {show(replayed)}")
    return 1 if differing or not divided else 0


if __name__ == "__main__":
    sys.exit(main())
