"""Serves one module's loads to the runner. bench/worker.py describes the protocol."""

import ctypes
import hashlib
import importlib
import json
import os
import select
import sys
import time
import traceback
from collections.abc import Callable, Mapping

from bench.loads import Job

WARM_UP_STEPS = 2


class Server:
    """Each public method answers the request of the same name."""

    def __init__(self, factories: Mapping[str, Callable[[], Job]]) -> None:
        self._factories = factories
        self._jobs: dict[str, Job] = {}

    def prepare(self, name: str) -> dict[str, str | None]:
        job = self._jobs[name] = self._factories[name]()
        for _ in range(WARM_UP_STEPS):
            job.step()
        return {"checksum": hashlib.sha256(job.output()).hexdigest()[:16] if job.output else None}

    def run(self, name: str, settle_ns: str, span_ns: str, min_steps: str) -> dict[str, int]:
        step = self._jobs[name].step
        settling = steps = 0
        begin = start = time.time_ns()
        while start - begin < int(settle_ns):
            step()
            settling += 1
            start = time.time_ns()
        end = start
        while steps < int(min_steps) or end - start < int(span_ns):
            step()
            steps += 1
            end = time.time_ns()
        times = {"begin_ns": begin, "start_ns": start, "end_ns": end}
        return {**times, "work": steps, "total_work": settling + steps}

    def loop(self, name: str) -> dict[str, list[tuple[int, int]]]:
        step = self._jobs[name].step
        steps = []
        while not select.select([sys.stdin], [], [], 0)[0]:
            start = time.time_ns()
            step()
            steps.append((start, time.time_ns()))
        return {"steps_ns": steps}

    def stop(self) -> dict[str, str]:
        return {}

    def start_trace(self, library_path: str, cupti_path: str) -> dict[str, str]:
        self._trace = ctypes.CDLL(library_path)
        return self._call_trace("trace_start", cupti_path)

    def save_trace(self, path: str) -> dict[str, str]:
        return self._call_trace("trace_save", path)

    def _call_trace(self, name: str, path: str) -> dict[str, str]:
        function = self._trace[name]
        function.restype = ctypes.c_char_p
        error = function(os.fsencode(path))
        return {"error": error.decode()} if error else {}


def main(module: str) -> None:
    # Frameworks print as they please, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    server = Server(importlib.import_module(module).LOADS)
    # Unbuffered, so that a loop can tell when the next request has come.
    for line in os.fdopen(sys.stdin.fileno(), "rb", buffering=0, closefd=False):
        request, *arguments = line.decode().rstrip("\n").split("\t")
        try:
            reply = getattr(server, request.replace("-", "_"))(*arguments)
        except Exception as error:  # One broken load must not take the others with it.
            reply = {"error": "".join(traceback.format_exception(error, limit=-3))}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
