"""Live light for vertex-lit instances. Their light is fitted to a whole mesh, so each in view is traced whole."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..lightmaps.sampler import LevelSampler
from ..lightmaps.vertex_set import VertexOrder, VertexSet
from ..transport.passes import Passes
from ..transport.tracer import Tracer
from ..util.arrays import Array
from .lightmap import Pixels
from .pacing import STEP, PacedBackend

RUN = 16  # paths at a time; more need fewer fits, and make the first light later


class LiveVertices:
    def __init__(self, vertices: VertexSet, order: VertexOrder, first_pixel: int) -> None:
        """The vertex lightmap starts at `first_pixel` among those of all sheets."""
        self._sampler, self._rows, self._pixel = vertices.sampler, vertices.rows(), order.texel + first_pixel
        self._single = {copy[0]: replace(group, copies=[copy]) for group in vertices.groups for copy in group.copies}
        self._runs = dict.fromkeys(self._single, 0)
        self._light = np.zeros((len(vertices), 3), np.float32)

    @property
    def instances(self) -> set[int]:
        return set(self._single)

    def restart(self) -> None:
        self._runs = dict.fromkeys(self._single, 0)

    def move(self, motions: dict[int, Array], sampler: LevelSampler) -> None:
        self._sampler = sampler
        for number in motions.keys() & self._single.keys():
            group = self._single[number]
            self._single[number] = replace(group, copies=[(number, motions[number] @ group.copies[0][1])])

    def refine(
        self, tracer: Tracer, passes: Passes, pace: PacedBackend, instances: set[int], runs: int
    ) -> Iterator[tuple[int, Pixels]]:
        """Bring the instances to the mean of so many runs of the passes. Yields the run, with its light."""
        for run in range(runs):
            while waiting := [number for number in sorted(instances) if self._runs[number] == run]:
                sizes = np.cumsum([self._single[number].size for number in waiting])
                batch = waiting[: max(int((sizes <= pace.points(STEP / 2, passes.direct.samples)).sum()), 1)]
                light = VertexSet(self._sampler, [self._single[n] for n in batch]).trace(tracer, passes, f" run {run}")
                rows = np.concatenate([np.arange(self._rows[n].start, self._rows[n].stop) for n in batch])
                self._light[rows] = (self._light[rows] * run + light.irradiance) / (run + 1)
                self._runs |= dict.fromkeys(batch, run + 1)
                rows = rows[np.argsort(self._pixel[rows])]
                yield run, (self._pixel[rows], self._light[rows])
