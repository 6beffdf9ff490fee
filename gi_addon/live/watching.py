"""Tell what the artist has changed since the worker's copy was saved. Nothing here writes to their data."""

import zlib
from typing import Any

import bpy
import numpy as np

from ..scene import nodes
from ..scene.motion import is_animated
from ..scene.properties import saved_settings
from .values import Values, properties, read_values

Changes = dict[str, dict[str, Any]]  # "matrices", "lamps", "materials" or "world" → name → what is new

_FLAGS = ("hide_render", "is_holdout", "instance_type", "visible_camera", "visible_diffuse", "visible_glossy")
_FLAGS += ("visible_transmission", "visible_shadow", "visible_volume_scatter")
_PATROL = 32
_SHAPED = ("MESH", "CURVE", "SURFACE", "FONT", "META")
_LAYOUTS = {"FLOAT_VECTOR": ("vector", 3), "FLOAT2": ("vector", 2), "FLOAT_COLOR": ("color", 4)}
_LAYOUTS |= {"BYTE_COLOR": ("color", 4), "INT16_2D": ("value", 2)}
_LAYOUTS |= dict.fromkeys(("FLOAT", "INT", "BOOLEAN"), ("value", 1))
_TYPES = {"INT": np.int32, "INT16_2D": np.int32, "BOOLEAN": bool}


class Watcher:
    """Holds names and numbers only, since undo invalidates data-blocks."""

    def __init__(self, depsgraph: Any) -> None:
        self.outdated = False  # by an edit that only a new copy can carry
        self._known: dict[tuple[str, str], Any] = {}
        self._touched: set[tuple[str, str]] = set()
        self._everything, self._beat = True, 0
        self._outline = _outline(depsgraph)
        self.changes(depsgraph)
        self.outdated = False

    def notice(self, depsgraph: Any) -> None:
        """Note what a dependency graph has just updated. Cheap, since it runs at every step of a drag."""
        for update in depsgraph.updates:
            block = update.id.original
            if isinstance(block, bpy.types.Object):
                self._touched.add(("object", block.name_full))
                if update.is_updated_geometry:
                    self._touched.add(("shape", block.name_full))
                    self.outdated |= _scatters(update.id)
            elif isinstance(block, bpy.types.Image):
                self.outdated |= block.is_dirty and block.type != "RENDER_RESULT"
            else:
                self._touched.add((block.id_type, block.name_full))

    def notice_all(self) -> None:
        """After undo or a change of frame."""
        self._everything = True

    def changes(self, depsgraph: Any) -> Changes:
        """What can be sent of all that was noticed since the last call. The rest sets `outdated`."""
        touched, everything = self._touched, self._everything
        self._touched, self._everything = set(), False
        self.outdated |= _settings(depsgraph) != self._outline[0]
        touched |= {("object", obj.name_full) for obj in self._patrol(depsgraph.scene)}
        if not (touched or everything):
            return {}
        kinds = {kind for kind, _ in touched}
        if everything or kinds & {"SCENE", "COLLECTION"}:
            self.outdated |= _outline(depsgraph) != self._outline
        found: Changes = {"matrices": {}, "lamps": {}, "materials": {}, "world": {}}
        for obj in _objects(depsgraph.scene):
            name = obj.name_full
            moved = everything or ("object", name) in touched
            if moved:
                self.outdated |= self._differs("role", name, _role(obj))
                matrix = np.array(obj.evaluated_get(depsgraph).matrix_world).tolist()
                if self._differs("matrix", name, matrix) and np.isfinite(matrix).all():
                    found["matrices"][name] = matrix
            if obj.type in _SHAPED and (everything or ("shape", name) in touched) and not _performs(obj):
                self.outdated |= self._differs("shape", name, _shape(obj, depsgraph))
            if obj.type == "LIGHT" and (moved or kinds & {"LIGHT", "NODETREE"}):
                values = read_values(obj.data)
                found["lamps"][name] = self._new_values("lamp", name, values)
                if self._differs("lamp mode", name, mode := _lamp_mode(obj)):
                    found.setdefault("lamp_modes", {})[name] = mode
        for material in bpy.data.materials:
            name = material.name_full
            if material.users and (everything or ("MATERIAL", name) in touched):
                found["materials"][name] = self._new_values("material", name, read_values(material))
        if depsgraph.scene.world and (everything or "WORLD" in kinds):
            found["world"] = self._new_values("world", "", read_values(depsgraph.scene.world))
        for group in bpy.data.node_groups:
            if group.type == "SHADER" and (everything or ("NODETREE", group.name_full) in touched):
                self.outdated |= self._differs("group", group.name_full, read_values(group))
        found = {kind: {key: new for key, new in table.items() if new != {}} for kind, table in found.items()}
        return {kind: table for kind, table in found.items() if table}

    def _patrol(self, scene: Any) -> list[Any]:
        """Blender is silent when a script sets the add-on's properties, so a few objects are checked at each call."""
        objects = scene.objects[self._beat : self._beat + _PATROL]
        self._beat = self._beat + _PATROL if len(objects) == _PATROL else 0
        return [obj for obj in objects if self._differs("own", obj.name_full, (_ours(obj), _lamp_mode(obj)))]

    def _differs(self, kind: str, name: str, value: Any) -> bool:
        old, self._known[kind, name] = self._known.get((kind, name)), value
        return bool(old != value)

    def _new_values(self, kind: str, name: str, values: Values) -> dict[str, Any]:
        old, self._known[kind, name] = self._known.get((kind, name)), values
        if old is None:
            return {}  # whatever comes to use it changes too
        self.outdated |= old.structure != values.structure
        return values.changed_since(old)


