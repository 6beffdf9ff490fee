"""A Godot 4 scene with native LightmapGI data. Every path in it is relative, so the folder may lie anywhere."""

import numpy as np

from ....geometry.level import LampRecord
from ....store.glb import Glb
from ....util.arrays import Array
from ...engines.probes import holds_lamps, probe_cells
from ...engines.scene import TURN, lod_ranges, node_names, primitives_of, renamed_scene, take_vertex_light
from ...engines.texels import directional_layer, linear_term, note_flat_light
from ...output import Output
from ...source import Source
from .lamps import VERTEX_LIT_LAYER, lamp_node
from .probes import probe_data
from .text import Code, Properties, call, numbers, section

_OWN_NODES = ("Scene", "Level", "LightmapGI", "Lamps")
_GI_DISABLED, _GI_DYNAMIC = 0, 2
_IMPORT = {
    # Static. The next value would unwrap the meshes again.
    "meshes/light_baking": 1,
    # Either would move the lightmap's UVs.
    "meshes/generate_lods": False,
    "meshes/force_disable_compression": True,
    # A name such as "Wall-col" would be changed, and the lightmap finds its users by name.
    "nodes/use_name_suffixes": False,
    "nodes/use_node_type_suffixes": False,
}


def write(source: Source, out: Output) -> None:
    glb = renamed_scene(source, _OWN_NODES)
    names = [node["name"] for node in glb.document["nodes"]]
    masked = _write_light_data(source, out, names)

    text = section("gd_scene", format=3)
    text += section("ext_resource", type="LightmapGIData", path="lightmap.tres", id="light")
    if names:
        _write_meshes(source, out, glb)
        text += section("ext_resource", type="PackedScene", path="scene.glb", id="scene")
        text += section("node", name="Level", instance=call("ExtResource", "scene"))
    else:
        text += section("node", name="Level", type="Node3D")
    for node, properties in _mesh_settings(source).items():
        text += section("node", properties, name=names[node], parent=".")
    lightmap = {"directional": bool(directional_layer(source)), "shadowmask_mode": int(masked)}
    lightmap_gi = lightmap | {"light_data": call("ExtResource", "light")}
    text += section("node", lightmap_gi, name="LightmapGI", type="LightmapGI", parent=".")
    out.text("level.tscn", text + _lamps(source, out))


def _write_meshes(source: Source, out: Output, glb: Glb) -> None:
    settings: Properties = dict(_IMPORT)
    for instance in source.manifest.vertex_instances:
        glb.document["nodes"][instance.node]["extras"]["vertex_lit"] = True
        for primitive in primitives_of(glb, instance):
            # Godot keeps colours in 8 bits, but joins these two sets into the floats of CUSTOM0.
            light, attributes = take_vertex_light(glb, primitive), primitive["attributes"]
            attributes.setdefault("TEXCOORD_1", attributes["TEXCOORD_0"])
            attributes |= {
                "TEXCOORD_2": glb.add_accessor(light[:, :2]),
                "TEXCOORD_3": glb.add_accessor(light[:, :0:-1]),
            }
    if source.manifest.vertex_instances:
        settings["import_script/path"] = "vertex_lit.gd"
        out.runtime("godot", ".")
        out.runtime("LICENSE", "LICENSE")
    glb.write(out.path("scene.glb"))
    remap = {"importer": "scene", "importer_version": 1, "type": "PackedScene"}
    out.text("scene.glb.import", section("remap", remap) + section("params", settings))


def _mesh_settings(source: Source) -> dict[int, Properties]:
    """By node, what differs from an imported mesh."""
    settings: dict[int, Properties] = {}
    for instance in source.manifest.vertex_instances:
        settings[instance.node] = {"gi_mode": _GI_DISABLED, "layers": VERTEX_LIT_LAYER}
    for instance in source.manifest.probe_instances:
        settings[instance.node] = {"gi_mode": _GI_DYNAMIC}
    for node, (begin, end) in lod_ranges(source).items():
        settings.setdefault(node, {}).update(visibility_range_begin=begin, visibility_range_end=end)
    return settings


