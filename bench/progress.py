"""Describes a record in one line, as it comes."""

from bench import scores
from bench.results import Record, Results


def describe(results: Results, record: Record) -> str:
    text = f"FAILED: {record.error}" if record.error else _figures(results, record)
    return f"{record.kind:8} {record.load:13} {record.config:17} {text}"


def _figures(results: Results, record: Record) -> str:
    fields = record.fields
    match record.kind:
        case "duty":
            return _duty(results, record)
        case "trace":
            assert record.cap
            near = scores.score(results, record.load, record.label, record.cap).windows_near_cap
            burst = fields["longest_burst_ms"]
            text = f"{fields['duty']:6.1%} windows {sum(near)}/{len(near)} burst {burst:.1f} ms"
            return f"{text} NVML {fields['nvml_duty']:.1%}" if fields["nvml_duty"] else text
        case "slowdown" | "twins":
            low, high = fields["quartiles"]
            return f"{fields['slowdown']:+.2%} ({low:+.1%}..{high:+.1%}, n={len(fields['pairs'])})"
        case "launch":
            cost = (
                "{added_ns:+.1f} ± {standard_error_ns:.1f} ns on {driver_ns:.0f}, "
                "median {median_added_ns:+.1f}, hooked {hooked}"
            )
            return "\n".join([cost.format_map(fields), *fields["stderr"]])
        case _:
            return str(fields)


def _duty(results: Results, record: Record) -> str:
    fields = record.fields
    text = f"{fields['duty']:6.1%}"
    if fields["source"] == "polling":
        text += " by polling"
    elif fields["polled_duty"] is not None:
        text += f" polled {fields['polled_duty']:.1%}"
    if record.cap is None:
        return f"{text} rate {fields['rate']:.5g}/s"
    score = scores.score(results, record.load, record.label, record.cap)
    text += f" error {score.error_points:+.1f}" if score.reachable else " cannot reach"
    return text if score.work_done is None else f"{text} work {score.work_done:.1%}"
