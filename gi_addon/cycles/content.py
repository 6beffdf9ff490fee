"""Digests of all that Cycles will see of a staged scene, by which traced light is cached.

They are read from the render's own dependency graph, so drivers, modifiers, libraries and the frame count
through their effects, and what no ray can meet does not count at all.
"""

import hashlib
import uuid
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..geometry.memo import digest
from ..scene import nodes
from ..scene.evaluation import with_render_depsgraph
from ..scene.files import files_of, path_of
from ..scene.fingerprint import Fingerprinter
from ..scene.meshes import read
from ..scene.snapshot import link_states
from .shading import GHOST
from .stage import RAYS, Stage

_OBJECT = [*RAYS, "is_holdout", "is_shadow_catcher", "color", "pass_index"]
_OBJECT += ["shadow_terminator_geometry_offset", "shadow_terminator_shading_offset"]
_TOPOLOGY = (".corner_vert",)  # the other attributes with a dot are selections and the like
_UV_STEPS = 2**13  # a texel of an 8K texture
_FIELDS = {"INT": np.intc, "BOOLEAN": bool, "FLOAT": np.float32}


@dataclass(frozen=True)
class Content:
    surfaces: str  # geometry and materials
    world: str
    lamps: dict[str, str]  # by the snapshot's name of the lamp object


def read_content(stage: Stage, view_layer: Any) -> Content:
    """Before the stage is lit in any particular way."""
    return with_render_depsgraph(stage.scene, view_layer, _Reader(stage).read)


