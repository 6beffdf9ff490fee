"""Trace in short steps, since Cycles cannot be interrupted and an edit waits for the step to end."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from ..transport.request import Backend, T, TraceRequest
from ..util.arrays import Array

STEP = 0.45  # seconds of tracing between two looks at the inbox; longer converges sooner, and answers edits later
_POINT = 2  # building a point's triangle takes about as long as this many paths on a CPU


class PacedBackend:
    """Learns how much work fits in a time, beyond what Cycles takes to load the scene at every call."""

    def __init__(self, inner: Backend) -> None:
        self._inner = inner
        self._overhead, self._rate = np.inf, 2e5  # seconds, and paths a second

    def points(self, seconds: float, samples: int) -> int:
        return int(np.clip(self._rate * seconds / (samples + _POINT), 16, 2**17))

    def trace(self, requests: Iterable[tuple[T, TraceRequest]]) -> Iterator[tuple[T, Array]]:
        for tag, request in requests:
            began = time.perf_counter()
            (answer,) = self._inner.trace([(tag, request)])
            self._record(len(request.lobes) * (request.samples + _POINT), time.perf_counter() - began)
            yield answer

    def _record(self, work: int, seconds: float) -> None:
        self._overhead = min(self._overhead, seconds)
        # A small job tells little about the rate.
        weight, spent = min(work / self._rate, 0.5), seconds - self._overhead
        self._rate /= 1 - weight + weight * float(np.clip(spent * self._rate / work, 0.05, 4))
