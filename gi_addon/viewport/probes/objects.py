"""The scene's volume and cloud objects, as plain values that undo and deletion cannot harm."""

import zlib
from dataclasses import dataclass, field

import bpy
import numpy as np

from ...errors import InputError
from ...probes import edits
from ...probes.grid import Grid
from ...scene.properties import probe_role
from ...scene.volumes import grid_of
from ...util.arrays import Array


@dataclass(frozen=True)
class ProbeObject:
    uid: int
    name: str
    role: str
    edits: str
    linked: bool
    visible: bool
    selected: bool = field(compare=False)
    place: tuple[float, ...]  # stands for `grid` in comparisons
    grid: Grid | None = field(compare=False)  # None for a mesh, or a box that cannot be baked

    def flags(self, grid: Grid) -> Array:
        try:
            return edits.load(self.edits, grid.resolution)
        except (InputError, ValueError, zlib.error):
            return np.zeros(len(grid), np.uint8)  # the next edit replaces the unreadable text


def read_probe_objects(scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> list[ProbeObject]:
    return [_probe_object(obj, scene, view_layer) for obj in view_layer.objects if obj and probe_role(obj)]


def same_grid(a: Grid | None, b: Grid | None) -> bool:
    if a is None or b is None or a.resolution != b.resolution:
        return False
    return np.allclose(a.matrix, b.matrix, rtol=1e-6, atol=1e-3 * a.cell.min())


def _probe_object(obj: bpy.types.Object, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> ProbeObject:
    try:
        grid = grid_of(obj, scene)
    except InputError:
        grid = None
    return ProbeObject(
        obj.session_uid,
        obj.name,
        probe_role(obj),
        obj.gi_baker.probes.edits,
        not obj.is_editable,
        obj.visible_get(view_layer=view_layer),
        obj.select_get(view_layer=view_layer),
        (*grid.resolution, *grid.matrix.ravel().tolist()) if grid else (),
        grid,
    )
