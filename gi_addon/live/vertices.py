"""Live light for vertex-lit instances. Their light is fitted to a whole mesh, so each in view is traced whole."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..baking.output import fixed_order
from ..baking.plan import Plan
from ..baking.vertex_light import bake_vertices, vertex_groups
from ..lightmaps.pixels import first_pixels
from ..util.arrays import Array
from .pacing import QUIET, LiveTracer, Pace
from .refining import STEP, Update

_RUN = 16  # paths at a time


class VertexLight:
    def __init__(self, plan: Plan) -> None:
        self.groups = vertex_groups(plan)
        self._single = {copy[0]: replace(group, copies=[copy]) for group in self.groups for copy in group.copies}
        counts = [len(group.first) for group in self._single.values()]
        self.count = sum(counts)
        self._start = dict(zip(self._single, np.cumsum([0, *counts]).tolist(), strict=False))
        self._runs = dict.fromkeys(self._single, 0)
        self._light = np.zeros((self.count, 3), np.float32)
        self.order = fixed_order(plan, self.groups) if counts else None
        self._pixel = self.order[1] + first_pixels(plan.layout.sizes)[-1] if self.order else None

    def restart(self) -> None:
        self._runs = dict.fromkeys(self._single, 0)

    def move(self, motions: dict[int, Array]) -> None:
        for number in motions.keys() & self._single.keys():
            group = self._single[number]
            self._single[number] = replace(group, copies=[(number, motions[number] @ group.copies[0][1])])

    def refine(self, plan: Plan, tracer: LiveTracer, pace: Pace, seen: set[int], whole: bool) -> Iterator[Update]:
        """Give the instances one run of paths, or the bake's `whole` number."""
        samples = min(plan.settings.samples, _RUN)
        runs = -(-plan.settings.samples // samples)
        for run in range(runs if whole else 1):
            while waiting := [number for number in sorted(seen) if self._runs[number] == run]:
                sizes = np.cumsum([self._single[number].size for number in waiting])
                batch = waiting[: max(int((sizes <= pace.points(STEP / 2, samples)).sum()), 1)]
                tracer.follow(plan, seed=run, samples=samples)
                light = bake_vertices(plan, [self._single[number] for number in batch], tracer, QUIET)["light"]
                rows = np.concatenate([self._start[n] + np.arange(len(self._single[n].first)) for n in batch])
                self._light[rows] = (self._light[rows] * run + light) / (run + 1)
                self._runs |= dict.fromkeys(batch, run + 1)
                assert self._pixel is not None
                rows = rows[np.argsort(self._pixel[rows])]
                yield Update("Lighting vertices", run / runs, (self._pixel[rows], self._light[rows]))
