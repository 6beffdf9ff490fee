"""Fit charts to the texel grid, and widen those too thin to hold a texel."""

import numpy as np

from ..geometry.topology import borders, following, weld
from ..geometry.triangles import edges, signed_areas
from ..util.arrays import Array, group_sum, length, unique_rows, unit
from .charts import Charts


def fit_to_grid(corners: Array, charts: Charts) -> Charts:
    """Scale charts, given in texels, so that each one's box runs from texel centre to texel centre.

    A rectangle then needs no texel outside itself, and no chart is under one texel across.
    """
    return _snapped(_widened(corners, _snapped(charts)))


def _snapped(charts: Charts) -> Charts:
    low, high = charts.bounds()
    scale = np.maximum(np.round(high - low), 1) / np.maximum(high - low, 1e-12)
    return Charts((charts.uv - low[charts.chart, None]) * scale[charts.chart, None] + 0.5, charts.chart)


def _widened(corners: Array, charts: Charts) -> Charts:
    """Thicken thin charts that bend, which no scaling of their box can do.

    Each border vertex moves outwards along the mean normal of its border edges, as in the "Thin UV charts" post
    of the Copy Paste Pixel blog. A chart that would fold over is left alone; conservative rasterising still gives
    it texels.
    """
    uv, chart = charts.uv, charts.chart
    area = signed_areas(uv)
    rim = borders(corners, chart, uv)
    sides = edges(uv).reshape(-1, 2)[rim]
    perimeter = np.bincount(chart[rim // 3], length(sides), chart.max() + 1)
    width = 2 * np.bincount(chart, np.abs(area)) / np.maximum(perimeter, 1e-12)
    low, high = charts.bounds()
    thin = (width < 0.5) & ((high - low).min(axis=1) > 2.5)
    if not thin.any():
        return charts

    keys = np.stack([weld(corners).ravel(), weld(uv).ravel(), np.repeat(chart, 3)], axis=1)
    first, vertex = unique_rows(keys)
    outwards = np.stack([sides[:, 1], -sides[:, 0]], axis=1) * np.sign(area[rim // 3, None])
    pushes = group_sum(vertex[np.concatenate([rim, following(rim)])], np.tile(outwards, (2, 1)), len(first))
    moved = uv + unit(pushes)[vertex].reshape(uv.shape) * ((1 - width) / 2 * thin)[chart, None, None]
    folds = np.bincount(chart, signed_areas(moved) * area <= 0) > 0
    return Charts(np.where(folds[chart, None, None], uv, moved), chart)
