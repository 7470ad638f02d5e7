"""Derives the yielding figures from the raw times, and holds them against their targets."""

import math

import numpy as np

from bench import steps
from bench.results import FREE, OURS, Fields, Record, Results
from bench.steps import Steps
from bench.verdicts import Verdict, at_least, at_most, figure
from bench.yielding.neighbours import BESIDE_TWO, INFERENCE, NO_JOB, RENDERERS, STARTED_AND_STOPPED

FRAME_SLACK_MS = 2
CALM_FRAMES = 10
FULL_SPEED = 0.9
SPEED_WINDOW_S = 0.1

METHOD = f"""\
A frame's time runs from its submission until glFinish returns, and it is late if that is longer
than the period. The job's share of idle time is its speed over its free speed, divided by the share
of time that the neighbour leaves idle when alone. A job is out of the way from the first of
{CALM_FRAMES} frames in a row that are within {FRAME_SLACK_MS} ms of the renderer's p99 alone. It is
back from the first {1000 * SPEED_WINDOW_S:.0f} ms in which it has {FULL_SPEED:.0%} of its free
speed. The inference loop waits a random time, of mean 20 ms, after each request."""


def settled(fields: Fields) -> Steps:
    """The neighbour's frames or requests in the measured window."""
    start, end = fields["window"]
    return [step for step in fields["neighbour"] if start <= step[0] < end]


def lengths_ms(timeline: Steps) -> list[float]:
    return [1000 * (end - start) for start, end in timeline]


def late_percent(name: str, fields: Fields) -> float:
    period_ms = 1000 / RENDERERS[name].hertz
    return 100 * float(np.mean([each > period_ms for each in lengths_ms(settled(fields))]))


def _percentile_ms(fields: Fields, percent: float) -> float:
    return float(np.percentile(lengths_ms(settled(fields)), percent))


def _busy_share(fields: Fields) -> float:
    start, end = fields["window"]
    return float(np.diff(np.clip(fields["neighbour"], start, end)).sum() / (end - start))


def _baseline(results: Results, kind: str, load: str) -> Fields:
    if fields := results.find(kind, load, FREE, None):
        return fields
    raise LookupError(f"no record of '{kind} {load}' to compare with")


def free_rate(results: Results, job: str) -> float:
    return float(_baseline(results, "free", job)["rates"][0])


def _neighbour(record: Record) -> str:
    fields = record.fields
    text = f"median {_percentile_ms(fields, 50):.2f} ms, p99 {_percentile_ms(fields, 99):.2f} ms"
    if record.kind in RENDERERS:
        text += f", {late_percent(record.kind, fields):.1f}% late"
    return text


def _beside(results: Results, record: Record) -> list[Verdict]:
    fields, alone = record.fields, _baseline(results, record.kind, NO_JOB)
    speed = steps.rate(fields["job"], *fields["window"]) / free_rate(results, record.load)
    if record.label != OURS:
        return [figure(f"{record.config} job", f"{_neighbour(record)}; speed {speed:.1%}")]

    idle_percent = 100 * speed / (1 - _busy_share(alone))
    added_ms = _percentile_ms(fields, 99) - _percentile_ms(alone, 99)
    median = f"median {_percentile_ms(fields, 50) - _percentile_ms(alone, 50):+.2f}"
    if record.kind == INFERENCE:
        return [
            at_most("p99 over alone", 2.5, " ms", added_ms, median),
            figure("idle time taken", f"{idle_percent:.2f}% (speed {speed:.1%})"),
        ]
    least = RENDERERS[record.kind].least_idle_percent
    return [
        at_most("late frames", 2, "%", late_percent(record.kind, fields)),
        at_most("p99 over alone", FRAME_SLACK_MS, " ms", added_ms, median),
        at_least("idle time taken", least, "%", idle_percent, f"speed {speed:.1%}"),
    ]


def _two_beside(results: Results, record: Record) -> list[Verdict]:
    fields, alone = record.fields, _baseline(results, BESIDE_TWO, NO_JOB)
    idle_rate = free_rate(results, record.load) * (1 - _busy_share(alone))
    jobs = [fields["job"], *fields["other_jobs"]]
    taken = [steps.rate(job, *fields["window"]) / idle_rate for job in jobs]
    added_ms = _percentile_ms(fields, 99) - _percentile_ms(alone, 99)
    return [
        figure("frames", f"{late_percent(BESIDE_TWO, fields):.1f}% late, p99 {added_ms:+.2f} ms"),
        figure("idle time taken", " + ".join(f"{share:.1%}" for share in taken)),
    ]


def _start_and_stop(results: Results, record: Record) -> list[Verdict]:
    frames, job = record.fields["neighbour"], record.fields["job"]
    limit_ms = _percentile_ms(_baseline(results, STARTED_AND_STOPPED, NO_JOB), 99) + FRAME_SLACK_MS
    lengths = lengths_ms(frames)
    calm_starts = (
        frames[first][0]
        for first in range(len(frames) - CALM_FRAMES + 1)
        if max(lengths[first : first + CALM_FRAMES]) <= limit_ms
    )
    away_s = next(calm_starts, math.inf) - frames[0][0]
    full = FULL_SPEED * free_rate(results, record.load)
    back_s = steps.delay_until(job, frames[-1][1], job[-1][1], SPEED_WINDOW_S, lambda r: r >= full)
    return [
        at_most("out of the way", 100, " ms", 1000 * away_s),
        at_most("back at full speed", 500, " ms", 1000 * back_s),
    ]


def judge(results: Results, record: Record) -> list[Verdict]:
    fields = record.fields
    if record.load == NO_JOB:
        return [figure("times", f"{_neighbour(record)}, busy {_busy_share(fields):.1%}")]
    match record.kind:
        case "free":
            duty = "unknown" if fields["duty"] is None else f"{fields['duty']:.1%}"
            return [figure("speed", f"{fields['rates'][0]:.2f} steps a second, duty {duty}")]
        case "nothing":
            speed = fields["rates"][0] / free_rate(results, record.load)
            return [at_least("speed", 95, "%", 100 * speed)]
        case "two-jobs":
            speeds = [rate / free_rate(results, record.load) for rate in fields["rates"]]
            shares = " + ".join(f"{speed:.1%}" for speed in speeds)
            return [figure("speeds", f"{shares} = {sum(speeds):.1%} of one free job's")]
        case "two-beside":
            return _two_beside(results, record)
        case "start-stop":
            return _start_and_stop(results, record)
        case _:
            return _beside(results, record)
