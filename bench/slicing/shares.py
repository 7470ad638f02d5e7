"""The measurements of PyTorch on a share of the multiprocessors."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bench import steps, together
from bench.catalog import MATMUL, PLAIN_TORCH, RESNET, Load
from bench.power import sensors
from bench.results import Fields
from bench.session import UNSHIMMED, Session
from bench.slicing.frames import Frames
from bench.worker import MeasurementError, Worker

FAMILY = replace(PLAIN_TORCH, prepare_limit_s=30)
JOBS = {"matmul": MATMUL, "resnet": RESNET}
SHARES = ["50%", "25%"]
SETTLE_S = 0.3
FRAMES_SETTLE_S = 0.1


class Shares:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._free = session.worker(FAMILY, UNSHIMMED)
        self._confined = [
            session.worker(FAMILY, session.shimmed(None, share, sms=share)) for share in SHARES
        ]

    def measure(self, frames: Frames) -> None:
        session, workers = self._session, [self._free, *self._confined]
        for job in [] if session.out_of_time() else session.options.jobs:
            with suppress(MeasurementError):  # Each case tries again, and records the failure.
                together.prepare(workers, JOBS[job])
            for worker in workers:
                take = partial(self._run, worker, JOBS[job], frames)
                session.record("sms", job, worker.config, take)
        # The library gives its count as the program exits.
        session.close(workers)
        for worker in self._confined:
            session.record("count", "torch", worker.config, partial(self._summary, worker))

    def _run(self, worker: Worker, load: Load, frames: Frames) -> Fields:
        span_s = self._session.options.share_s
        with together.looping([worker], load) as timelines:
            time.sleep(SETTLE_S)
            with sensors.logging(self._session.gpu) as log:
                start = steps.now()
                time.sleep(span_s)
                end = steps.now()
            fields = frames.render(FRAMES_SETTLE_S, span_s)
        return {
            **fields,
            "rate": steps.rate(timelines[0], start, end),
            "watts": sensors.watts(log, start, end),
        }

    @staticmethod
    def _summary(worker: Worker) -> Fields:
        return {"stderr": worker.library_lines()}
