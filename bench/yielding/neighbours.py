"""The programs that a job must keep out of the way of."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Renderer:
    hertz: int
    cost_ms: float
    variation: float = 0
    least_idle_percent: int = 60
    """How much of the time that it leaves idle the job should get."""

    @property
    def request(self) -> list[object]:
        return ["render", 10**9 // self.hertz, int(self.cost_ms * 1e6), self.variation]


RENDERERS = {
    "60hz-2ms": Renderer(60, 2),
    "60hz-8ms": Renderer(60, 8),
    "60hz-14ms": Renderer(60, 14, least_idle_percent=50),
    "144hz-4ms": Renderer(144, 4),
    "60hz-8ms-varying": Renderer(60, 8, variation=0.3),
}
PLOTTED = "60hz-14ms"
STARTED_AND_STOPPED = "60hz-8ms"
BESIDE_TWO = "60hz-8ms"

INFERENCE = "inference"
MEAN_GAP_NS = 20_000_000

NO_JOB = "alone"
"""Stands for the job in the record of a neighbour on its own."""
