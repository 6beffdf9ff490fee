"""What there is to draw: baked geometry that follows its objects, and the meshes of all other objects as they are."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..atlas.density import automatic_density
from ..geometry.triangles import area_vectors
from ..scene.meshes import read_mesh
from ..scene.properties import saved_settings
from ..scene.roles import Roles
from ..settings.loading import resolve
from ..util.arrays import Array, members
from . import upload
from .baked import BakedLevel, Piece, piece
from .changes import Changes
from .materials import Materials

_SURFACES = ("MESH", "CURVE", "SURFACE", "FONT", "META")


@dataclass(frozen=True)
class Group:
    """Instances of one mesh, whose rows lie together in the table."""

    pieces: list[Piece]
    sheet: int | None  # None without a lightmap
    first: int
    count: int


@dataclass(frozen=True)
class Shape:
    """An evaluated mesh."""

    pieces: list[Piece]
    areas: Array  # (t, 3) area vectors
    users: set[int]  # the objects whose edits spoil it


class Cast:
    """The groups that one viewport shows, and the texture of their instances."""

    def __init__(self) -> None:
        self.groups: list[Group] = []
        self.table: Any = None
        self.occluders: Any = None
        self.density = 0.0  # texels per metre, in the view that shows it
        self._rows: list[Array] = []
        self._count = 0

    def add(self, pieces: list[Piece], sheet: int | None, matrices: Any, rectangles: Any) -> None:
        rows = np.array(matrices, float)
        rows[:, 3] = rectangles
        self.groups.append(Group(pieces, sheet, self._count, len(rows)))
        self._rows.append(rows.reshape(-1, 4))
        self._count += len(rows)

    def finish(self) -> "Cast":
        self.table = upload.table(np.concatenate([np.zeros((0, 4)), *self._rows]))
        return self


def add_baked(
    cast: Cast, bake: BakedLevel, changes: Changes, now: Any, shown: dict[str, Any], charts: bool
) -> set[str]:
    """Add the lit instances of the `shown` objects. Returns the objects that need no other drawing."""
    before = bake.manifest.get("fingerprint", {}).get("objects", {})
    moves: dict[str, Array | None] = {}
    for name in {entry["object"] for entry in bake.entries if entry["sheet"] is not None} - changes.reshaped:
        current = changes.names.get(name, "") if before else name
        if current in shown and shown[current].mode != "EDIT":
            poses = [before[name]["matrix"], now["objects"][current]["matrix"]] if before else [(), ()]
            old, new = poses
            moves[name] = None if old == new else np.reshape(new, (4, 4)) @ np.linalg.pinv(np.reshape(old, (4, 4)))
    entries = [entry for entry in bake.entries if entry["object"] in moves]
    finest: dict[str, int] = {}
    for entry in entries:
        if "lod" in entry:
            finest[entry["lod_group"]] = min(entry["lod"], finest.get(entry["lod_group"], entry["lod"]))
    groups = defaultdict(list)
    for entry in entries:
        if "lod" not in entry or entry["lod"] == finest[entry["lod_group"]]:
            groups[entry["mesh"], entry["sheet"]].append(entry)
    for (mesh, sheet), copies in groups.items():
        matrices = [e["matrix"] if (move := moves[e["object"]]) is None else move @ e["matrix"] for e in copies]
        pieces = bake.pieces(mesh, charts and "atlas" in copies[0])
        cast.add(pieces, sheet, matrices, [entry.get("scale_offset", (0, 0, 0, 0)) for entry in copies])
    return {changes.names.get(name, name) for name in moves}


class Meshes:
    """Evaluated meshes on the GPU, each kept until one of its objects is edited or deforms."""

    def __init__(self, materials: Materials) -> None:
        self.materials = materials
        self._shapes: dict[Any, Shape] = {}

    def forget(self, objects: set[int]) -> None:
        self._shapes = {key: shape for key, shape in self._shapes.items() if shape.users.isdisjoint(objects)}

    def add(self, cast: Cast, depsgraph: bpy.types.Depsgraph, objects: list[Any], with_density: bool) -> None:
        placed = self._place(depsgraph, objects)
        densities = _densities(cast, depsgraph.scene.original, placed) if with_density else np.zeros(len(placed))
        for rows in members(np.array([id(shape) for shape, *_ in placed], np.uint64)):
            rectangles = np.outer(densities[rows], (1, 0, 0, 0))
            cast.add(placed[rows[0]][0].pieces, None, [placed[row][1] for row in rows], rectangles)

    def _place(self, depsgraph: bpy.types.Depsgraph, objects: list[Any]) -> list[tuple[Shape, Array, Any, Any]]:
        """Each instance's shape, matrix, owner and source."""
        placed = []
        for obj in objects:
            evaluated = obj.evaluated_get(depsgraph)
            solid = obj.type in _SURFACES and obj.display_type not in ("WIRE", "BOUNDS")
            if solid and (obj.show_instancer_for_viewport or not obj.is_instancer):
                placed.append((self._shape(evaluated, obj, obj), np.array(evaluated.matrix_world), obj, obj))
        # Walking every instance in the scene is slow, and most objects have none.
        if owners := {obj for obj in objects if obj.is_instancer or _scatters(obj)}:
            for entry in depsgraph.object_instances:
                if entry.is_instance and entry.object.type == "MESH" and (owner := entry.parent.original) in owners:
                    source = entry.object.original
                    placed.append(
                        (self._shape(entry.object, owner, source), np.array(entry.matrix_world), owner, source)
                    )
        return [row for row in placed if row[0].pieces]

    def _shape(self, obj: bpy.types.Object, owner: Any, source: Any) -> Shape:
        worn = [slot.material and slot.material.original for slot in obj.material_slots] or [None]
        key = obj.data.as_pointer() if obj.type == "MESH" else obj.as_pointer(), *(m and m.name_full for m in worn)
        if key not in self._shapes:
            self._shapes[key] = self._read(obj, worn)
        self._shapes[key].users.update((owner.session_uid, source.session_uid))
        return self._shapes[key]

    def _read(self, obj: bpy.types.Object, worn: list[Any]) -> Shape:
        try:
            data = obj.to_mesh()
            if not data or not data.polygons:
                return Shape([], np.zeros((0, 3)), set())
            mesh = read_mesh(data, ("",) * len(worn), ())
        finally:
            obj.to_mesh_clear()
        pieces = []
        for rows in members(mesh.slot):
            given = {"position": mesh.positions[rows].reshape(-1, 3), "normal": mesh.normals[rows].reshape(-1, 3)}
            if mesh.render_uv:
                given["uv"] = np.tile(mesh.uvs[mesh.render_uv][rows].reshape(-1, 2) * [1, -1] + [0, 1], 2)
            material = worn[mesh.slot[rows[0]]]
            known = material and self.materials.named.get(material.name_full)
            plain = material.diffuse_color[:] if material else (0.8, 0.8, 0.8, 1)
            pieces.append(piece(given, None, known or self.materials.plain(plain)))
        return Shape(pieces, area_vectors(mesh.positions), set())


