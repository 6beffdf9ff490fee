"""Conservative rasterising of (t, 3, 2) triangles in texel coordinates.

A triangle covers every texel that it overlaps, not only those whose centre it holds: the overestimate of Hasselgren,
Akenine-Möller and Ohlsson, "Conservative Rasterization", GPU Gems 2, 2005. Here it is found row by row.
"""

from dataclasses import dataclass

import numpy as np

from ..geometry.triangles import closest_weights, edges, interpolate, signed_areas
from ..util.arrays import Array, group_argmin, length, members, ranks
from ..util.threads import in_threads

_EPSILON = 1e-3  # texels; a triangle that only grazes a box does not meet it
_INSET = 0.05  # texels that samples keep from an edge; more is safer beside walls, and shifts the light further


@dataclass(frozen=True)
class Coverage:
    """The texels that triangles touch, each with the surface point that stands for it."""

    xy: Array  # (n, 2)
    triangle: Array  # (n,)
    weights: Array  # (n, 3) barycentric


def spans(uv: Array, before: float, after: float) -> tuple[Array, Array, Array, Array]:
    """Runs (triangle, row, first, stop) of the texels whose box meets a triangle.

    The box reaches `before` to the left of and above a texel's centre, and `after` the other way.
    """
    before, after = before - _EPSILON, after - _EPSILON
    top = np.ceil(uv[..., 1].min(axis=1) - after - 0.5).astype(np.int64)
    count = np.maximum(np.floor(uv[..., 1].max(axis=1) + before - 0.5).astype(np.int64) - top + 1, 0)
    triangle = np.repeat(np.arange(len(uv)), count)
    row = top[triangle] + ranks(count)
    slab = row + 0.5 - before, row + 0.5 + after
    left, right = np.full(len(row), np.inf), np.full(len(row), -np.inf)
    for corner in range(3):
        (x0, y0), (x1, y1) = uv[triangle, corner].T, uv[triangle, (corner + 1) % 3].T
        meets = (np.maximum(y0, y1) >= slab[0]) & (np.minimum(y0, y1) <= slab[1])
        for y in slab:
            x = x0 + (x1 - x0) * np.clip((y - y0) / np.where(y1 == y0, 1e-30, y1 - y0), 0, 1)
            left, right = np.where(meets, np.minimum(left, x), left), np.where(meets, np.maximum(right, x), right)
    keep = left <= right
    first, stop = np.ceil(left[keep] - after - 0.5), np.floor(right[keep] + before - 0.5) + 1
    return triangle[keep], row[keep], first.astype(np.int64), stop.astype(np.int64)


def touched(uv: Array, reach: float) -> tuple[Array, Array]:
    """Pairs of a triangle (n,) and a texel (n, 2) whose centre is within `reach` of it on both axes."""
    triangle, row, first, stop = spans(uv, reach, reach)
    count = np.maximum(stop - first, 0)
    xy = np.stack([np.repeat(first, count) + ranks(count), np.repeat(row, count)], axis=1)
    return np.repeat(triangle, count), xy


def rasterise(uv: Array, size: tuple[int, int]) -> Coverage:
    """Every texel of a (width, height) image that a triangle touches, in row order.

    A texel is sampled at the surface point nearest its centre, kept just inside the triangle so
    that it never lies in the plane of an adjoining wall.
    """
    triangle, xy = touched(uv, 0.5 + 2 * _EPSILON)
    inside = ((xy >= 0) & (xy < size)).all(axis=1)
    triangle, xy = triangle[inside], xy[inside]
    key = xy[:, 1] * size[0] + xy[:, 0]
    inset, to_outer = _inset(uv)

    def nearest(rows: Array) -> tuple[Array, Array]:
        corners, centres = inset[triangle[rows]], xy[rows] + 0.5
        found = closest_weights(corners, centres)
        best = group_argmin(key[rows], length(interpolate(corners, found) - centres))
        return rows[best], interpolate(to_outer[triangle[rows[best]]], found[best]).astype(np.float32)

    nothing = np.empty(0, int), np.empty((0, 3), np.float32)
    chosen, weights = zip(nothing, *in_threads(nearest, members(key // 2**16)), strict=True)
    rows = np.concatenate(chosen)
    return Coverage(xy[rows].astype(np.int32), triangle[rows], np.concatenate(weights))


def _inset(uv: Array) -> tuple[Array, Array]:
    """Triangles shrunk about their incentres, and their corners' (t, 3, 3) weights in the originals."""
    opposite = np.roll(length(edges(uv)), -1, axis=1) + 1e-12
    perimeter = opposite.sum(axis=1)
    radius = np.maximum(2 * np.abs(signed_areas(uv)) / perimeter, 1e-12)
    # A sliver's tip must not retreat by more than half a texel.
    shrink = np.minimum(np.minimum(_INSET / radius, 0.5 / opposite.max(axis=1)), 0.5)[:, None, None]
    weights = (1 - shrink) * np.eye(3) + shrink * (opposite / perimeter[:, None])[:, None]
    return weights @ uv, weights
