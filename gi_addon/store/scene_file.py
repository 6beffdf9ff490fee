"""scene.glb: the evaluated geometry, its materials and its lightmap UVs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..geometry.level import Instance, Level
from ..geometry.mesh import Mesh
from ..util.arrays import Array, members, unique_rows
from ..util.typed_json import JsonObject
from .glb import TO_GLTF, Glb
from .records import InstanceRecord, LightmappedInstance

LIGHT_INDEX = "_LIGHT_INDEX"  # a vertex's texel in the vertex lightmap, counted row by row

_TURN = TO_GLTF[:3, :3].T


@dataclass(frozen=True)
class Geometry:
    """Primitives that are already in the file, each with the mesh corner behind each of its vertices."""

    name: str
    primitives: list[JsonObject]
    corners: list[Array]


class SceneGlb:
    """Starts from Blender's export of the materials, and adds geometry straight from arrays.

    That keeps UVs, normals and tangents exactly those for which light was measured.
    """

    def __init__(self, level: Level, exported: Glb, names: list[str], tangents: Callable[[Mesh], Array | None]) -> None:
        source = exported.document
        keys = ("materials", "textures", "images", "samplers", "extensionsUsed", "extensionsRequired")
        head = {"asset": {"version": "2.0", "generator": "GI Baker"}, "scene": 0, "scenes": [{}]}
        self.glb = Glb(head | {key: source[key] for key in keys if key in source})
        self._level, self._tangents = level, tangents
        for image in source.get("images", ()):
            image["bufferView"] = self.glb.add_view(exported.view(image["bufferView"]))

        self._materials: dict[str, tuple[int, list[str]]] = {}
        for node in source.get("nodes", ()):
            name = names[node["extras"]["gi_material"]]
            number = source["meshes"][node["mesh"]]["primitives"][0]["material"]
            material = source["materials"][number]
            material["name"] = name
            material.pop("extras", None)
            self._materials[name] = number, self._renumber_uv_sets(name, material)

    def add_geometry(self, mesh: Mesh, lightmap_uv: Array | None = None) -> Geometry:
        """`lightmap_uv` is (t, 3, 2), from 0 to 1, with v down."""
        tangents = self._tangents(mesh)
        primitives, corners = [], []
        for rows in members(mesh.slot):
            name = mesh.materials[mesh.slot[rows[0]]]
            material, uv_maps = self._materials.get(name, (None, [""]))
            blank = np.zeros((len(rows), 3, 2), np.float32)
            uvs = [mesh.uvs.get(uv_map, mesh.uvs.get(mesh.render_uv)) for uv_map in uv_maps]
            sets = [blank if uv is None else uv[rows] * [1, -1] + [0, 1] for uv in uvs]
            if lightmap_uv is not None or len(sets) > 1:
                sets.insert(1, blank if lightmap_uv is None else lightmap_uv[rows])
            values = {"POSITION": mesh.positions[rows] @ _TURN, "NORMAL": mesh.normals[rows] @ _TURN}
            values |= {f"TEXCOORD_{number}": uv for number, uv in enumerate(sets)}
            if tangents is not None:
                values["TANGENT"] = np.concatenate([tangents[rows, :, :3] @ _TURN, tangents[rows, :, 3:]], axis=-1)
            color = self._level.surfaces[name].color
            if color is not None and (layer := mesh.colors.get(color or mesh.render_color)) is not None:
                values["COLOR_0"] = np.clip(layer[rows], 0, 1)

            flat = {key: value.reshape(3 * len(rows), -1) for key, value in values.items()}
            first, indices = unique_rows(np.concatenate(list(flat.values()), axis=1, dtype=np.float32))
            attributes = {key: self.glb.add_accessor(value[first], key == "POSITION") for key, value in flat.items()}
            primitive = {"attributes": attributes, "indices": self.glb.add_accessor(indices)}
            primitives.append(primitive if material is None else primitive | {"material": material})
            corners.append(3 * rows[first // 3] + first % 3)
        return Geometry(mesh.name, primitives, corners)

    def add_mesh(self, geometry: Geometry) -> int:
        return self.glb.add("meshes", {"name": geometry.name, "primitives": geometry.primitives})

    def add_vertex_lit_mesh(self, geometry: Geometry, light: Array, texel: Array) -> int:
        """A copy that shares the geometry, with each (3t,) corner's (3t, 3) light and texel of its own."""
        primitives = []
        for primitive, corners in zip(geometry.primitives, geometry.corners, strict=True):
            # COLOR_0 tints the material, so light goes in the next set, and sets may have no gaps.
            if "COLOR_0" not in primitive["attributes"]:
                primitive["attributes"]["COLOR_0"] = self.glb.add_accessor(np.ones((len(corners), 3)))
            own = {"COLOR_1": light[corners], LIGHT_INDEX: texel[corners, None]}
            attributes = primitive["attributes"] | {key: self.glb.add_accessor(value) for key, value in own.items()}
            primitives.append(primitive | {"attributes": attributes})
        return self.add_mesh(Geometry(geometry.name, primitives, geometry.corners))

    def add_instance(self, instance: Instance, mesh: int, matrix: Array) -> InstanceRecord:
        """A node for it. `matrix` is the (4, 4) world matrix of `mesh`, into which a shear may have been applied."""
        return InstanceRecord(
            name=instance.name,
            node=self.add_node(instance.name, mesh, matrix),
            object=instance.owner,
            source=instance.source,
            cast=instance.cast,
            shape=self._level.shape_of(instance),
            lod_group=instance.lod_group or None,
            lod=instance.lod_level if instance.lod_group else None,
        )

    def add_lightmapped(
        self, instance: Instance, mesh: int, matrix: Array, atlas: int, scale_offset: Array
    ) -> LightmappedInstance:
        """`scale_offset` is (2, 2): the size and then the corner of its rectangle, as shares of the atlas."""
        record = self.add_instance(instance, mesh, matrix)
        return LightmappedInstance(**vars(record), atlas=atlas, scale_offset=tuple(scale_offset.ravel().tolist()))

    def add_node(self, name: str, mesh: int, matrix: Array) -> int:
        node: JsonObject = {"name": name, "mesh": mesh}
        if not np.array_equal(matrix, np.eye(4)):
            node["matrix"] = (TO_GLTF @ matrix @ TO_GLTF.T).T.ravel().tolist()
        number = self.glb.add("nodes", node)
        self.glb.document["scenes"][0].setdefault("nodes", []).append(number)
        return number

    def _renumber_uv_sets(self, name: str, material: JsonObject) -> list[str]:
        """Move the material's textures to sets 0, 2, 3 …, and return the UV map behind each."""
        users = [mesh for mesh in self._level.meshes if name in mesh.materials]
        carried = ["", *self._level.surfaces[name].uv_maps]
        used: list[str] = []
        for texture in texture_references(material):
            uv_map = carried[texture.get("texCoord", 0)]
            if all(mesh.render_uv == uv_map or uv_map not in mesh.uvs for mesh in users):
                uv_map = ""
            if uv_map not in used:
                used.append(uv_map)
            texture["texCoord"] = used.index(uv_map) and used.index(uv_map) + 1
            texture.get("extensions", {}).get("KHR_texture_transform", {}).pop("texCoord", None)
        return used or [""]


def texture_references(entry: JsonObject) -> Iterator[JsonObject]:
    """A material's texture references; the base colour's comes first."""
    for key, value in sorted(entry.items(), key=lambda item: not item[0].startswith(("pbr", "baseColor"))):
        if key.endswith("Texture"):
            yield value
        elif isinstance(value, dict):
            yield from texture_references(value)
