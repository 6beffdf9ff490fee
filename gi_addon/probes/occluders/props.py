"""Rigid props, which carry a small volume of directional AO with them.

Malmer, Malmer, Assarsson and Holzschuch, "Fast Precomputed Ambient Occlusion for Proximity Shadows", 2007.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.level import Instance, Level
from ...geometry.mesh import transform_points
from ...geometry.rays import Rays
from ...progress import Progress
from ...util.arrays import Array, length
from ..albedo_scene import AlbedoScene
from ..directional_ao import OPEN, measure
from ..grid import Grid

PROP_SIDE = 16  # cells; more give sharper contact shadows, and the texture grows with the cube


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
        scene, points = AlbedoScene(Rays(corners), np.vstack([colors, np.zeros(4)]), np.zeros(3)), grid.positions()
        values = measure(scene, points, reach)
        # Black from within the prop would be filtered out onto the floor as blotches.
        buried = (measure(scene, points, 1e30)[:, 3] < 0.02).reshape(grid.resolution)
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


def prop_instances(level: Level) -> dict[int, list[Instance]]:
    """For each mesh that asks for an AO volume, the instances that share it."""
    copies = defaultdict(list)
    for instance in level.instances:
        if instance.ao_volume and not instance.lod_level:
            copies[instance.mesh].append(instance)
    return copies


def bake_props(
    level: Level, colors: Mapping[str, Sequence[float]], progress: Progress
) -> list[tuple[Prop, list[Instance]]]:
    """One for each of `prop_instances`. `colors` are albedo and opacity, by material."""
    props = []
    for number, instances in prop_instances(level).items():
        mesh, scale = level.meshes[number], length(instances[0].matrix[:3, :3].T)
        own = np.array([colors[name] for name in mesh.materials])[mesh.slot]
        with progress.step("Tracing occlusion", "occlusion"):
            props.append((Prop.around(mesh.positions, own, scale), instances))
    return props
