"""Draws the long kernel's duty over time."""

from matplotlib.figure import Figure

from bench.results import Results
from bench.slicing.kernels import CAP
from bench.trace import WINDOW_NS


def windows(results: Results) -> Figure | None:
    if not (records := results.of_kind("long")):
        return None
    fields = records[0].fields
    duties = [100 * duty for duty in fields["windows"]]
    figure = Figure(figsize=(8, 3), layout="constrained")
    axes = figure.subplots()
    axes.stairs(duties, [i * WINDOW_NS / 1e9 for i in range(len(duties) + 1)], baseline=None)
    axes.axhline(100 * CAP, color="0.4", linestyle=":")
    axes.set_title(f"One {fields['kernel_s']:g} s kernel under a cap of {CAP:.0%}", loc="left")
    axes.set(ylim=(-3, 103), ylabel="Duty, %", xlabel="Seconds, in 100 ms windows of a CUPTI trace")
    return figure
