"""The parts of the command line that every suite has."""

import argparse
import fnmatch
import math
from collections.abc import Collection
from pathlib import Path
from typing import Any


def select(names: Collection[str], text: str) -> list[str]:
    """The names that a list of globs matches, in their own order. ^ excludes."""
    chosen: set[str] = set()
    for index, pattern in enumerate(text.split(",")):
        matches = set(fnmatch.filter(names, pattern.removeprefix("^")))
        if not matches:
            raise argparse.ArgumentTypeError(f"'{pattern}' matches none of {', '.join(names)}")
        if pattern.startswith("^"):
            chosen = (chosen if index else set(names)) - matches
        else:
            chosen |= matches
    return [name for name in names if name in chosen]


def add_selection(parser: argparse.ArgumentParser, flag: str, names: Collection[str]) -> None:
    parser.add_argument(
        flag,
        type=lambda text: select(names, text),
        default="*",
        help=f"of {', '.join(names)}; takes commas, globs, and ^ to exclude (all)",
    )


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def variables() -> dict[str, Any]:
    return {"type": _variable, "action": "append", "default": [], "metavar": "NAME=VALUE"}


def new_parser(module: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python3 -m {module}", description=f"{description} The GPU must be otherwise idle."
    )
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), help="the build directory")
    add("--out", type=Path, help="directory for the results (BUILD/bench/results)")
    add("--log", help="set GPUTHROTTLE_LOG, such as to summary; shown as each worker exits")
    add("--keep-stderr", action="store_true", help="keep the workers' under --out instead")
    add("--env", **variables(), help="another setting for the library")
    add("--deadline", type=float, default=math.inf, help="begin nothing after this many seconds")
    return parser


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    options = parser.parse_args()
    options.build = options.build.resolve()
    options.out = (options.out or options.build / "bench" / "results").resolve()
    return options
