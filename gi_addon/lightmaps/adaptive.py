"""After a first few paths for every texel, spend the rest where the noise will show.

A texel's share is set by its neighbours' first paths and never by its own. Otherwise a lucky path would be
averaged away more often than an unlucky one, and the bake would come out dark.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..transport.passes import Passes
from ..util.arrays import Array, renumber
from .film import DIRECT, INDIRECT, Film, uniform_work
from .pipeline import Resolve, Trace
from .texel_set import TexelSet

LEAST_SAMPLES = 32  # paths a texel; with fewer, a first round tells too little to pay for a second
STEP = 4  # the first round has this share of the paths, and each tier has this many times those of the last
TIERS = 3  # more would serve the worst texels better, and each is a request of its own
_TILES = (6, 24)  # texels a side: the small one follows detail, and the large one is steadier
_REACH = 30  # texels that the filter averages, in effect, where a chart has that many
_DARK = 0.05  # of the mean light; noise in what is darker counts for less
_FEW = 3  # neighbours whose evidence is worth as much as the level's average


def adaptive_schedule(texels: TexelSet, film: Film, passes: Passes) -> Iterator[Trace | Resolve]:
    """Direct and bounced light in two rounds, and the other passes evenly."""
    work = uniform_work(passes)
    gains = {key: gain for key, gain in ((DIRECT, 1), (INDIRECT, passes.bounce_gain)) if key in work}
    first = {key: replace(work[key], samples=work[key].samples // STEP) for key in gains}
    yield Trace(list((work | first).items()))
    brightness = [gain * film.mean(key).sum(axis=2) for key, gain in gains.items()]
    costs = [1 if part.of.lighting.bounces else 0.5 for part in first.values()]
    tiers = AdaptiveSampler(texels.denoiser.region, texels.texels.xy).tiers(brightness, costs)
    yield Trace(
        [
            (key, replace(part, samples=part.samples * (STEP**tier - 1), salt=" again", rows=rows))
            for (key, part), own in zip(first.items(), tiers, strict=True)
            for tier in range(1, TIERS + 1)
            if len(rows := np.flatnonzero(own == tier))
        ]
    )
    yield Resolve()


class AdaptiveSampler:
    def __init__(self, region: Array, xy: Array) -> None:
        """`region` (n,) numbers the sets of texels that are filtered together, and `xy` is (n, 2) in the atlas."""
        self._smoothing = np.minimum(np.bincount(region), _REACH)[region]
        # Each tile is two groups, as a chessboard is, and each group's paths are decided from the other's noise.
        tiles = [renumber((region.astype(np.int64) << 26) + (xy // side) @ (1, 1 << 13)) for side in _TILES]
        self._groups = [2 * tile + xy.sum(axis=1) % 2 for tile in tiles]

    def tiers(self, readings: Sequence[Array], costs: Sequence[float]) -> list[Array]:
        """For each part of the light, (n,) tiers from 0: a texel should get STEP ** tier times its first paths.

        A part is (halves, n) brightness from the first round, and `costs` are those of one path of each.
        Together they cost no more than tier 1 for all.
        """
        light = np.sum([part.mean(axis=0) for part in readings], axis=0)
        scale = self._others(light)[0] ** 2 + (_DARK * np.mean(light)) ** 2 + 1e-30
        wants = []
        for part, cost in zip(readings, costs, strict=True):
            noise, count = self._others(self._noise(part))
            # Rare light may have missed a few neighbours, so they count together with the level's average.
            relative = (count * noise / scale + _FEW * np.mean(noise / scale)) / (count + _FEW)
            wants.append(np.log(np.maximum(relative / self._smoothing / cost, 1e-30)) / (2 * np.log(STEP)))

        def tiers_at(shift: float) -> list[Array]:
            return [np.clip(np.round(want + shift), 0, TIERS).astype(np.int8) for want in wants]

        # Noise below a ten-thousandth is not worth a path, however many are left.
        low, high, paths = -8.0, 8.0, STEP ** np.arange(TIERS + 1)
        for _ in range(12):
            shift = (low + high) / 2
            spent = sum(cost * paths[tiers].mean() for tiers, cost in zip(tiers_at(shift), costs, strict=True))
            low, high = (shift, high) if spent <= STEP * sum(costs) else (low, shift)
        return tiers_at(low)

    def _noise(self, halves: Array) -> Array:
        """(n,) whose mean over a group is the variance of its readings."""
        if len(halves) == 2:
            return (halves[0] - halves[1]) ** 2 / 4
        group = self._groups[0]
        count = np.bincount(group)[group]
        return (halves[0] - np.bincount(group, halves[0])[group] / count) ** 2 * count / np.maximum(count - 1, 1)

    def _others(self, values: Array) -> tuple[Array, Array]:
        """(n,) means of the other group's values, over a small tile and a large one, and that group's size."""
        means = []
        for group in self._groups:
            count = np.bincount(group, minlength=group.max() + 2)[group ^ 1]
            means.append(np.bincount(group, values, group.max() + 2)[group ^ 1] / np.maximum(count, 1))
        return 0.6 * means[0] + 0.4 * means[1], count
