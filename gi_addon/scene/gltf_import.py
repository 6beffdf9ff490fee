"""Import a glTF file, with its lamps as bright as its author saw them."""

import re
import tempfile
from math import cos, pi
from pathlib import Path

import bpy

from ..errors import InputError, Notice
from ..gltf.asset import LIGHTS, Asset, missing_buffer
from ..gltf.light_units import CHOICES, VIEWER, decide
from ..util.typed_json import JsonObject
from .lamps import FADE_ONLY
from .wiring import add_node

_NUMBER = "gi_baker_light"  # an extra, which the importer turns into a property of the light
_CURES = {"KHR_texture_basisu": "Its textures are KTX2. Export it with PNG, JPEG or WebP textures"}


def import_gltf(path: Path, choice: str) -> list[Notice]:
    """`choice` is the setting bake.gltf_lights. Raises `RuntimeError` for a malformed file."""
    with tempfile.TemporaryDirectory(prefix="gi-gltf-", ignore_cleanup_errors=True) as folder:
        try:
            asset = Asset(path)
            lights = asset.lights
            units, reason = decide(asset.document["asset"].get("generator", ""), lights)
            for number, light in enumerate(lights):
                light |= {"intensity": light.get("intensity", 1), "extras": {_NUMBER: number}}
            plain = asset.write_plain(Path(folder))
        except Asset.FAULTS as error:
            raise RuntimeError(str(error) if isinstance(error, ValueError) else repr(error)) from error
        units = CHOICES.get(choice, units)
        _import(plain, path, units.mode)
    for data in bpy.data.lights:
        light = lights[data.pop(_NUMBER)]
        if units is VIEWER:
            _shape_as_viewers_do(data, light)

    notices = []
    if lights and choice == "auto":
        advice = 'If they are too bright or too dim, set bake.gltf_lights to "viewer" or "blender".'
        notices.append(Notice("gltf-lights", "", f"The lamps are read {units.meaning}, since {reason}. {advice}"))
    for name in asset.document["extensionsUsed"]:
        if "_lights_" in name and name != LIGHTS:
            message = f"Blender does not read the glTF extension {name}, so that light is not in the bake."
            notices.append(Notice("unread-light", "", f"{message} Import the file, add the light and save a .blend."))
    return notices


def _import(plain: Path, original: Path, mode: str) -> None:
    try:
        result = bpy.ops.import_scene.gltf(filepath=str(plain), export_import_convert_lighting_mode=mode)
    except RuntimeError as error:
        if found := re.search(r"Extension (\S+) is not available", str(error)):
            cure = _CURES.get(found[1], "Export it without that extension")
            reason = f"{original} needs the glTF extension {found[1]}, which Blender {bpy.app.version_string} lacks"
            raise InputError(f"{reason}. {cure}") from error
        if found := re.search(r"Missing resource, '(.*)'", str(error)):
            raise missing_buffer(original, found[1]) from error
        raise
    if result != {"FINISHED"}:
        raise RuntimeError("the importer gave up")


def _shape_as_viewers_do(data: bpy.types.Light, light: JsonObject) -> None:
    """The falloff that Khronos' KHR_lights_punctual recommends: t² across a cone's edge, and 1 − (d / range)⁴."""
    factors = []

    def math(operation: str, *inputs: float | bpy.types.NodeSocket, clamp: bool = False) -> bpy.types.NodeSocket:
        return add_node(data.node_tree, "Math", *inputs, operation=operation, use_clamp=clamp)[0]

    if data.type == "SUN":
        data.angle = 0
        return
    data.shadow_soft_size = 0
    if data.type == "SPOT":
        cone = light.get("spot", {})
        inner, outer = cos(cone.get("innerConeAngle", 0)), cos(cone.get("outerConeAngle", pi / 4))
        data.spot_blend, data.use_nodes = (inner - outer) / max(1 - outer, 1e-9), True
        direction = add_node(data.node_tree, "NewGeometry")["Incoming"]
        local = add_node(data.node_tree, "VectorTransform", direction, vector_type="NORMAL", convert_to="OBJECT")[0]
        along = math("ABSOLUTE", add_node(data.node_tree, "SeparateXYZ", local)[2])
        t = math("DIVIDE", math("SUBTRACT", along, outer), max(inner - outer, 1e-6), clamp=True)
        factors.append(math("DIVIDE", 1, math("MULTIPLY_ADD", t, -2, 3)))  # Cycles' own edge is t² (3 − 2t)
    if light.get("range"):
        data.use_nodes = True
        share = math("DIVIDE", add_node(data.node_tree, "LightPath")["Ray Length"], light["range"])
        factors.append(math("SUBTRACT", 1, math("POWER", share, 4), clamp=True))
    if factors:
        data[FADE_ONLY] = True
        emission = next(node for node in data.node_tree.nodes if node.type == "EMISSION")
        data.node_tree.links.new(math("MULTIPLY", *(*factors, 1)[:2]), emission.inputs["Strength"])
