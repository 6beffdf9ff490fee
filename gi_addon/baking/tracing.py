# mypy: ignore-errors
"""TEMPORARY(lead): for probes.py and changing.py alone; use transport.probes.ProbeTracer."""

from types import SimpleNamespace
from typing import Any

from ..transport import passes
from ..transport.probes import ProbeTracer
from ..transport.request import Lighting

Passes = list[tuple[Any, float]]


def _new(item):
    if hasattr(item, "new"):
        return item.new
    return passes.Pass(item.label, item.quantity, 0, Lighting((), item.bounces, False, False, True, item.beam))


class Tracer:
    def __init__(self, tracer, plan):
        self._inner = ProbeTracer(tracer, plan.passes())

    def probes(self, positions, normals, samples, listed):
        return self._inner.measure(positions, normals, samples, [(_new(item), gain) for item, gain in listed])

    def probes_by_pass(self, positions, normals, samples, items, hear):
        for answer in self._inner.by_pass(positions, normals, samples, list(map(_new, items))):
            hear(*answer)

    def probe_cost(self, readings, samples, listed):
        return self._inner.seconds(readings, samples, [(_new(item), gain) for item, gain in listed])

    def probe_passes(self, lamps_direct, atmosphere=True):
        listed = self._inner.passes(lamps_direct, atmosphere)
        return [(SimpleNamespace(new=item, lamps=item.lighting.lamps), gain) for item, gain in listed]