def _write_light_data(source: Source, out: Output, names: list[str]) -> bool:
    """Returns whether it has a shadowmask."""
    atlases, layer, compress = source.manifest.atlases, directional_layer(source), source.settings.compress
    sizes = np.array([atlas.size for atlas in atlases] or [(4, 4)])
    size = -(-sizes.max(axis=0) // 4) * 4
    pages = [page for number in range(len(atlases)) for page in _pages(source, number, layer)]
    textures = {"lightmap": (pages or [np.zeros((4, 4, 3))], "bc6h" if compress else "rgba16f")}
    if not layer:
        note_flat_light(source, out)
    masked = _masked_sun(source, out)
    if masked and atlases:
        masks = [source.image(number, "shadowmask")[..., masked.channel, None] for number in range(len(atlases))]
        textures["shadowmask"] = masks, "bc4" if compress else "r8"

    text = section("gd_resource", type="LightmapGIData", format=3)
    data: Properties = {}
    for name, (images, format) in textures.items():
        # The layers of a texture array are all of one size.
        spare = [((0, size[1] - len(image)), (0, size[0] - image.shape[1]), (0, 0)) for image in images]
        layers = np.stack([np.pad(image, pad, mode="edge") for image, pad in zip(images, spare, strict=True)])
        out.texture(f"{name}.ctexarray", layers, format)
        text += section("ext_resource", type="CompressedTexture2DArray", path=f"{name}.ctexarray", id=name)
        data[f"{name}_textures"] = Code(f"Array[TextureLayered]([{call('ExtResource', name)}])")
    users: list[object] = []
    data |= {"uses_spherical_harmonics": bool(layer), "_uses_packed_directional": bool(layer), "user_data": users}
    for instance in source.manifest.instances:
        rectangle = np.reshape(instance.scale_offset, (2, 2))[::-1] * sizes[instance.atlas] / size
        path = call("NodePath", f"../{names[instance.node]}")
        users += [path, numbers("Rect2", rectangle), instance.atlas, -1]
    data["probe_data"] = probe_data(probe_cells(source, out, TURN))
    out.text("lightmap.tres", text + section("resource", {key: value for key, value in data.items() if value != []}))
    return "shadowmask" in textures


def _pages(source: Source, atlas: int, layer: str | None) -> list[Array]:
    """The lightmap, or a and then t for y, z and x in B(n) = a (1 + 8 (t − ½)·n)."""
    light = source.image(atlas, "irradiance")
    if not layer:
        return [light]
    term = linear_term(source, atlas, layer, 4)
    slopes = 0.5 + term.vector @ TURN.astype(np.float32) / 8
    return [light / term.at_normal, *(slopes[..., axis] for axis in (1, 2, 0))]


def _masked_sun(source: Source, out: Output) -> LampRecord | None:
    """The one lamp for which Godot reads a shadowmask."""
    masked = [lamp for lamp in source.manifest.lamps if lamp.channel is not None]
    sun = next((lamp for lamp in masked if lamp.type == "sun"), None)
    if len(masked) > bool(sun):
        out.note("Godot has a shadowmask for one sun only; the other shadowmask lamps cast real-time shadows")
    return sun


def _lamps(source: Source, out: Output) -> str:
    # The shadowmask goes to the first sun.
    lamps = sorted(source.manifest.lamps, key=lambda lamp: lamp.channel is None)
    text, in_probes = section("node", name="Lamps", type="Node3D", parent="."), holds_lamps(source, out)
    for lamp, name in zip(lamps, node_names(lamp.name for lamp in lamps), strict=True):
        kind, properties = lamp_node(lamp, in_probes)
        if lamp.type == "area" and properties.get("visible", True):
            out.note("Godot has no area lamps; wide spot lamps stand in for those that shine in real time")
        text += section("node", properties, name=name, type=kind, parent="Lamps")
    return text
