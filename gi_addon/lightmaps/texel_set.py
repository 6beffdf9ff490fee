"""The texels of some atlases: where each is sampled, and how their film becomes clean light."""

from dataclasses import fields
from functools import cached_property

import numpy as np

from ..atlas.layout import Layout
from ..geometry.patches import Patches
from ..util.arrays import Array, unit
from .adjustment import AdjustedSamples
from .denoising import Denoiser, Network
from .sampler import LevelSampler
from .samples import SamplePoints
from .texels import Texels, gather, open_links


class TexelSet:
    """One row per texel. Its sample is adjusted when it is first asked for."""

    def __init__(self, sampler: LevelSampler, layout: Layout, atlases: range, network: Network | None = None) -> None:
        """`network` refines the bilateral filter."""
        self._sampler, self._network = sampler, network
        self.texels, self.points = gather(sampler.level, layout, atlases, sampler.tangents)
        self._adjusted: AdjustedSamples | None = None
        self._is_adjusted = np.zeros(len(self), bool)

    def __len__(self) -> int:
        return len(self.points)

    def adjusted(self, rows: Array | None = None) -> AdjustedSamples:
        """Arrays of all the texels, which hold true at least at these rows."""
        points, known = self.points, self._adjusted
        if rows is None and known is None:
            self._adjusted, self._is_adjusted[:] = self._sampler.adjust(points), True
            return self._adjusted
        if known is None:
            patches = Patches(points.position.copy(), points.normal, points.axes.copy())
            flags = np.empty((2, len(self)), bool)
            self._adjusted = known = AdjustedSamples(patches, np.empty((len(self), 8), np.float32), *flags)
        new = np.flatnonzero(~self._is_adjusted) if rows is None else rows[~self._is_adjusted[rows]]
        if len(new):
            known.put(new, self._sampler.adjust(SamplePoints(*(getattr(points, f.name)[new] for f in fields(points)))))
            self._is_adjusted[new] = True
        return known

    @cached_property
    def denoiser(self) -> Denoiser:
        return self.denoiser_of(self.texels, self.adjusted())

    def denoiser_of(self, texels: Texels, samples: AdjustedSamples) -> Denoiser:
        return Denoiser(samples.patches, texels.xy, open_links(texels, samples), self._network)

    def part(self, rows: Array) -> tuple[Texels, AdjustedSamples]:
        """Some texels, as though there were no others."""
        place = np.full(len(self) + 1, -1, np.int32)  # the spare entry maps −1, no neighbour, to itself
        place[rows] = np.arange(len(rows))
        texels = Texels(self.texels.xy[rows], place[self.texels.neighbours[:, rows]], np.empty(0, int))
        return texels, self.adjusted(rows).take(rows)

    def move(self, motions: dict[int, Array], sampler: LevelSampler) -> None:
        """Carry instances' texels along their 4×4 world-space motions. `sampler` is that of the moved level."""
        points, origin = self.points, sampler.level.origin
        numbers, matrices = np.array(sorted(motions)), np.array([motions[number] for number in sorted(motions)])
        rows = np.flatnonzero(np.isin(points.instance, numbers))
        which, linear = np.searchsorted(numbers, points.instance[rows]), matrices[:, :3, :3]
        shift = linear @ origin + matrices[:, :3, 3] - origin
        points.position[rows] = np.einsum("nij,nj->ni", linear[which], points.position[rows]) + shift[which]
        points.normal[rows] = unit(np.einsum("nji,nj->ni", np.linalg.inv(linear)[which], points.normal[rows]))
        for vectors in (points.lift, points.axes):
            vectors[rows] = np.einsum("nij,n...j->n...i", linear[which], vectors[rows])
        self._sampler, self._is_adjusted[:] = sampler, False
        vars(self).pop("denoiser", None)
