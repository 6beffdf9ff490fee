"""Denoise texel lists, chart by chart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..atlas.packing import pack, rectangle
from ..geometry.arrays import Array, components, group_bounds, group_sum, members
from ..geometry.patches import Patches
from .bilateral import bilateral, linked_pairs
from .texels import dilate

ImageFilter = Callable[[Array, Array], Array]  # (colour, normal) images to a colour image

_APRON = 6
_SMALLEST = 6  # narrower regions give the network too little to go on


@dataclass(frozen=True)
class Denoiser:
    patches: Patches
    xy: Array
    links: Array
    network: ImageFilter | None = None

    def __call__(self, values: Array, variance: Array, others: Array) -> tuple[Array, Array]:
        """Denoise (n, c) values of (n,) variance, and (n, k) others that vary with them."""
        deviation = np.sqrt(variance)[:, None]
        smooth, rest = bilateral(values, variance, np.hstack([deviation, others]), self.patches, self.links)
        if self.network and values.shape[1] == 3:
            self._refine(self.network, values, smooth, rest[:, :1])
        return smooth, rest[:, 1:]

    def _refine(self, network: ImageFilter, noisy: Array, smooth: Array, deviation: Array) -> None:
        """Replace `smooth` by the network's result, in the linked regions that are large and noisy.

        A network reads far around each pixel. So every region is set apart in an apron of its own
        texels and scaled to a mean of 1; the result may differ from the bilateral one only by the
        measured noise; and each region gets its exact mean back.
        """
        region = components(len(noisy), *linked_pairs(self.links))
        low, high = group_bounds(region, self.xy)
        extent, count = high - low + 1, np.bincount(region)
        total = group_sum(region, noisy)
        wanted = (extent.min(axis=1) >= _SMALLEST) & (count >= 4 * extent.max(axis=1))
        chosen = np.flatnonzero(wanted & (np.bincount(region, deviation[:, 0]) > 0.003 * total.sum(axis=1)))
        if not len(chosen):
            return
        boxes = extent[chosen] + 2 * _APRON
        shapes = [rectangle(*box) for box in boxes.tolist()]
        packing = pack(shapes, np.arange(len(shapes)), max(1536, int(boxes.max())), 0)
        sheet, shift = np.full(len(count), -1), np.zeros_like(low)
        sheet[chosen], shift[chosen] = packing.sheet, packing.offset + _APRON - low[chosen]
        scale = np.maximum(total.mean(axis=1) / count, 1e-20).astype(np.float32)

        picked = np.flatnonzero(sheet[region] >= 0)
        for rows, (width, height) in zip(members(sheet[region[picked]]), packing.sizes, strict=True):
            rows = picked[rows]
            own = region[rows]
            x, y = (self.xy[rows] + shift[own]).T
            index = np.full((height, width), -1, np.int32)
            index[y, x] = np.arange(len(rows))
            source = _mirrored(index, x, y, own)
            color = noisy[rows] / scale[own, None]
            result = network(color[source], self.patches.normal[rows][source])[y, x] * scale[own, None]
            result = np.maximum(np.clip(result, smooth[rows] - deviation[rows], smooth[rows] + deviation[rows]), 0)
            sums = group_sum(own, result)[own]
            smooth[rows] = np.where(sums > 0, result * total[own] / np.maximum(sums, 1e-30), smooth[rows])


def _mirrored(index: Array, x: Array, y: Array, region: Array) -> Array:
    """Fill an index image by reflecting each region in its own edge; repeated noise would pass for detail."""
    nearest = dilate(index)
    rows, columns = np.indices(index.shape)
    height, width = index.shape
    mirror = nearest[np.clip(2 * y[nearest] - rows, 0, height - 1), np.clip(2 * x[nearest] - columns, 0, width - 1)]
    return np.where(region[mirror] == region[nearest], mirror, nearest)
