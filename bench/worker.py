"""One process that runs loads under one configuration, driven over its standard streams.

A request is a line of tab-separated words. The reply is a line of JSON, with "error" on failure.

    prepare JOB                          set up and warm up; gives "checksum"
    run JOB SETTLE_NS SPAN_NS MIN_STEPS  step through both periods; gives the fields of Span
    loop JOB                             step until another request comes; gives "steps_ns", a
                                         start and an end for each step
    stop                                 does nothing, so it serves to end a loop
    answer JOB MEAN_GAP_NS SPAN_NS       CUDA C only: step at random times; gives "steps_ns"
    start-trace LIBRARY CUPTI            attach the trace library, for good
    save-trace PATH                      move the kernels traced so far to a file

A worker uses the GPU only between a request and its reply, and exits at the end of its input.
"""

import contextlib
import json
import os
import re
import select
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import cores, steps, trace
from bench.catalog import Family, Load
from bench.results import OURS

ROOT = Path(__file__).resolve().parent.parent
MAX_STARTS = 3
EXIT_LIMIT_S = 8
# Beyond the time asked for: the last steps of a run can be seconds long under a low cap.
GRACE_S = 12


class MeasurementError(Exception):
    """One measurement failed. The others can go on."""


@dataclass(frozen=True)
class Config:
    """A way to run loads. "{tmp}" in the environment becomes a fresh directory."""

    label: str
    cap: float | None
    environment: Mapping[str, str]

    def full_environment(self, directory: Path) -> dict[str, str]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name != "LD_PRELOAD" and not name.startswith("GPUTHROTTLE_")
        }
        own = {
            name: text.replace("{tmp}", str(directory)) for name, text in self.environment.items()
        }
        # Twin workers should differ in nothing but the limiter.
        return {**inherited, "PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "2", **own}


@dataclass(frozen=True)
class Span:
    """A run that settled from begin to start, then did `work` in whole steps until the end.

    Times are CLOCK_REALTIME, as NVML's and CUPTI's are.
    """

    begin_ns: int
    start_ns: int
    end_ns: int
    work: int
    total_work: int

    @property
    def seconds(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9

    @property
    def rate(self) -> float:
        return self.work / self.seconds


class Worker:
    """Starts at once. After a crash or a hang, it starts again when a load is next prepared."""

    def __init__(self, family: Family, config: Config, build: Path, scratch: Path) -> None:
        self.family = family
        self.config = config
        self._build = build
        self._scratch = scratch
        self._starts = 0
        self._tracing = False
        self._broken: dict[Load, str] = {}
        self._start()

    @property
    def name(self) -> str:
        cap = "" if self.config.cap is None else f" {self.config.cap:g}"
        return f"{self.family.name} {self.config.label}{cap}"

    @property
    def pid(self) -> int:
        return self._process.pid

    def prepare(self, load: Load) -> str | None:
        """Returns the checksum of the load's output, if it is deterministic."""
        if load in self._broken:
            raise MeasurementError(self._broken[load])
        if self._process.poll() is not None and self._starts < MAX_STARTS:
            self.close()
            self._start()
        if load not in self._checksums:
            try:
                reply = self._request(["prepare", load.job], self.family.prepare_limit_s)
            except MeasurementError as error:
                self._broken[load] = "could not be prepared: " + str(error).splitlines()[-1]
                raise
            self._checksums[load] = reply["checksum"]
        return self._checksums[load]

    def run(self, load: Load, settle_s: float, span_s: float, min_steps: int = 1) -> Span:
        self.prepare(load)
        cores.move_to_foreground(self._process.pid)
        words = ["run", load.job, int(settle_s * 1e9), int(span_s * 1e9), min_steps]
        span = Span(**self._request(words, settle_s + span_s + GRACE_S))
        if span.work == 0:
            raise MeasurementError("no work finished during the span")
        return span

    def start_loop(self, load: Load) -> None:
        """Returns at once. The worker stays among the background cores, as others may run too."""
        self._send(["loop", load.job])

    def interrupt_loop(self) -> None:
        self._send(["stop"])

    def finish_loop(self) -> steps.Steps:
        """Follows interrupt_loop()."""
        try:
            return steps.from_ns(self._receive("loop", GRACE_S)["steps_ns"])
        finally:
            if self._process.poll() is None:
                self._receive("stop", GRACE_S)

    def timed_steps(self, words: Sequence[object], span_s: float) -> steps.Steps:
        """Makes a request whose last word is its span."""
        cores.move_to_foreground(self._process.pid)
        reply = self._request([*words, int(span_s * 1e9)], span_s + GRACE_S)
        return steps.from_ns(reply["steps_ns"])

    def start_trace(self) -> None:
        if not self._tracing:
            library = self._build / "bench" / "libtrace.so"
            self._request(["start-trace", library, trace.find_cupti()], GRACE_S)
            self._tracing = True

    def take_trace(self) -> trace.Intervals:
        path = self._directory / "trace"
        self._request(["save-trace", path], GRACE_S)
        return trace.read(path)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._requests.close()
        try:
            self._process.wait(EXIT_LIMIT_S)
        except subprocess.TimeoutExpired:
            self.kill()
        self._replies.close()

    def kill(self) -> None:
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_LIMIT_S)

    def stderr(self) -> list[str]:
        return (self._directory / "stderr").read_text(errors="replace").splitlines()

    def library_lines(self) -> list[str]:
        return [line for line in self.stderr() if line.startswith(f"{OURS}:")]

    def _start(self) -> None:
        self._starts += 1
        self._checksums: dict[Load, str | None] = {}
        self._tracing = False
        self._unread = b""
        prefix = re.sub(r"[^\w.]", "-", f"{self.name} ")
        self._directory = Path(tempfile.mkdtemp(prefix=prefix, dir=self._scratch))
        with (self._directory / "stderr").open("wb") as stderr:
            self._process = subprocess.Popen(
                self.family.command(self._build),
                cwd=ROOT,
                env={**self.config.full_environment(self._directory), **self.family.environment},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                bufsize=0,
            )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        cores.move_to_background(self._process.pid)

    def _request(self, words: Sequence[object], limit_s: float) -> dict[str, Any]:
        self._send(words)
        return self._receive(words[0], limit_s)

    def _send(self, words: Sequence[object]) -> None:
        # A dead worker shows itself later, as the end of its output.
        with contextlib.suppress(BrokenPipeError):
            self._requests.write("\t".join(map(str, words)).encode() + b"\n")

    def _read_line(self, request: object, limit_s: float) -> bytes:
        while b"\n" not in self._unread:
            if not select.select([self._replies], [], [], limit_s)[0]:
                raise self._give_up(f"no answer to '{request}' in {limit_s:.0f} s")
            if not (more := self._replies.read(1 << 16)):
                self.kill()
                raise self._give_up(f"the worker ended with status {self._process.returncode}")
            self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return line

    def _receive(self, request: object, limit_s: float) -> dict[str, Any]:
        line = b""
        while not line.startswith(b"{"):  # Another limiter may print to standard output.
            line = self._read_line(request, limit_s)
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise MeasurementError(reply["error"].strip())
        return reply

    def _give_up(self, reason: str) -> MeasurementError:
        self.kill()
        return MeasurementError("\n".join([*self.stderr()[-6:], reason]))
