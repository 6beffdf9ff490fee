"""A bake's props and capsules where their objects are now, as the table that occluders.glsl reads."""

from collections.abc import Iterator

import bpy
import gpu
import numpy as np

from ..geometry.mesh import transform_points
from ..scene import characters
from ..scene.fingerprint import pose
from ..store.occluders import DynamicOccluders
from ..store.records import Manifest
from ..util.arrays import Array, length
from . import upload

_MOST = 64  # of each; every pixel visits them all


def occluder_table(
    occluders: DynamicOccluders, manifest: Manifest, shown: dict[str, bpy.types.Object], names: dict[str, str]
) -> gpu.types.GPUTexture | None:
    """None if there are none. `names` maps an object's name in the bake to that among the `shown` objects."""
    boxes, shapes = [], list(_capsules(manifest, shown))[:_MOST]
    for number, matrix in list(_props(manifest, shown, names))[:_MOST]:
        grid = occluders.props[number].placed(matrix)
        boxes += [np.column_stack([grid.axes.T, grid.center]), (*grid.size, number)]
    if not (boxes or shapes):
        return None
    ends = [np.array([(*shape[:3], shape[6]), (*shape[3:6], 0)]) for shape in shapes]
    head = len(boxes) // 2, len(shapes), 1 + 2 * len(boxes) + 2 * len(shapes), 0
    return upload.table(
        np.vstack([np.array(head), *map(np.array, boxes), *ends, *(prop.values for prop in occluders.props)])
    )


def _props(
    manifest: Manifest, shown: dict[str, bpy.types.Object], names: dict[str, str]
) -> Iterator[tuple[int, Array]]:
    meshes, before = {}, manifest.fingerprint["objects"]
    for number, prop in enumerate(manifest.props):
        for entry in prop.instances:
            obj = shown.get(names.get(entry.object, entry.object))
            if obj and obj.data and entry.name == entry.object:
                meshes[obj.data] = number
            elif obj and entry.object in before:
                move = np.array(pose(obj)) @ np.linalg.pinv(np.reshape(before[entry.object]["matrix"], (4, 4)))
                yield number, move @ np.reshape(entry.matrix, (4, 4))
    # By mesh, so that a copy made since the bake has it too.
    yield from (
        (meshes[obj.data], np.array(obj.matrix_world)) for obj in shown.values() if meshes and obj.data in meshes
    )


def _capsules(manifest: Manifest, shown: dict[str, bpy.types.Object]) -> Iterator[Array]:
    """A character's Empties count as they are now, so editing them needs no bake."""
    if not bpy.data.armatures:
        return
    armatures = {characters.armature_of(obj) for obj in shown.values() if obj.type == "MESH"} - {None}
    fitted = {entry.name: entry.capsules for entry in manifest.figures}
    for armature in sorted(armatures, key=lambda obj: obj.name):
        own = characters.capsule_objects(armature)
        yield from (characters.shape_of(obj, np.array(obj.matrix_world)) for obj in own)
        for capsule in () if own else fitted.get(armature.name, ()):
            matrix = characters.bone_matrix(armature, capsule.bone)
            ends = transform_points(np.array([capsule.start, capsule.end]), matrix)
            yield np.append(ends, capsule.radius * length(matrix[:3, :3].T).mean())
