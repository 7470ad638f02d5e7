"""The sharing measurements. Making a case starts its workers, and calling it measures."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from bench import steps, together
from bench.catalog import MATMUL, RESNET, SHORT_STEPS, WORK_20MS, WORK_500US, Load
from bench.results import Fields
from bench.session import Session
from bench.worker import Worker

PAIR_CAPS = (0.3, 0.6)
GROUP_CAP = 0.5
GROUP_SIZE = 4
RESERVE = 0.9
GREEDY_JOBS = 3
LOW_CAP = 0.2
ORDERS = [("set", LOW_CAP), ("set", 1), ("pause",), ("resume",)]
ORDER_ROUNDS = 3
ORDER_HOLD_S = 0.25
STATUS_SPAN_S = 1.2
ALONE_SHARE = 0.6
"""Of the span: a job on its own is steadier."""

Case = Callable[[], Fields]


def _members(session: Session, load: Load, count: int) -> list[Worker]:
    configs = (session.shimmed(GROUP_CAP, f"member {i}", group="bench") for i in range(count))
    return [session.worker(load.family, config) for config in configs]


def _greedy(session: Session, load: Load, count: int) -> list[Worker]:
    return [session.worker(load.family, session.shimmed(None, f"greedy {i}")) for i in range(count)]


def _rates(session: Session, workers: Sequence[Worker], load: Load, share: float = 1) -> Fields:
    options = session.options
    return together.rates(session.gpu, workers, load, options.settle_s, share * options.span_s)


def _alone_then_together(session: Session, workers: list[Worker], load: Load, solos: int) -> Fields:
    together.prepare(workers, load)
    alone = [_rates(session, [worker], load, ALONE_SHARE) for worker in workers[:solos]]
    return {"alone": alone, **_rates(session, workers, load)}


def pair(load: Load, session: Session) -> Case:
    workers = [session.worker(load.family, session.shimmed(cap)) for cap in PAIR_CAPS]
    return lambda: {"caps": PAIR_CAPS, **_alone_then_together(session, workers, load, len(workers))}


def group(load: Load, session: Session) -> Case:
    workers = _members(session, load, GROUP_SIZE)
    return lambda: {"cap": GROUP_CAP, **_rates(session, workers, load)}


def reserve(load: Load, session: Session) -> Case:
    reserver = session.worker(load.family, session.shimmed(None, "reserver", reserve=RESERVE))
    workers = [reserver, *_greedy(session, load, GREEDY_JOBS)]
    return partial(_alone_then_together, session, workers, load, solos=1)


def status(load: Load, capped: bool, session: Session) -> Case:
    (worker,) = (_members if capped else _greedy)(session, load, 1)

    def take() -> Fields:
        reported: Fields = {}

        def ask() -> None:
            end = steps.now() + STATUS_SPAN_S
            reported.update(session.command.status(worker))
            time.sleep(max(0, end - steps.now()))

        with together.looping([worker], load):
            time.sleep(session.options.settle_s)
            duty = session.gpu.duty_during(ask)
        return {"duty": duty, "status": reported}

    return take


def orders(load: Load, session: Session) -> Case:
    # Its own worker, which no other case minds finding paused. With no log, it starts unmetered.
    worker = session.worker(load.family, session.shimmed(None, "steered", log="warn"))

    def take() -> Fields:
        given = []
        with together.looping([worker], load) as timelines:
            time.sleep(2 * ORDER_HOLD_S)
            free_window = [steps.now() - ORDER_HOLD_S, steps.now()]
            for verb, *values in ORDERS * ORDER_ROUNDS:
                start = steps.now()
                session.command.order(str(verb), worker, *values)
                returned = steps.now()
                time.sleep(ORDER_HOLD_S)
                times = {"start": start, "returned": returned, "end": steps.now()}
                given.append({"verb": verb, "values": values, **times})
        return {"free_window": free_window, "orders": given, "steps": timelines[0]}

    return take


# CUDA C comes first, while PyTorch is still importing.
CASES: dict[str, Callable[[Session], Case]] = {
    "pair-cuda-500us": partial(pair, WORK_500US),
    "pair-cuda-20ms": partial(pair, WORK_20MS),
    "group-cuda": partial(group, WORK_500US),
    "reserve-cuda": partial(reserve, WORK_500US),
    "orders-cuda": partial(orders, SHORT_STEPS),
    "status-cuda-capped": partial(status, WORK_500US, True),
    "status-cuda-uncapped": partial(status, WORK_500US, False),
    "group-matmul": partial(group, MATMUL),
    "reserve-matmul": partial(reserve, MATMUL),
    "status-matmul-capped": partial(status, MATMUL, True),
    "status-matmul-uncapped": partial(status, MATMUL, False),
    "group-resnet": partial(group, RESNET),
}


def measure(session: Session) -> None:
    cases = {name: CASES[name](session) for name in session.options.cases}
    for name, take in cases.items():
        kind, _, load = name.partition("-")
        session.record(kind, load, session.shimmed(), take)
