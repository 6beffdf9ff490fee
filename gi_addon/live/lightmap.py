"""The live bake's texels, and the light that each shows so far."""

from dataclasses import fields

import numpy as np

from ..atlas.layout import Layout
from ..lightmaps.film import Film
from ..lightmaps.pixels import bilinear_taps
from ..lightmaps.sampler import LevelSampler
from ..lightmaps.seams import Seams
from ..lightmaps.stitching import stitch
from ..lightmaps.texel_set import TexelSet
from ..util.arrays import Array, components, length

# How good a texel's light is. Once it has been resolved, that is FINER plus the paths that it had by then.
STALE, ROUGH, FINER = range(3)

Pixels = tuple[Array, Array]  # (n,) pixels of all sheets, in order, and their (n, 3) B


class LiveLightmap:
    """One row per texel. A texel keeps its paths until the next edit."""

    def __init__(self, sampler: LevelSampler, layout: Layout, stitched: bool) -> None:
        self.texels = TexelSet(sampler, layout, range(len(layout.sizes)))
        count, neighbours = len(self.texels), self.texels.texels.neighbours[:4]
        self.film, self.nearest = Film(count), self.texels.texels.nearest
        self.chart = components(count, np.nonzero(neighbours >= 0)[1], neighbours[neighbours >= 0])
        self.size = length(self.texels.points.axes).min(axis=1)
        self.light = np.zeros((count, 3), np.float32)  # B, as shown
        self.quality = np.zeros(count, np.int32)
        self.unstitched = False  # whether texels have been resolved since seams were closed
        self._sizes, self._seams = layout.sizes, sampler.seams(layout) if stitched else None
        if self._seams:
            taps = [bilinear_taps(self._sizes, self._seams.atlas[:, i], self._seams.xy[:, i])[0] for i in (0, 1)]
            self._seam_texels = self.nearest[np.hstack(taps)]
            self._joined = np.ones(len(self._seam_texels), bool)

    def restart(self) -> None:
        self.quality[:] = STALE
        self.film.clear()

    def move(self, motions: dict[int, Array], sampler: LevelSampler) -> None:
        """An instance that moves parts from those that it had seams with."""
        self.texels.move(motions, sampler)
        if self._seams:
            sides = self.texels.points.instance[self._seam_texels[:, [0, 4]]]
            self._joined &= (sides[:, 0] == sides[:, 1]) | ~np.isin(sides, list(motions)).any(axis=1)

    def show(self, rows: Array, light: Array, quality: int) -> Pixels:
        """Give texels (n, 3) light. The first that comes also fills all others, which is better than black."""
        shown = np.zeros(len(self.light), bool)
        if not self.light.any():
            self.light[:], shown[:] = light.mean(axis=0), True
        self.light[rows], self.quality[rows], shown[rows] = light, quality, True
        self.unstitched |= quality > FINER
        pixels = np.flatnonzero(shown[self.nearest])
        return pixels, self.light[self.nearest[pixels]]

    def stitched(self, quality: int) -> Pixels:
        """All texels that are this good, with the seams between them closed."""
        image, done = self.light[self.nearest], self.quality >= quality
        if self._seams:
            rows = self._joined & done[self._seam_texels].all(axis=1)
            stitch([image], self._sizes, Seams(*(getattr(self._seams, f.name)[rows] for f in fields(Seams))))
        self.unstitched = False
        pixels = np.flatnonzero(done[self.nearest])
        return pixels, image[pixels]
