"""Denoise texel lists, chart by chart."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..geometry.patches import Patches
from ..util.arrays import Array, components, members
from ..util.threads import in_threads
from .bilateral import bilateral, linked_pairs, variance_of_halves, variance_of_neighbours

ImageFilter = Callable[[Array, Array], Array]  # (colour, normal) images to a colour image
Network = Callable[[], AbstractContextManager[ImageFilter]]
Filter = Callable[[Array, Array], tuple[Array, Array]]  # as `Denoiser`

_APRON = 6  # texels of mirrored margin; more hide the region's edge from the network, in a larger image
_TOGETHER = 2**15  # texels that are filtered at once, which then stay in the processor's cache
# On small or thin regions the network is no better than the bilateral filter, and far slower.
_SMALLEST, _SPARSEST = 600, 6


@dataclass(frozen=True)
class Denoiser:
    patches: Patches
    xy: Array
    links: Array
    network: Network | None = None

    def __call__(self, halves: Array, others: Array) -> tuple[Array, Array]:
        """Denoise the mean of one or two independent (n, c) estimates, and (n, k) others that vary with it."""
        values = halves.mean(axis=0)
        smooth, rest = np.empty_like(values), np.empty((len(values), 1 + others.shape[1]), np.float32)
        number = np.full(len(values) + 1, -1, np.int32)  # the spare entry maps −1, no link, to itself

        def work(rows: Array) -> None:
            number[rows] = np.arange(len(rows))
            own, links = values[rows], number[self.links[:, rows]]
            twice = len(halves) == 2
            variance = variance_of_halves(halves[:, rows], links) if twice else variance_of_neighbours(own, links)
            along = np.column_stack([np.sqrt(variance), others[rows]])
            smooth[rows], rest[rows] = bilateral(own, variance, along, self.patches.take(rows), links)

        in_threads(work, members((np.cumsum(np.bincount(self.region)) // _TOGETHER)[self.region]))
        if self.network and values.shape[1] == 3:
            with self.network() as network:
                self._refine(network, values, smooth, rest[:, :1])
        return smooth, rest[:, 1:]

    @cached_property
    def region(self) -> Array:
        """(n,) numbers of the sets of texels that light can be traded within."""
        return components(len(self.xy), *linked_pairs(self.links))

    def _refine(self, network: ImageFilter, noisy: Array, smooth: Array, deviation: Array) -> None:
        """Average `smooth` with the network's result, in the linked regions that are large and noisy.

        A network reads far around each pixel, so it sees one region at a time. Its result may differ
        from the bilateral one only by the measured noise, and gets the region's exact mean back.
        """
        region = self.region
        count = np.bincount(region)
        noise = np.bincount(region, deviation[:, 0]) > 0.003 * np.bincount(region, noisy.sum(axis=1))
        picked = np.flatnonzero(((count >= _SMALLEST) & noise)[region])
        for rows in (picked[group] for group in members(region[picked])):
            x, y = (self.xy[rows] - self.xy[rows].min(axis=0) + _APRON).T
            index = np.full((y.max() + _APRON + 1, x.max() + _APRON + 1), -1, np.int32)
            if index.size > _SPARSEST * len(rows):
                continue
            index[y, x] = rows
            source, scale = _mirrored(index), noisy[rows].mean()
            result = network(noisy[source] / scale, self.patches.normal[source])[y, x] * scale
            slack = deviation[rows]
            result = np.maximum(np.clip(result, smooth[rows] - slack, smooth[rows] + slack), 0) + 1e-9 * scale
            result *= noisy[rows].mean(axis=0, dtype=float) / result.mean(axis=0, dtype=float)
            smooth[rows] = (smooth[rows] + result) / 2


def _mirrored(index: Array) -> Array:
    """Fill an index image by reflecting its region in the edge; repeated noise would pass for detail."""
    nearest = distance_transform_edt(index < 0, return_distances=False, return_indices=True)
    mirror = np.clip(2 * nearest - np.indices(index.shape), 0, np.reshape(index.shape, (2, 1, 1)) - 1)
    return index[tuple(nearest)][tuple(mirror)]
