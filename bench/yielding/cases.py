"""The yielding measurements. They keep the raw times, from which scores.py derives the figures."""

import time
from contextlib import suppress
from functools import partial

from bench import steps, together
from bench.catalog import GPU_FRAMES, JOBS, REQUEST, SOFTWARE_FRAMES, Load
from bench.results import Fields
from bench.session import UNSHIMMED, Session
from bench.steps import Steps
from bench.worker import Config, MeasurementError, Worker
from bench.yielding.neighbours import (
    BESIDE_TWO,
    INFERENCE,
    MEAN_GAP_NS,
    NO_JOB,
    PLOTTED,
    RENDERERS,
    STARTED_AND_STOPPED,
)

CASES = ["nothing", *RENDERERS, INFERENCE, "start-stop", "two-jobs", "two-beside", "plot"]
FIXED_CAP = 0.7
HEAD_START_S = 0.1
"""The job is running by the time that its neighbour starts."""
STEADY_SHARE = 0.5
"""Of the span, for a job with no neighbour."""
VISIT_S = 1.0
"""How long the renderer that starts and stops stays, and how long the job is watched after."""


class Cases:
    """Starts every worker that the chosen cases need."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._options = options = session.options
        self._frames = SOFTWARE_FRAMES if options.software else GPU_FRAMES
        self._yielding = session.shimmed(YIELD=1)
        self._second = Config("second", None, self._yielding.environment)
        self._capped = session.shimmed(FIXED_CAP, "fixed cap")

        needs = {"plot": PLOTTED, "two-beside": BESIDE_TWO}
        chosen = {needs.get(case, case) for case in options.cases}
        self._beside = [name for name in [*RENDERERS, INFERENCE] if name in chosen]
        self._neighbours = {
            name: self._start_neighbour(name)
            for name in [*RENDERERS, INFERENCE]
            if name in chosen or (name == STARTED_AND_STOPPED and "start-stop" in chosen)
        }
        self._teams = {job: self._start_team(job) for job in options.jobs}

    def measure(self) -> None:
        # The renderer calibrates before any job has touched the GPU. It is measured alone only
        # once they have all started, since their imports would make it miss frames.
        for name in self._neighbours:
            with suppress(MeasurementError):  # Each case tries again, and records the failure.
                self._prepare_neighbour(name)
        for job, team in self._teams.items():
            with suppress(MeasurementError):
                together.prepare(team, JOBS[job])
        for name in self._neighbours:
            self._session.record(name, NO_JOB, UNSHIMMED, partial(self._neighbour_alone, name))
        for job in self._teams:
            self._measure_job(job)

    def _start_neighbour(self, name: str) -> tuple[Worker, Load, list[object]]:
        if name == INFERENCE:
            worker = self._session.worker(REQUEST.family, Config(INFERENCE, None, {}))
            return worker, REQUEST, ["answer", REQUEST.job, MEAN_GAP_NS]
        return self._worker(self._frames, UNSHIMMED), self._frames, RENDERERS[name].request

    def _start_team(self, job: str) -> list[Worker]:
        configs = [UNSHIMMED, self._yielding]
        configs += [self._second] if {"two-jobs", "two-beside"} & {*self._options.cases} else []
        configs += [self._capped] if self._is_plotted(job) else []
        return [self._worker(JOBS[job], config) for config in configs]

    def _worker(self, load: Load, config: Config) -> Worker:
        return self._session.worker(load.family, config)

    def _is_plotted(self, job: str) -> bool:
        return "plot" in self._options.cases and job == self._options.jobs[0]

    def _measure_job(self, job: str) -> None:
        load, cases, record = JOBS[job], self._options.cases, self._session.record
        yielding = self._yielding
        record("free", job, UNSHIMMED, partial(self._on_a_free_gpu, load, [UNSHIMMED]))
        if "nothing" in cases:
            record("nothing", job, yielding, partial(self._on_a_free_gpu, load, [yielding]))
        for name in self._beside:
            record(name, job, yielding, partial(self._beside_neighbour, name, load, yielding))
        if "start-stop" in cases:
            record("start-stop", job, yielding, partial(self._start_and_stop, load))
        both = [yielding, self._second]
        if "two-jobs" in cases:
            record("two-jobs", job, yielding, partial(self._on_a_free_gpu, load, both))
        if "two-beside" in cases:
            record(
                "two-beside",
                job,
                yielding,
                partial(self._beside_neighbour, BESIDE_TWO, load, *both),
            )
        for config in [UNSHIMMED, self._capped] if self._is_plotted(job) else []:
            record(PLOTTED, job, config, partial(self._beside_neighbour, PLOTTED, load, config))

    def _on_a_free_gpu(self, load: Load, configs: list[Config]) -> Fields:
        options = self._options
        workers = [self._worker(load, config) for config in configs]
        span_s = STEADY_SHARE * options.span_s
        return together.rates(self._session.gpu, workers, load, options.settle_s, span_s)

    def _prepare_neighbour(self, name: str) -> None:
        worker, load, _ = self._neighbours[name]
        worker.prepare(load)

    def _run_neighbour(self, name: str, span_s: float) -> Steps:
        worker, _, request = self._neighbours[name]
        return worker.timed_steps(request, span_s)

    def _settled_neighbour(self, name: str, settle_s: float) -> Fields:
        start = steps.now() + settle_s
        theirs = self._run_neighbour(name, settle_s + self._options.span_s)
        return {"window": [start, start + self._options.span_s], "neighbour": theirs}

    def _neighbour_alone(self, name: str) -> Fields:
        self._prepare_neighbour(name)
        return self._settled_neighbour(name, HEAD_START_S)

    def _beside_neighbour(self, name: str, load: Load, *configs: Config) -> Fields:
        self._prepare_neighbour(name)
        with together.looping([self._worker(load, each) for each in configs], load) as timelines:
            time.sleep(HEAD_START_S)
            fields = self._settled_neighbour(name, self._options.settle_s)
        return {**fields, "job": timelines[0], "other_jobs": timelines[1:]}

    def _start_and_stop(self, load: Load) -> Fields:
        self._prepare_neighbour(STARTED_AND_STOPPED)
        with together.looping([self._worker(load, self._yielding)], load) as timelines:
            time.sleep(self._options.settle_s)
            frames = self._run_neighbour(STARTED_AND_STOPPED, VISIT_S)
            time.sleep(VISIT_S)
        return {"neighbour": frames, "job": timelines[0]}


def measure(session: Session) -> None:
    Cases(session).measure()
