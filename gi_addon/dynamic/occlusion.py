"""Directional AO off the level's surfaces. Four numbers, as in the `ao_directional` layer: AO(n) = w + xyz·n.

runtime/shaders/occlusion.glsl has the same functions.
"""

from dataclasses import dataclass

import numpy as np

from ..encodings.probes.directions import spiral
from ..geometry.mesh import transform_points
from ..geometry.rays import Rays
from ..probes.grid import Grid
from ..util.arrays import Array, dot, length, slices, unit
from .scenery import AlbedoScene, open_sums

OPEN = np.array([0, 0, 0, 1.0])
PROP_SIDE = 16
_WAYS = np.concatenate([spiral(96), -spiral(96)])  # in opposite pairs, so that open air is exactly open


def measure(scenery: AlbedoScene, points: Array, distance: float) -> Array:
    """(n, 4) at world points, counting surfaces within a distance in Blender units."""
    weights = np.column_stack([2 * _WAYS, np.ones(len(_WAYS))]) / len(_WAYS)
    return open_sums(scenery.open_ways(points, _WAYS, distance), weights)


def combine(a: Array, b: Array) -> Array:
    """The product of two (n, 4) visibilities. It takes them as independent, so an overlap is a little dark."""
    mean = a[:, 3] * b[:, 3] + 0.75 * dot(a[:, :3], b[:, :3])
    return np.column_stack([a[:, 3:] * b[:, :3] + b[:, 3:] * a[:, :3], mean])


@dataclass(frozen=True, eq=False)
class Prop:
    """A rigid mesh's occlusion of its surroundings, in its own space."""

    center: Array  # (3,)
    size: Array  # (3,)
    values: Array  # (PROP_SIDE³, 4), x fastest

    @staticmethod
    def around(corners: Array, colors: Array, scale: Array) -> "Prop":
        """From (t, 3, 3) triangles with (t, 4) colours, at a (3,) scale. It reaches as far as the prop is long."""
        from scipy.ndimage import distance_transform_edt

        corners = corners * scale
        low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
        reach = float((high - low).max())
        grid = Grid((low + high) / 2, np.eye(3), high - low + 2 * reach, (PROP_SIDE,) * 3)
        scenery, points = AlbedoScene(Rays(corners), np.vstack([colors, np.zeros(4)]), np.zeros(3)), grid.positions()
        values = measure(scenery, points, reach)
        # Black from within the prop would be filtered out onto the floor as blotches.
        buried = (measure(scenery, points, 1e30)[:, 3] < 0.02).reshape(grid.resolution)
        if buried.any() and not buried.all():
            values = values[grid.number(distance_transform_edt(buried, None, False, True).reshape(3, -1).T[:, ::-1])]
        return Prop(grid.center / scale, grid.size / scale, values)

    def placed(self, matrix: Array) -> Grid:
        """Its box under an instance's (4, 4) matrix. The axes are mirrored if that is."""
        scale = np.maximum(length(matrix[:3, :3].T), 1e-20)
        return Grid(transform_points(self.center, matrix), matrix[:3, :3] / scale, self.size * scale, (PROP_SIDE,) * 3)

    def at(self, matrix: Array, points: Array) -> Array:
        """(n, 4) at world points. It fades out over the box's outermost half cell."""
        grid = self.placed(matrix)
        margin = (grid.size / 2 - np.abs((points - grid.center) @ grid.axes)) / grid.cell
        probes, weights = grid.corners(points)
        local = np.einsum("nk,nkc->nc", weights, self.values[probes])
        found = np.column_stack([local[:, :3] @ grid.axes.T, local[:, 3]])
        return OPEN + (found - OPEN) * np.clip(2 * margin.min(axis=1, keepdims=True), 0, 1)


def capsule(start: Array, end: Array, radius: float, points: Array) -> Array:
    """(n, 4) at points, of a capsule between two (3,) centres.

    Its vector form factor is that of a thin rod, integrated in closed form, plus a half sphere at each end.
    """
    axis = unit(end - start + (0, 0, 1e-9))
    along = (start - points) @ axis
    across = start - points - along[:, None] * axis
    height, vector = np.maximum(length(across), 1e-3 * radius), np.zeros(points.shape)
    for sign, reach in ((-1, along), (1, along + length(end - start))):
        distance = np.hypot(height, reach)
        sine, cosine = reach / distance, height / distance
        rod = (np.arctan2(reach, height) + sine * cosine)[:, None] * across / height[:, None] + sine[
            :, None
        ] ** 2 * axis
        vector += (sign * radius / (np.pi * height))[:, None] * rod
        cap = (radius / distance) ** 2 * (1 - sign * sine) / 2
        vector += (cap / distance)[:, None] * (across + reach[:, None] * axis)
    size = np.minimum(length(vector), 1)
    return np.column_stack([-unit(vector) * size[:, None] / 2, (1 + np.sqrt(1 - size)) / 2])


def capsules(shapes: Array, points: Array) -> Array:
    """(n, 4) at points, of all (k, 7) capsules: two centres and a radius each."""
    total = np.tile(OPEN, (len(points), 1))
    for rows in slices(len(points), 2**16):
        for shape in shapes:
            total[rows] = combine(total[rows], capsule(shape[:3], shape[3:6], shape[6], points[rows]))
    return total
