"""Capsules on armatures. In a file each is an Empty on a bone: its Y is the axis, and its X and Z the radius."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from ..errors import InputError
from ..geometry.mesh import transform_points
from ..probes.occluders.capsules import fit_capsules
from ..settings.loading import ruled
from ..settings.schema import Settings
from ..store.records import CapsuleRecord
from ..util.arrays import Array, length, perpendicular, unit
from .evaluation import evaluated_alone
from .materials import export_gltf
from .meshes import read_triangles
from .snapshot import Snapshot


@dataclass(frozen=True)
class Character:
    armature: bpy.types.Object
    meshes: list[bpy.types.Object]
    capsule_records: list[CapsuleRecord]


def capsule_objects(armature: bpy.types.Object) -> list[bpy.types.Object]:
    return [obj for obj in armature.children if is_capsule(obj)]


def is_capsule(obj: bpy.types.Object) -> bool:
    return obj.type == "EMPTY" and obj.gi_baker.probes.role == "capsule"


def armature_of(obj: bpy.types.Object) -> bpy.types.Object:
    """The armature that an object is, or that moves it; None if there is none."""
    if obj is None or obj.type == "ARMATURE":
        return obj
    return obj.find_armature() or armature_of(obj.parent)


def shape_of(obj: bpy.types.Object, matrix: Array) -> Array:
    """(7,) world centres and radius of a capsule's Empty at a (4, 4) world matrix."""
    x, y, z = length(matrix[:3, :3].T) * obj.empty_display_size
    reach = unit(matrix[:3, 1]) * max(y - (x + z) / 2, 0)
    return np.concatenate([matrix[:3, 3] - reach, matrix[:3, 3] + reach, [(x + z) / 2]])


def read_characters(snapshot: Snapshot, settings: Settings) -> list[Character]:
    """The shown armatures that have capsules, or for which a rule asks for some."""
    level, skinned = snapshot.level, defaultdict(list)
    for instance in level.instances:
        if instance.owner == instance.source and (armature := armature_of(snapshot.objects[instance.owner])):
            skinned[armature].append(instance)
    characters = []
    # What the viewport hides has no pose but the one that it was last seen in.
    with evaluated_alone(bpy.context.scene, {o for rig in skinned for o in (rig, *capsule_objects(rig))}) as depsgraph:
        for armature, instances in skinned.items():
            meshes, posed = [snapshot.objects[i.owner] for i in instances], armature.evaluated_get(depsgraph)
            asked = {ruled(settings.objects, obj.name).get("capsules") for obj in (armature, *meshes)}
            capsules = (obj.evaluated_get(depsgraph) for obj in capsule_objects(armature))
            shapes = [(obj.parent_bone, shape_of(obj, np.array(obj.matrix_world))) for obj in capsules]
            if True in asked and not shapes:
                corners = [transform_points(level.meshes[i.mesh].positions, i.matrix) for i in instances]
                shapes = _fitted(posed, meshes, np.concatenate(corners))
            if shapes and False not in asked:
                characters.append(Character(armature, meshes, [_record(posed, *shape) for shape in shapes]))
    return characters


def export_character(character: Character, path: Path) -> None:
    """With its skin and its present action, which scene.glb lacks."""
    export_gltf(
        [character.armature, *character.meshes], path, export_apply=True, export_animation_mode="ACTIVE_ACTIONS"
    )


def fit(context: bpy.types.Context, armature: bpy.types.Object) -> list[bpy.types.Object]:
    """Replace an armature's capsules in the artist's scene."""
    depsgraph = context.evaluated_depsgraph_get()
    meshes = [o for o in context.view_layer.objects if o.type == "MESH" and armature_of(o) == armature]
    shown = [obj.evaluated_get(depsgraph) for obj in meshes if not obj.hide_render]
    corners = [transform_points(read_triangles(obj.data)[2], np.array(obj.matrix_world)) for obj in shown]
    shapes = _fitted(armature, meshes, np.concatenate([np.empty((0, 3, 3)), *corners]))
    bpy.data.batch_remove(capsule_objects(armature))
    home = next((c for c in armature.users_collection if not (c.library or c.override_library)), None)
    added = []
    for bone, shape in shapes:
        obj = bpy.data.objects.new(f"Capsule {bone}", None)
        obj.empty_display_type, obj.gi_baker.probes.role = "SPHERE", "capsule"
        obj.parent, obj.parent_type, obj.parent_bone = armature, "BONE", bone
        axis = unit(bone_matrix(armature, bone)[:3, 1])
        axes = np.column_stack([perpendicular(axis), axis, np.cross(perpendicular(axis), axis)])
        matrix, half = np.eye(4), length(shape[3:6] - shape[:3]) / 2
        matrix[:3, :3], matrix[:3, 3] = axes * (shape[6] + np.array([0, half, 0])), (shape[:3] + shape[3:6]) / 2
        (home or context.scene.collection).objects.link(obj)
        obj.matrix_world = Matrix(matrix.tolist())
        added.append(obj)
    context.view_layer.update()
    return added


def _fitted(armature: bpy.types.Object, meshes: Iterable[bpy.types.Object], corners: Array) -> list[tuple[str, Array]]:
    used = {name for obj in meshes for name in (obj.parent_bone, *obj.vertex_groups.keys())}
    deforming = [bone for bone in armature.pose.bones if bone.bone.use_deform]
    bones = [bone for bone in armature.pose.bones if bone.name in used] or deforming
    if not (bones and len(corners)):
        raise InputError(f"The armature {armature.name!r} moves no mesh that renders, so it gets no capsules")
    ends = transform_points(np.array([(bone.head, bone.tail) for bone in bones]), np.array(armature.matrix_world))
    return [(bones[number].name, shape) for number, shape in fit_capsules(corners, ends).items()]


def bone_matrix(armature: bpy.types.Object, bone: str) -> Array:
    posed = armature.pose.bones.get(bone)
    return np.array(armature.matrix_world @ posed.matrix if posed else armature.matrix_world)


def _record(armature: bpy.types.Object, bone: str, shape: Array) -> CapsuleRecord:
    matrix = bone_matrix(armature, bone)
    start, end = transform_points(shape[:6].reshape(2, 3), np.linalg.pinv(matrix)).tolist()
    radius = shape[6] / max(length(matrix[:3, :3].T).mean(), 1e-20)
    return CapsuleRecord(
        bone=bone, start=tuple(start), end=tuple(end), radius=float(radius), world=tuple(shape.tolist())
    )
