"""Cut charts that are too long for an atlas."""

import numpy as np

from ..geometry.mesh import Mesh
from ..geometry.topology import edge_numbers, weld
from ..util.arrays import Array, renumber
from .charts import Charts


def cut(mesh: Mesh, charts: Charts, limit: Array) -> tuple[Mesh, Charts]:
    """Halve charts until each is within its (charts,) limit on both axes, in the units of its UVs.

    Long triangles are split along the cut, and so are their neighbours in other charts, which
    keeps the mesh watertight. Short ones go whole to one side.
    """
    while True:
        low, high = charts.bounds()
        over = (high - low).max(axis=1) > limit
        if not over.any():
            return mesh, charts
        axis = (high - low).argmax(axis=1)
        middle = ((low + high) / 2)[np.arange(len(axis)), axis]
        while True:
            chart = charts.chart
            side = charts.uv[np.arange(len(chart)), :, axis[chart]] - middle[chart, None]
            ahead = np.roll(side, -1, axis=1)
            span = np.abs(side - ahead)
            crossing = (side * ahead < 0) & (np.minimum(np.abs(side), np.abs(ahead)) > 1e-3 * span)
            crossing &= (over[chart] & (np.ptp(side, axis=1) > limit[chart] / 8))[:, None]
            if not crossing.any():
                break
            mesh, charts = _split(mesh, charts, np.where(crossing, np.abs(side) / (span + ~crossing), np.nan))
        halves = 2 * chart + (over[chart] & (side.mean(axis=1) > 0))
        limit = limit[np.unique(halves) // 2]
        charts = Charts(charts.uv, renumber(halves))


def _split(mesh: Mesh, charts: Charts, wanted: Array) -> tuple[Mesh, Charts]:
    """Split edges at (t, 3) fractions of their length, NaN for none, in every triangle that has them."""
    vertices = weld(mesh.positions)
    edge = edge_numbers(vertices).reshape(-1, 3)
    backwards = vertices > np.roll(vertices, -1, axis=1)
    agreed = np.full(edge.max() + 1, np.nan)
    marked = np.isfinite(wanted)
    agreed[edge[marked]] = np.where(backwards, 1 - wanted, wanted)[marked]
    at = np.where(backwards, 1 - agreed[edge], agreed[edge])

    source, weights = np.arange(len(mesh)), np.tile(np.eye(3), (len(mesh), 1, 1))
    for start in range(3):
        end, third = (start + 1) % 3, (start + 2) % 3
        rows = np.flatnonzero(np.isfinite(at[:, start]))
        fraction = at[rows, start, None]
        point = weights[rows, start] * (1 - fraction) + weights[rows, end] * fraction
        new_weights, new_at = weights[rows], at[rows]
        new_weights[:, start], weights[rows, end] = point, point
        new_at[:, [start, third]] = at[rows, start] = at[rows, end] = np.nan
        source = np.concatenate([source, source[rows]])
        weights, at = np.concatenate([weights, new_weights]), np.concatenate([at, new_at])
    return mesh.refined(source, weights), Charts(weights @ charts.uv[source], charts.chart[source])
