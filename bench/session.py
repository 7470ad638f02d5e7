"""One run of a suite: owns its workers and its board, and keeps each result as it comes."""

import argparse
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pynvml

from bench import nvml, steps
from bench.catalog import Family
from bench.command import Command
from bench.results import FREE, OURS, SKIPPED, Fields, Record, Results
from bench.worker import Config, MeasurementError, Worker

UNSHIMMED = Config(FREE, None, {})
SHOWN_LOG_LINES = 12

Describe = Callable[[Results, Record], str]


class Session:
    def __init__(
        self, options: argparse.Namespace, path: Path, describe: Describe, cleanup: ExitStack
    ) -> None:
        self.options = options
        self.gpu = nvml.Gpu()
        self.results = Results([_provenance(self.gpu)])
        self._path = path
        self._describe = describe
        self._cleanup = cleanup
        self._workers: dict[tuple[Family, str, float | None], Worker] = {}
        # In memory, as the default one is: a mapped file on a disk faults after each write-back.
        self._board = self._temporary("/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
        self.command = Command(options.build, self._board)
        if options.keep_stderr:
            self.scratch = path.with_name(f"{path.stem}-stderr")
            self.scratch.mkdir(exist_ok=True)
        else:
            self.scratch = self._temporary(None)

    def shimmed(self, cap: float | None = None, label: str = OURS, **settings: object) -> Config:
        """`settings` are named as the library's variables are, in either case and unprefixed."""
        defaults = {"dir": self._board, "duty": cap, "log": self.options.log}
        environment = {
            "LD_PRELOAD": str(self.options.build / "libgputhrottle.so"),
            **_variables(defaults),
            **dict(self.options.env),
            **_variables(settings),
        }
        return Config(label, cap, environment)

    def worker(self, family: Family, config: Config) -> Worker:
        """Starts one, unless there is one with that label and cap already."""
        key = family, config.label, config.cap
        if key not in self._workers:
            self._workers[key] = Worker(family, config, self.options.build, self.scratch)
            self._cleanup.callback(self._workers[key].kill)
        return self._workers[key]

    def close(self, workers: Iterable[Worker] | None = None) -> None:
        """Lets those workers exit, or all of them, and shows what the library last said."""
        team = list(self._workers.values() if workers is None else workers)
        with ThreadPoolExecutor() as pool:
            list(pool.map(Worker.close, team))
        for worker in team if not self.options.keep_stderr else []:
            for line in worker.library_lines()[-SHOWN_LOG_LINES:]:
                self.say(f"{worker.name}: {line}")

    def record(self, kind: str, load: str, config: Config, take: Callable[[], Fields]) -> None:
        if self.out_of_time():
            self.keep(Record(kind, load, config.label, config.cap, {"error": SKIPPED}), show=False)
        else:
            self.keep(attempt(kind, load, config, take), show=True)

    def keep(self, record: Record, show: bool) -> None:
        self.results.add(record)
        self.results.write(self._path)
        if show:
            self.say(self._describe(self.results, record))

    def out_of_time(self) -> bool:
        return bool(steps.now() > self.options.deadline)

    def say(self, text: str) -> None:
        print(f"{steps.now():3.0f}s {text}", flush=True)

    def _temporary(self, parent: str | None) -> Path:
        directory = tempfile.TemporaryDirectory(prefix="gputhrottle-bench-", dir=parent)
        return Path(self._cleanup.enter_context(directory))


@contextmanager
def opened(options: argparse.Namespace, name: str, describe: Describe) -> Iterator[Session]:
    """Records go to NAME.json. Leaves no worker behind."""
    # The loader skips a missing preload with only a warning, and every load would run free.
    if not (options.build / "libgputhrottle.so").exists():
        sys.exit(f"bench: {options.build} has no libgputhrottle.so; run `make`")
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    options.out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        try:
            session = Session(options, options.out / f"{name}.json", describe, cleanup)
        except pynvml.NVMLError as error:
            sys.exit(f"bench: needs an NVIDIA GPU, but NVML says: {error}")
        yield session


def attempt(kind: str, load: str, config: Config, take: Callable[[], Fields]) -> Record:
    try:
        fields = take()
    except Exception as error:  # Whatever went wrong, the other measurements are still wanted.
        fields = {"error": str(error) if isinstance(error, MeasurementError) else repr(error)}
    return Record(kind, load, config.label, config.cap, fields)


def _variables(settings: Mapping[str, object]) -> dict[str, str]:
    return {
        f"GPUTHROTTLE_{name.upper()}": str(value)
        for name, value in settings.items()
        if value is not None
    }


def _provenance(gpu: nvml.Gpu) -> Fields:
    return {
        "gpu": gpu.describe(),
        "date": time.strftime("%Y-%m-%d"),
        "command": shlex.join(["python3", *sys.orig_argv[1:]]),
        # Lines the records' times up with the library's.
        "monotonic_origin_s": time.monotonic() - steps.now(),
    }
