"""The power measurements. Limits are set between what the card showed when idle and when free."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from bench import steps, together
from bench.catalog import JOBS
from bench.power import sensors
from bench.results import FREE, Fields
from bench.session import UNSHIMMED, Session
from bench.worker import Config, MeasurementError, Worker

CASES = ["duty", "max-power", "floor", "max-temp"]
DUTIES = [0.7, 0.5, 0.3, 0.2]
POWER_LIMITS = [0.35, 0.65]
"""As shares of the way from idle to free power. A job that waits while the card is over its limit
starts from the floor, so they rise: each then has to come down from full duty."""
FLOOR_LIMIT = 0.5
"""As a share of idle power."""
IDLE_S = 1.0
SETTLING_SHARE = 0.4
"""Of each run, left out of its means."""
COOL_MARGIN_C = 2
LEAST_HEATING_C = 4


class Cases:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._options = session.options
        self._job: str = self._options.job
        self._load = JOBS[self._job]
        self._duties = DUTIES if "duty" in self._options.cases else []
        self._free = self._worker(UNSHIMMED)
        self._capped = [self._worker(session.shimmed(duty)) for duty in self._duties]

    def measure(self) -> None:
        session, job = self._session, self._job
        session.record("idle", job, UNSHIMMED, self._idle)
        session.record("duty", job, UNSHIMMED, partial(self._run, self._free, self._options.free_s))
        idle, free = (session.results.find(kind, job, FREE, None) for kind in ("idle", "duty"))

        # These import while the duties are measured.
        limited = self._start_limited(idle, free) if idle and free else []
        for worker in self._capped:
            take = partial(self._run, worker, self._options.duty_s)
            session.record("duty", job, worker.config, take)
        with suppress(MeasurementError):  # Each case tries again, and records the failure.
            together.prepare([worker for _, worker, _ in limited], self._load)
        for kind, worker, take_limited in limited:
            session.record(kind, job, worker.config, take_limited)

    def _worker(self, config: Config) -> Worker:
        return self._session.worker(self._load.family, config)

    def _start_limited(
        self, idle: Fields, free: Fields
    ) -> list[tuple[str, Worker, Callable[[], Fields]]]:
        options, shimmed = self._options, self._session.shimmed
        limited: list[tuple[str, Worker, Callable[[], Fields]]] = []

        def add_power(kind: str, limit_w: int, span_s: float, **settings: object) -> None:
            worker = self._worker(shimmed(None, f"{limit_w} W", max_power=limit_w, **settings))
            limited.append((kind, worker, partial(self._run, worker, span_s, limit=limit_w)))

        for share in POWER_LIMITS if "max-power" in options.cases else []:
            limit_w = round(idle["watts"] + share * (free["watts"] - idle["watts"]))
            add_power("max-power", limit_w, options.power_s)
        # This one also cools the card for the next. Whatever it prints is a warning.
        if "floor" in options.cases:
            add_power("floor", round(FLOOR_LIMIT * idle["watts"]), options.floor_s, log="warn")
        if "max-temp" in options.cases:
            cool_c, hot_c = idle["celsius"], free["celsius"]
            limit_c = round((cool_c + hot_c) / 2)
            worker = self._worker(shimmed(None, f"{limit_c} C", max_temp=limit_c))
            limited.append(
                ("max-temp", worker, partial(self._heat, worker, limit_c, cool_c, hot_c))
            )
        return limited

    def _idle(self) -> Fields:
        # A card with a context on it idles well above one without, and a limit faces the former.
        together.prepare([self._free, *self._capped], self._load)
        time.sleep(IDLE_S / 2)
        with sensors.logging(self._session.gpu) as log:
            time.sleep(IDLE_S)
        watts = sensors.watts(log, log[0][0], log[-1][0])
        return {"watts": watts, "celsius": min(sensors.temperatures(log))}

    def _run(self, worker: Worker, span_s: float, **extra: object) -> Fields:
        gpu = self._session.gpu
        worker.prepare(self._load)
        with sensors.logging(gpu) as log, together.looping([worker], self._load) as timelines:
            begin = steps.now()
            time.sleep(SETTLING_SHARE * span_s)
            start = steps.now()
            duty = gpu.duty_during(lambda: time.sleep((1 - SETTLING_SHARE) * span_s))
            end = steps.now()
        return {
            **extra,
            "watts": sensors.watts(log, start, end),
            "celsius": max(sensors.temperatures(log)),
            "rate": steps.rate(timelines[0], start, end),
            "duty": duty,
            "warnings": worker.library_lines() if not self._logs(worker) else [],
            "window": [begin, end],
            "log": log,
            "steps": timelines[0],
        }

    @staticmethod
    def _logs(worker: Worker) -> bool:
        return worker.config.environment.get("GPUTHROTTLE_LOG", "warn") != "warn"

    def _heat(self, worker: Worker, limit_c: int, cool_c: float, hot_c: float) -> Fields:
        if hot_c - cool_c < LEAST_HEATING_C:
            raise MeasurementError(f"the free job only took the card from {cool_c} to {hot_c} °C")
        gpu = self._session.gpu
        deadline = steps.now() + self._options.cool_s
        while gpu.temperature_c() > cool_c + COOL_MARGIN_C and steps.now() < deadline:
            time.sleep(0.1)
        if (start_c := gpu.temperature_c()) >= limit_c:
            raise MeasurementError(f"the card is still at {start_c} °C; raise --cool-s")
        return self._run(worker, self._options.temp_s, limit=limit_c, start_c=start_c)


def measure(session: Session) -> None:
    Cases(session).measure()
