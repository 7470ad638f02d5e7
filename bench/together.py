"""Runs one load in several workers at once, while the caller does something else."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bench import nvml, steps
from bench.catalog import Load
from bench.results import Fields
from bench.steps import Steps
from bench.worker import Worker


def prepare(workers: Sequence[Worker], load: Load) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda worker: worker.prepare(load), workers))


@contextmanager
def looping(workers: Sequence[Worker], load: Load) -> Iterator[list[Steps]]:
    """Fills the list on leaving, with each worker's steps."""
    prepare(workers, load)
    timelines: list[Steps] = []
    for worker in workers:
        worker.start_loop(load)
    try:
        yield timelines
    finally:
        # All are told first, since one that is starved finishes its step only once others stop.
        for worker in workers:
            worker.interrupt_loop()
        with ThreadPoolExecutor() as pool:
            endings = [pool.submit(worker.finish_loop) for worker in workers]
        timelines += [ending.result() for ending in endings]


def rates(
    gpu: nvml.Gpu, workers: Sequence[Worker], load: Load, settle_s: float, span_s: float
) -> Fields:
    """Each worker's steps a second, and the GPU's duty."""
    with looping(workers, load) as timelines:
        time.sleep(settle_s)
        start = steps.now()
        duty = gpu.duty_during(lambda: time.sleep(span_s))
        end = steps.now()
    return {
        "rates": [steps.rate(each, start, end) for each in timelines],
        "finished": [sum(start < finish <= end for _, finish in each) for each in timelines],
        "duty": duty,
    }
