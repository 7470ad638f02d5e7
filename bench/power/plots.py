"""Draws watts, speed and energy against duty, and each limit's run over time."""

from matplotlib.figure import Figure

from bench import steps
from bench.power import scores, sensors
from bench.results import FREE, Results


def against_duty(results: Results) -> Figure | None:
    records = sorted(results.of_kind("duty"), key=lambda record: record.cap or 1)
    if len(records) < 2:
        return None
    caps = [100 * (each.cap or 1) for each in records]
    series = {
        "Watts": [each.fields["watts"] for each in records],
        "Steps a second": [each.fields["rate"] for each in records],
        "Joules a step": [scores.joules_a_step(each.fields) for each in records],
    }
    figure = Figure(figsize=(9, 3), layout="constrained")
    for axes, (label, values) in zip(figure.subplots(1, 3), series.items(), strict=True):
        axes.plot(caps, values, "o-")
        axes.set(xlabel="Cap, %", ylabel=label, xlim=(0, 105), ylim=(0, 1.1 * max(values)))
    return figure


def over_time(results: Results) -> Figure | None:
    records = [each for each in results.successes() if "limit" in each.fields]
    free = results.find("duty", records[0].load, FREE, None) if records else None
    if not free:
        return None
    figure = Figure(figsize=(8, 6.5), layout="constrained")
    power, heat, speed = figure.subplots(3, sharex=True)
    for index, record in enumerate(records):
        fields, colour = record.fields, f"C{index}"
        begin, end = fields["window"]
        averages = sensors.windows(fields["log"], begin, end)
        edges = [i * sensors.WINDOW_S for i in range(len(averages) + 1)]
        rates = [
            steps.rate(fields["steps"], begin + edge, begin + edge + sensors.WINDOW_S)
            for edge in edges[:-1]
        ]
        times = [row[0] - begin for row in fields["log"]]
        power.stairs(averages, edges, baseline=None, color=colour, label=f"Limit {record.label}")
        heat.plot(times, sensors.temperatures(fields["log"]), color=colour)
        speed.stairs([100 * r / free["rate"] for r in rates], edges, baseline=None, color=colour)
        limited = heat if record.kind == "max-temp" else power
        limited.axhline(fields["limit"], color=colour, linestyle=":")
    power.set(ylabel=f"Watts over {sensors.WINDOW_S} s", ylim=(0, None))
    heat.set(ylabel="°C")
    speed.set(ylabel="Speed, % of free", xlabel="Seconds since the job started", ylim=(0, 110))
    figure.legend(loc="outside upper center", ncols=len(records), frameon=False)
    return figure
