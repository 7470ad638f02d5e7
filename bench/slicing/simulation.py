"""One timed run of the program in bench/simulations, which is a new process each time."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bench import steps, trace
from bench.results import Fields
from bench.session import SHOWN_LOG_LINES, Session
from bench.worker import EXIT_LIMIT_S, Config, MeasurementError

POLL_S = 0.02


def with_empty_cache(config: Config) -> Config:
    """The driver keeps what it has compiled, which would hide that cost from all but one run."""
    return replace(config, environment={**config.environment, "CUDA_CACHE_PATH": "{tmp}/cache"})


@dataclass(frozen=True)
class Simulation:
    _process: subprocess.Popen[bytes]
    _directory: Path

    def finish(self, limit_s: float) -> Fields:
        try:
            if status := self._process.wait(limit_s):
                raise self._failure(f"the simulation ended with status {status}")
        except subprocess.TimeoutExpired:
            raise self._failure(f"no result in {limit_s:.0f} s") from None
        launches = self._lines("launch")
        return {
            "wall_ms": [(int(end) - int(start)) / 1e6 for start, end, _ in launches],
            "gpu_ms": [float(gpu_ms) for _, _, gpu_ms in launches],
            "checksum": self._lines("checksum")[0][0],
            "stderr": self._stderr(),
        }

    def await_progress(self, limit_s: float) -> None:
        deadline = steps.now() + limit_s
        while not any(share for _, share in self.progress()):
            self.require_running()
            if steps.now() > deadline:
                raise self._failure(f"the kernel did not start in {limit_s:.0f} s")
            time.sleep(POLL_S)

    def require_running(self) -> None:
        if (status := self._process.poll()) is not None:
            raise self._failure(f"the simulation ended early, with status {status}")

    def progress(self) -> list[list[float]]:
        """Times, each with the share of the launch that was done."""
        lines = self._lines("progress")
        times = steps.from_ns((int(ns), int(ns)) for ns, _ in lines)
        return [[at, float(share)] for (at, _), (_, share) in zip(times, lines, strict=True)]

    def kernels(self) -> trace.Intervals:
        return trace.read(self._directory / "trace")

    def _lines(self, kind: str) -> list[list[str]]:
        whole_lines = (self._directory / "stdout").read_text().split("\n")[:-1]
        return [line.split()[1:] for line in whole_lines if line.startswith(f"{kind} ")]

    def _stderr(self) -> list[str]:
        text = (self._directory / "stderr").read_text(errors="replace")
        return text.splitlines()[-SHOWN_LOG_LINES:]

    def _failure(self, reason: str) -> MeasurementError:
        reached = [f"it got {share:.1%} of the way" for _, share in self.progress()[-1:]]
        return MeasurementError("\n".join([*self._stderr(), *reached, reason]))


@contextmanager
def started(
    session: Session, config: Config, name: str, work: float, launches: int, traced: bool = False
) -> Iterator[Simulation]:
    """Ends the process on leaving, even in the middle of its kernel."""
    programs = session.options.build / "bench"
    directory = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=session.scratch))
    command = [programs / "simulate", name, work, launches, "timed"]
    if traced:
        command += [programs / "libtrace.so", trace.find_cupti(), directory / "trace"]
    environment = with_empty_cache(config).full_environment(directory)
    with (directory / "stdout").open("wb") as out, (directory / "stderr").open("wb") as err:
        process = subprocess.Popen(list(map(str, command)), env=environment, stdout=out, stderr=err)
    try:
        yield Simulation(process, directory)
    finally:
        process.kill()
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_LIMIT_S)