def _scatters(obj: bpy.types.Object) -> bool:
    return any(modifier.type in ("NODES", "PARTICLE_SYSTEM") for modifier in obj.modifiers)


def _densities(cast: Cast, scene: bpy.types.Scene, placed: list[tuple[Shape, Array, Any, Any]]) -> Array:
    """Each instance's texels per Blender unit under the present settings; 0 where it would get no lightmap."""
    settings, units = resolve([saved_settings(scene)]), scene.unit_settings
    roles, meters = Roles(scene, settings), 1.0 if units.system == "NONE" else units.scale_length
    scales, area, areas = np.zeros(len(placed)), 0.0, {}
    for number, (shape, matrix, owner, source) in enumerate(placed):
        pair = [roles[obj] for obj in dict.fromkeys((owner, source))]
        default = "probe" if any(role.animated for role in pair) else "lightmap"
        if (pair[0].mode or pair[-1].mode or default) == "lightmap" and not owner.hide_render:
            scales[number] = meters * np.prod([role.density for role in pair])
            stretch = np.linalg.norm(matrix[:3, :3], axis=0)
            if (key := (id(shape), *stretch.round(4))) not in areas:
                areas[key] = np.linalg.norm(shape.areas * np.roll(stretch, 1) * np.roll(stretch, 2), axis=1).sum()
            area += areas[key] * scales[number] ** 2
    cast.density = settings.lightmaps.texels_per_meter or automatic_density(settings.preset, max(area, 1e-12))
    return scales * cast.density
