"""The objects that stand for volumes and point clouds, and the meshes that those name."""

from collections.abc import Iterator
from dataclasses import replace

import bpy
import numpy as np

from ..errors import InputError
from ..geometry.level import Level
from ..geometry.mesh import transform_points
from ..probes.grid import Grid
from ..probes.kinds import KINDS
from ..probes.sources import (
    LEAST_FITTED,
    Box,
    CloudSource,
    Sources,
    VolumeSource,
    cloud_region,
    probe_bytes,
    volume_grid,
)
from ..settings.names import as_spelled
from ..settings.probes import CloudEntry, VolumeEntry
from ..settings.schema import Settings
from ..util.arrays import Array
from .evaluation import evaluated_alone
from .meshes import read, read_triangles
from .properties import meters_per_unit, probe_role, saved_entry
from .snapshot import Snapshot

AUTOMATIC = "auto"  # as `walkable`, and as the name of the volume that places itself
_TEXELS_PER_PROBE = 100  # of the preset's budget, for the automatic volume; fewer gives a finer grid and a longer bake


def half_side(obj: bpy.types.Object) -> float:
    """An Empty is drawn at its display size; Blender's light-probe volume spans −1 to 1."""
    return obj.empty_display_size if obj.type == "EMPTY" else 1.0


def box_of(obj: bpy.types.Object, matrix: Array | None = None) -> Box:
    matrix = np.array(obj.matrix_world if matrix is None else matrix, float)
    matrix[:3, :3] *= half_side(obj)
    return Box.of_matrix(np.nan_to_num(matrix))


def entry_of(obj: bpy.types.Object) -> VolumeEntry | CloudEntry:
    """What an object's saved settings amount to."""
    return saved_entry(obj, VolumeEntry) if probe_role(obj) == "volume" else saved_entry(obj, CloudEntry)


def grid_of(obj: bpy.types.Object, scene: bpy.types.Scene) -> Grid | None:
    """A volume's grid, or the region that a cloud is scattered in. Raises `InputError` if it cannot be baked."""
    if obj.type == "MESH":
        return None
    entry, box, unit = entry_of(obj), box_of(obj), meters_per_unit(scene)
    return volume_grid(entry, box, unit) if isinstance(entry, VolumeEntry) else cloud_region(entry, box, unit)


def cost_of(obj: bpy.types.Object, scene: bpy.types.Scene) -> tuple[int, int]:
    """How many probes an object asks for at most, and their bytes."""
    count = len(grid_of(obj, scene) or obj.data.vertices)
    return count, count * probe_bytes(entry_of(obj))


def scene_box(level: Level) -> Box | None:
    shown = [instance.mode != "hidden" for instance in level.instances]
    if not any(shown):
        return None
    return Box.around(
        level.bounds[shown].min(axis=(0, 1)), level.bounds[shown].max(axis=(0, 1)), LEAST_FITTED / level.meters_per_unit
    )


def read_sources(
    scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer, snapshot: Snapshot, settings: Settings
) -> Sources:
    """Everything that asks for probes: objects, whether hidden or not, instances of such, and the config."""
    level, unit = snapshot.level, snapshot.level.meters_per_unit
    placed = [(obj.name, obj, None) for obj in view_layer.objects if probe_role(obj)] + snapshot.instanced_probes
    placed.sort(key=lambda row: row[0])
    entries = [replace(entry_of(obj), name=name) for name, obj, _ in placed]
    wanted = {(e.walkable, e.name, "navigation mesh") for e in (*entries, *settings.volumes, *settings.probes)}
    wanted |= {(entry.mesh, entry.name, "mesh") for entry in settings.probes}
    named = {name: _mesh_object(name, user, what) for name, user, what in sorted(wanted) if name not in ("", AUTOMATIC)}

    sources = Sources()
    with evaluated_alone(scene, {*named.values(), *(obj for _, obj, _ in placed)}) as depsgraph:
        for entry, (_, obj, matrix) in zip(entries, placed, strict=True):
            shown = obj.evaluated_get(depsgraph)
            box, edits = box_of(shown, matrix), obj.gi_baker.probes.edits
            if isinstance(entry, VolumeEntry):
                sources.volumes.append(VolumeSource(entry, volume_grid(entry, box, unit), edits, obj.name))
            elif obj.type == "MESH":
                sources.clouds.append(CloudSource(entry, _vertices(shown, matrix), None, obj.name))
            else:
                sources.clouds.append(CloudSource(entry, np.empty((0, 3)), cloud_region(entry, box, unit), obj.name))
        for entry in settings.volumes:
            sources.volumes.append(VolumeSource(entry, volume_grid(entry, Box.of_entry(entry, scene_box(level)), unit)))
        for entry in settings.probes:
            positions = np.reshape(entry.positions, (-1, 3))
            if entry.mesh in named:
                positions = np.concatenate([positions, _vertices(named[entry.mesh].evaluated_get(depsgraph))])
            region = cloud_region(entry, Box.of_entry(entry, scene_box(level)), unit) if entry.size else None
            sources.clouds.append(CloudSource(entry, positions, region))
        for name in {name for name, _, what in wanted if what != "mesh"} & set(named):
            shown = named[name].evaluated_get(depsgraph)
            corners = read_triangles(shown.data)[2]
            if not len(corners):
                raise InputError(f"The navigation mesh {name!r} has no faces")
            sources.navigation[name] = transform_points(corners.astype(float), np.array(shown.matrix_world))
    lit = sources.clouds or any(KINDS[source.entry.kind].holds_light for source in sources.volumes)
    if not lit and settings.placement.auto_volume:
        sources.volumes.extend(_automatic_volume(level, settings))
    sources.check()
    return sources


def _automatic_volume(level: Level, settings: Settings) -> Iterator[VolumeSource]:
    box = scene_box(level)
    if box and any(i.baked for i in level.instances) and any(i.mode == "probe" for i in level.instances):
        side = 1 / level.meters_per_unit
        while np.maximum(np.round(box.size / side), 1).prod() > settings.preset.budget / _TEXELS_PER_PROBE:
            side *= 1.1
        yield VolumeSource(VolumeEntry(AUTOMATIC), box.grid(AUTOMATIC, None, (side,) * 3))


def _mesh_object(name: str, user: str, what: str) -> bpy.types.Object:
    obj = bpy.data.objects.get(as_spelled(name, bpy.data.objects.keys()))
    if obj is None or obj.type != "MESH":
        raise InputError(f"The {what} {name!r}, which {user!r} names, is {'not a mesh' if obj else 'not in the file'}")
    return obj


def _vertices(obj: bpy.types.Object, matrix: Array | None = None) -> Array:
    points = read(obj.data.vertices, "co", np.float32, 3).astype(float)
    points = transform_points(points, np.array(obj.matrix_world if matrix is None else matrix))
    return points[np.isfinite(points).all(axis=1)]
