"""Holds the power records against their targets."""

import math

from bench.power import sensors
from bench.power.cases import SETTLING_SHARE
from bench.results import FREE, Fields, Record, Results
from bench.verdicts import Verdict, at_least, at_most, figure, near

BAND = 0.05
LEAST_SETTLED_WINDOWS = 3

METHOD = f"""\
Watts come from NVML's energy counter and are the whole card's, idle power included. Means leave out
the first {SETTLING_SHARE:.0%} of a run. Power has settled once every later {sensors.WINDOW_S} s
average, of which there must be {LEAST_SETTLED_WINDOWS}, is within {BAND:.0%} of the limit. Its
swing is the range of those averages, or of the last half of them all if it never settles. The
temperature limit is midway between the idle card's and the highest that the free job reached."""


def joules_a_step(fields: Fields) -> float:
    return float(fields["watts"] / fields["rate"])


def _means(fields: Fields, free: Fields) -> str:
    duty = "unknown" if fields["duty"] is None else f"{fields['duty']:.1%}"
    return f"{fields['watts']:.0f} W, duty {duty}, speed {fields['rate'] / free['rate']:.1%}"


def _power_limit(fields: Fields, under: str) -> list[Verdict]:
    averages = sensors.windows(fields["log"], *fields["window"])
    outside = [i for i, watts in enumerate(averages) if abs(watts / fields["limit"] - 1) > BAND]
    first = outside[-1] + 1 if outside else 0
    settled = len(averages) - first >= LEAST_SETTLED_WINDOWS
    after = averages[first if settled else len(averages) // 2 :]
    swing = (max(after) - min(after)) / fields["limit"]
    return [
        at_most(f"settled at {under}", 5, " s", first * sensors.WINDOW_S if settled else math.inf),
        figure(f"swing at {under}", f"{swing:.1%} ({min(after):.0f} to {max(after):.0f} W)"),
    ]


def judge(results: Results, record: Record) -> list[Verdict]:
    fields = record.fields
    if record.kind == "idle":
        return [figure("card", f"{fields['watts']:.0f} W, {fields['celsius']:.0f} °C")]
    free = results.find("duty", record.load, FREE, None)
    if not free:
        raise LookupError("no record of the free job to compare with")
    under = f"cap {record.cap:g}" if record.cap else record.label
    means = _means(fields, free)
    match record.kind:
        case "duty":
            joules = joules_a_step(fields)
            energy = f"{joules:.2f} J a step ({joules / joules_a_step(free):.0%} of free)"
            return [figure(under, f"{means}, {energy}, up to {fields['celsius']:.0f} °C")]
        case "max-power":
            return [*_power_limit(fields, under), figure(f"means at {under}", means)]
        case "floor":
            said = " ".join(fields["warnings"][:1]).replace("|", "/")
            return [
                near(f"duty at {under}", 2, 1, "%", 100 * fields["duty"], means),
                at_least("warnings", 1, "", len(fields["warnings"]), said),
            ]
        case _:
            overshoot = fields["celsius"] - fields["limit"]
            start = f"from {fields['start_c']} °C"
            return [
                at_most(f"overshoot of {under}", 2, " °C", overshoot, start),
                figure(f"means at {under}", means),
            ]
