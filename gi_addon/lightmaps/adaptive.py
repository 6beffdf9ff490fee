"""After a first few paths for every texel, spend the rest where the noise will show.

A texel's share is set by its neighbours' first paths and never by its own. Otherwise a lucky path would be
averaged away more often than an unlucky one, and the bake would come out dark.
"""

from collections.abc import Sequence

import numpy as np

from ..util.arrays import Array, renumber

STEP = 4  # the first round has this share of the paths, and each grade has this many times those of the last
GRADES = 3
_TILES = (6, 24)  # texels a side
_REACH = 30  # texels that the filter averages, in effect, where a chart has that many
_DARK = 0.05  # of the mean light; noise in what is darker counts for less
_FEW = 3  # neighbours whose evidence is worth as much as the level's average


class AdaptiveSampler:
    def __init__(self, region: Array, xy: Array) -> None:
        """`region` (n,) numbers the sets of texels that are filtered together, and `xy` is (n, 2) in the atlas."""
        self._smoothing = np.minimum(np.bincount(region), _REACH)[region]
        # Each tile is two groups, as a chessboard is, and each group speaks for the other.
        tiles = [renumber((region.astype(np.int64) << 26) + (xy // side) @ (1, 1 << 13)) for side in _TILES]
        self._groups = [2 * tile + xy.sum(axis=1) % 2 for tile in tiles]

    def grades(self, readings: Sequence[Array], costs: Sequence[float]) -> list[Array]:
        """For each part of the light, (n,) grades from 0: a texel should get STEP ** grade times its first paths.

        A part is (halves, n) brightness from the first round, and `costs` are those of one path of each.
        Together they cost no more than grade 1 for all.
        """
        light = np.sum([part.mean(axis=0) for part in readings], axis=0)
        scale = self._others(light)[0] ** 2 + (_DARK * np.mean(light)) ** 2 + 1e-30
        wants = []
        for part, cost in zip(readings, costs, strict=True):
            noise, count = self._others(self._noise(part))
            # Rare light may have missed a few neighbours, so they count together with the level's average.
            relative = (count * noise / scale + _FEW * np.mean(noise / scale)) / (count + _FEW)
            wants.append(np.log(np.maximum(relative / self._smoothing / cost, 1e-30)) / (2 * np.log(STEP)))

        def graded(level: float) -> list[Array]:
            return [np.clip(np.round(want + level), 0, GRADES).astype(np.int8) for want in wants]

        # Noise below a ten-thousandth is not worth a path, however many are left.
        low, high, paths = -8.0, 8.0, STEP ** np.arange(GRADES + 1)
        for _ in range(12):
            level = (low + high) / 2
            spent = sum(cost * paths[grades].mean() for grades, cost in zip(graded(level), costs, strict=True))
            low, high = (level, high) if spent <= STEP * sum(costs) else (low, level)
        return graded(low)

    def _noise(self, halves: Array) -> Array:
        """(n,) whose mean over a group is the variance of its readings."""
        if len(halves) == 2:
            return (halves[0] - halves[1]) ** 2 / 4
        group = self._groups[0]
        count = np.bincount(group)[group]
        return (halves[0] - np.bincount(group, halves[0])[group] / count) ** 2 * count / np.maximum(count - 1, 1)

    def _others(self, values: Array) -> tuple[Array, Array]:
        """(n,) means of the other group's values, over a small tile and a large one, and how many spoke."""
        means = []
        for group in self._groups:
            count = np.bincount(group, minlength=group.max() + 2)[group ^ 1]
            means.append(np.bincount(group, values, group.max() + 2)[group ^ 1] / np.maximum(count, 1))
        return 0.6 * means[0] + 0.4 * means[1], count
