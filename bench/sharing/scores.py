"""Holds the sharing records against their targets."""

import math
from collections.abc import Iterable

from bench import steps
from bench.results import Fields, Record, Results
from bench.verdicts import Verdict, at_least, at_most, figure, near

RATE_WINDOW_S = 0.03
RATE_TOLERANCE = 0.12

METHOD = f"""\
Duty is NVML's. Work is counted in whole steps of a load, and the CUDA C kernels do a fixed amount
of it, so time spent preempted does not count. An order's delay runs from starting the command. A
new cap shows at the first {1000 * RATE_WINDOW_S:.0f} ms window whose speed is within
{100 * RATE_TOLERANCE:.0f} points of it, a pause at the last step to finish, and a resumption at the
first."""


def _percents(shares: Iterable[float]) -> str:
    return ", ".join(f"{share:.1%}" for share in shares)


def _duty(fields: Fields) -> str:
    return "unknown" if fields["duty"] is None else f"{fields['duty']:.1%}"


def _pair(fields: Fields) -> list[Verdict]:
    jobs = list(zip(fields["caps"], fields["rates"], fields["alone"], strict=True))
    work = [
        near(f"work at {cap:g}, against alone", 100, 5, "%", 100 * rate / alone["rates"][0])
        for cap, rate, alone in jobs
    ]
    duties = f"{' and '.join(map(_duty, fields['alone']))} alone, {_duty(fields)} together"
    return [*work, figure("duty", duties)]


def _group(fields: Fields) -> list[Verdict]:
    rates = fields["rates"]
    spread = 100 * (max(rates) / min(rates) - 1)
    shares = _percents(rate / sum(rates) for rate in rates)
    return [
        near("total duty", 100 * fields["cap"], 2, "%", 100 * fields["duty"]),
        at_most("largest share over the smallest", 10, "%", spread, shares),
    ]


def _reserve(fields: Fields) -> list[Verdict]:
    solo = fields["alone"][0]["rates"][0]
    reserver, *others = (rate / solo for rate in fields["rates"])
    fewest = min(fields["finished"][1:])
    return [
        at_least("reserver's speed", 87, "%", 100 * reserver),
        at_least("slowest other job", 1, " steps", fewest, f"speeds {_percents(others)}"),
    ]


def _status(fields: Fields) -> list[Verdict]:
    reported = fields["status"]["duty"]
    note = f"status {reported:.1%}, NVML {_duty(fields)}"
    return [near("status less NVML", 0, 2, " points", 100 * (reported - fields["duty"]), note)]


def _delay_s(order: Fields, timeline: steps.Steps, free_rate: float) -> float:
    start, end = order["start"], order["end"]
    if order["verb"] == "set":
        (cap,) = order["values"]

        def at_cap(rate: float) -> bool:
            return bool(abs(rate / free_rate - cap) <= RATE_TOLERANCE)

        return steps.delay_until(timeline, start, end, RATE_WINDOW_S, at_cap)
    finishes = [finish - start for _, finish in timeline if start < finish <= end]
    return float(
        max(finishes, default=0) if order["verb"] == "pause" else min(finishes, default=math.inf)
    )


def _orders(fields: Fields) -> list[Verdict]:
    free_rate = steps.rate(fields["steps"], *fields["free_window"])
    delays_ms: dict[str, list[float]] = {}
    for order in fields["orders"]:
        name = " ".join(map(str, [order["verb"], *order["values"]]))
        delays_ms.setdefault(name, []).append(1000 * _delay_s(order, fields["steps"], free_rate))
    longest_s = max(order["returned"] - order["start"] for order in fields["orders"])
    return [
        *(
            at_most(name, 50, " ms", max(each), f"worst of {len(each)}")
            for name, each in delays_ms.items()
        ),
        figure("the command itself", f"at most {1000 * longest_s:.1f} ms"),
    ]


def judge(_: Results, record: Record) -> list[Verdict]:
    judges = {
        "pair": _pair,
        "group": _group,
        "reserve": _reserve,
        "status": _status,
        "orders": _orders,
    }
    return judges[record.kind](record.fields)