def _objects(scene: Any) -> list[Any]:
    """Those in the scene and in the collections that it instances. Cameras light nothing."""
    objects, collections = list(scene.objects), set()
    for obj in objects:
        if (collection := obj.instance_collection) and collection not in collections:
            collections.add(collection)
            objects += collection.all_objects
    return [obj for obj in dict.fromkeys(objects) if obj.type != "CAMERA"]


def _outline(depsgraph: Any) -> Any:
    layers = [depsgraph.view_layer.layer_collection]
    for layer in layers:
        layers += layer.children
    collections = [
        (layer.exclude, layer.holdout, layer.indirect_only, group.hide_render, group.objects.keys(), _ours(group))
        for layer, group in ((layer, layer.collection) for layer in layers)
    ]
    return _settings(depsgraph), collections


def _settings(depsgraph: Any) -> Any:
    scene, tables = depsgraph.scene, saved_settings(depsgraph.scene)
    names = scene.name_full, depsgraph.view_layer.name, scene.world and scene.world.name_full
    return names, tables["bake"], tables["lightmaps"], scene.unit_settings.scale_length


def _ours(block: Any) -> list[Any]:
    """The add-on's own settings on a block, but for those of lamps and volumes."""
    return list(properties(block.gi_baker, None, depth=0))


def _role(obj: Any) -> Any:
    linking = obj.light_linking
    blocks = [obj.data, obj.instance_collection, linking.receiver_collection, linking.blocker_collection]
    blocks += [slot.material for slot in obj.material_slots]
    modifiers = [(modifier.show_render, getattr(modifier, "render_levels", 0)) for modifier in obj.modifiers]
    animated = obj.type != "LIGHT" and is_animated(obj)
    flags = [getattr(obj, flag) for flag in _FLAGS]
    return [block and block.name_full for block in blocks], flags, modifiers, animated, _ours(obj)


def _lamp_mode(obj: Any) -> dict[str, Any]:
    return {"mode": obj.gi_baker.lamp.mode, "bounce_multiplier": obj.gi_baker.lamp.bounce_multiplier}


def _performs(obj: Any) -> bool:
    """An animated object is left to the probes, so playback need not disturb the lightmaps."""
    saved = obj.gi_baker
    return saved.mode not in ("lightmap", "vertex") and saved.cast != "yes" and is_animated(obj)


def _scatters(evaluated: Any) -> bool:
    """Its instances are not in its mesh, so any new geometry counts as an edit."""
    obj = evaluated.original
    return evaluated.is_instancer and bool(obj.modifiers) and not _performs(obj)


def _shape(obj: Any, depsgraph: Any) -> int:
    """A checksum of the evaluated mesh. Blender also reports new geometry after a selection or an undo."""
    evaluated = obj.evaluated_get(depsgraph)
    mesh, checksum = evaluated.to_mesh(), 0
    for attribute in sorted(mesh.attributes if mesh else (), key=lambda attribute: attribute.name):
        if attribute.data_type in _LAYOUTS and (attribute.name[:1] != "." or attribute.name == ".corner_vert"):
            key, width = _LAYOUTS[attribute.data_type]
            values = np.empty(len(attribute.data) * width, _TYPES.get(attribute.data_type, np.float32))
            attribute.data.foreach_get(key, values)
            checksum = zlib.crc32(values.data, checksum)
    evaluated.to_mesh_clear()
    return checksum


def base_color(material: Any) -> list[float] | None:
    """A material's base colour, where that is a plain value."""
    shaders = [node for node in nodes.used_nodes(material) if node.type in ("BSDF_PRINCIPLED", "BSDF_DIFFUSE")]
    if not shaders:
        return None if nodes.node_tree(material) else list(material.diffuse_color)
    return None if shaders[0].inputs[0].is_linked else list(shaders[0].inputs[0].default_value)