class _Reader(Fingerprinter):
    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._snapshot, self._scene = stage.snapshot, stage.scene
        self._names = {obj: name for name, obj in stage.snapshot.objects.items()}
        self._links = [link_states(collection) for collection in stage.snapshot.link_collections]
        self._seen: dict[Any, Any] = {}

    def read(self, depsgraph: Any) -> Content:
        self._scene, surfaces, lamps = depsgraph.scene_eval, [], defaultdict(list)
        for entry in depsgraph.object_instances:
            obj, owner = entry.object, entry.parent if entry.is_instance else entry.object
            if obj.type == "LIGHT":
                own = self._values(obj.data, bpy.types.ID), self._values(obj.data.cycles)
                lamps[self._names.get(obj.original, "")].append(digest(own, self._placed(entry, [obj.data])))
            elif any(getattr(obj, ray) and getattr(owner, ray) for ray in RAYS) and (shape := self._shape(obj)):
                worn = [slot.material for slot in obj.material_slots]
                surfaces.append(digest(shape, entry.show_self, self._placed(entry, worn)))
        world = self._scene.world
        sky = world and (self._look(world)[0], world.color[:], self._values(world.cycles_visibility))
        space = bpy.data.colorspace.working_space if bpy.app.version >= (5, 0) else ""
        surfaces.append(digest(space, self._scene.cycles.shading_system))
        return Content(digest(sorted(surfaces)), digest(sky), {name: digest(sorted(v)) for name, v in lamps.items()})

    def _placed(self, entry: Any, worn: list[Any]) -> str:
        """An instance, with all that its materials can ask about it."""
        pair = [entry.object, *([entry.parent] if entry.is_instance else [])]
        looks = [self._look(block) for block in worn if block]
        asked = {node for _, used in looks for node in used}
        found: list[Any] = [[block and self._look(block)[0] for block in worn], *map(self._flags, pair)]
        if any(node.type == "OBJECT_INFO" for node in asked):
            found += [entry.random_id, entry.object.name]
        if any(getattr(node, "from_instancer", False) for node in asked):
            found += [entry.orco[:], entry.uv[:]]
        for node in sorted((node for node in asked if node.type == "ATTRIBUTE"), key=lambda n: n.attribute_name):
            if node.attribute_type in ("OBJECT", "INSTANCER"):
                found += [self._property(block, node.attribute_name) for obj in pair for block in (obj, obj.data)]
                # Python cannot read the attributes of geometry-node instances.
                if entry.is_instance and node.attribute_name != GHOST and entry.parent.modifiers:
                    found.append(_unknown())
        return digest(np.array(entry.matrix_world), found)

    def _flags(self, obj: Any) -> str:
        if (original := obj.original) not in self._seen:
            linking = original.light_linking
            chosen = [
                c and sorted((o.name_full, state) for o, state in link_states(c).items())
                for c in (linking.receiver_collection, linking.blocker_collection)
            ]
            self._seen[original] = digest(
                [self._value(getattr(obj, name, None), 0) for name in _OBJECT],
                self._values(obj.cycles),
                [states.get(original) for states in self._links],
                chosen,
                self._snapshot.lod_ranks.get(original),
                _unknown() if any(map(_beyond_python, obj.modifiers)) else "",
            )
        return self._seen[original]

    def _shape(self, obj: Any) -> str:
        if obj.type == "VOLUME":
            return _unknown()
        if obj.type not in ("MESH", "CURVES", "POINTCLOUD"):
            return ""  # a curve or text comes round again as a mesh
        data = obj.data
        if (key := (data.as_pointer(), obj.original.data)) not in self._seen:
            parts: list[Any] = []
            beveled = any(modifier.type == "BEVEL" for modifier in obj.original.modifiers)
            for layer in sorted(data.attributes, key=lambda layer: layer.name):
                if layer.name in _TOPOLOGY or not layer.name.startswith("."):
                    values = _values_of(layer)
                    if beveled and layer.data_type == "FLOAT2" and values is not None:
                        # Bevel's UVs differ in their last bit from one evaluation to the next. Adding 0 unsigns zeros.
                        values = np.round(values * _UV_STEPS) + 0
                    parts += [layer.name, layer.domain, values]
            if obj.type == "MESH":
                parts += [
                    read(data.polygons, "loop_start", np.intc),
                    read(data.corner_normals, "vector", np.float32, 3),
                ]
                parts += [
                    [uv.name for uv in data.uv_layers if uv.active_render],
                    data.color_attributes.render_color_index,
                ]
                # Generated coordinates come from the mesh before its modifiers.
                before = obj.original.data if obj.original.type == "MESH" else data
                parts += [
                    read(before.vertices, "co", np.float32, 3),
                    before.use_auto_texspace or (before.texspace_location[:], before.texspace_size[:]),
                ]
            elif obj.type == "CURVES":
                parts += [read(data.curve_offset_data, "value", np.intc), self._values(self._scene.cycles_curves)]
            self._seen[key] = digest(*parts)
        return self._seen[key]

    def _look(self, block: Any) -> tuple[str, list[Any]]:
        """A material's, world's or light's digest, and the nodes by which it asks about its object."""
        if block not in self._seen:
            used = nodes.used_nodes(block)
            plain = [self._value(getattr(block, name, None), 0) for name in ("pass_index", "use_transparent_shadow")]
            if not used and isinstance(block, bpy.types.Material):
                plain += [block.diffuse_color[:], block.metallic, block.roughness, block.specular_intensity]
            own = digest(self._shader(block), self._values(block.cycles), plain, [self._beyond(n) for n in used])
            self._seen[block] = own, [n for n in used if n.type in ("OBJECT_INFO", "ATTRIBUTE", "TEX_COORD", "UVMAP")]
        return self._seen[block]

    def _beyond(self, node: Any) -> Any:
        """What a node reads from outside itself."""
        scene = self._scene
        if node.type in ("SCRIPT", "PARTICLE_INFO", "TEX_POINTDENSITY"):
            return _unknown()
        if node.type == "TEX_IES" and node.mode == "EXTERNAL":
            return _file_digest(path_of(node.id_data, node.filepath))
        if node.type == "ATTRIBUTE" and node.attribute_type == "VIEW_LAYER":
            holders = bpy.context.view_layer, scene, scene.world
            return [self._property(holder, node.attribute_name) for holder in holders]
        if node.type in ("CAMERA", "VECT_TRANSFORM") or (
            node.type == "TEX_COORD" and (node.outputs["Camera"].is_linked or node.outputs["Window"].is_linked)
        ):
            return self._value(scene.camera, 0), self._values(scene.camera.data or scene.camera, bpy.types.ID)
        return scene.frame_current if node.bl_idname.endswith("SceneTime") else None

    def _property(self, holder: Any, name: str) -> Any:
        try:
            return holder and self._value(holder[name] if name in holder else holder.path_resolve(name), 0)
        except (ValueError, TypeError):
            return None

    def _value(self, value: Any, depth: int) -> Any:
        if isinstance(value, bpy.types.Image):
            return self._once(value.original, self._image)
        if isinstance(value, bpy.types.Text):
            return value.as_string()
        if isinstance(value, bpy.types.Object):
            return np.array(value.matrix_world).tolist()
        return super()._value(value, depth)

    def _image(self, image: Any) -> str:
        parts: list[Any] = [image.source, image.colorspace_settings.name, image.alpha_mode, image.use_half_precision]
        parts += [hashlib.sha256(packed.packed_file.data).hexdigest() for packed in image.packed_files]
        parts += [(path.name if image.source != "FILE" else "", _file_digest(path)) for path in files_of(image)]
        if image.source in ("SEQUENCE", "MOVIE"):
            parts.append(self._scene.frame_current)
        elif image.is_dirty or not (image.packed_files or files_of(image)):
            pixels = np.empty(len(image.pixels), np.float32)
            image.pixels.foreach_get(pixels)
            parts += [image.size[:], pixels]
        return digest(*parts)


def _unknown() -> str:
    """For what cannot be read. It matches nothing, so that light is traced again."""
    return uuid.uuid4().hex


def _beyond_python(modifier: Any) -> bool:
    if modifier.type == "PARTICLE_SYSTEM":
        return modifier.show_render and modifier.particle_system.settings.render_type == "PATH"
    return modifier.type == "FLUID" and modifier.fluid_type == "DOMAIN"


def _values_of(layer: Any) -> Any:
    if not len(layer.data) or layer.data_type == "STRING":
        return None
    field = next(entry for entry in layer.data[0].bl_rna.properties if entry.identifier in ("value", "vector", "color"))
    return read(layer.data, field.identifier, _FIELDS[field.type], max(field.array_length, 1))


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
