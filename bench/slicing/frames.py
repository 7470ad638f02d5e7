"""The renderer that the jobs run beside."""

from bench import steps
from bench.catalog import GPU_FRAMES, SOFTWARE_FRAMES
from bench.results import Fields
from bench.session import UNSHIMMED, Session
from bench.yielding.neighbours import RENDERERS

RENDERER = "60hz-14ms"


class Frames:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._load = SOFTWARE_FRAMES if session.options.software else GPU_FRAMES

    def render(self, settle_s: float, span_s: float) -> Fields:
        """In the form that the yielding suite scores."""
        worker = self._session.worker(self._load.family, UNSHIMMED)
        worker.prepare(self._load)
        start = steps.now() + settle_s
        frames = worker.timed_steps(RENDERERS[RENDERER].request, settle_s + span_s)
        return {"window": [start, start + span_s], "neighbour": frames}
