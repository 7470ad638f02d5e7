"""Runs the gputhrottle command on one board."""

import json
import subprocess
from pathlib import Path

from bench.results import OURS, Fields
from bench.worker import Config, MeasurementError, Worker

LIMIT_S = 5


class Command:
    def __init__(self, build: Path, board: Path) -> None:
        self._program = build / "gputhrottle"
        self._environment = Config(OURS, None, {"GPUTHROTTLE_DIR": str(board)}).full_environment(
            board
        )

    def order(self, verb: str, worker: Worker, *arguments: object) -> None:
        self._run(verb, str(worker.pid), *map(str, arguments))

    def status(self, worker: Worker) -> Fields:
        processes: list[Fields] = json.loads(self._run("status", "--json"))["processes"]
        for process in processes:
            if process["pid"] == worker.pid:
                return process
        raise MeasurementError(f"status lists {len(processes)} processes, but not the worker")

    def _run(self, *words: str) -> str:
        done = subprocess.run(
            [self._program, *words],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=LIMIT_S,
        )
        if done.returncode:
            raise MeasurementError(f"{done.stderr}'{words[0]}' ended with status {done.returncode}")
        return done.stdout
