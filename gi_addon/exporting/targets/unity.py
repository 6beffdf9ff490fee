"""Unity: a glTF scene, lightmaps for Unity's importer, and level.gilevel, which the scripts turn into a prefab."""

import base64

import numpy as np

from ...geometry.level import LampRecord
from ...store.records import InstanceRecord
from ...util.arrays import Array
from ...util.typed_json import JsonObject
from ..engines.lamps import punctual, shining
from ..engines.probes import Cells, probe_cells
from ..engines.scene import TURN, renamed_scene, vertex_light_as_lightmap
from ..engines.texels import directional_layer, linear_term, note_flat_light
from ..output import Output
from ..source import Source

_MIRROR = np.array([-1.0, 1, 1])  # Unity's glTF importers negate X
_TURN = TURN * _MIRROR


def write(source: Source, out: Output) -> None:
    glb, manifest, layer = renamed_scene(source), source.manifest, directional_layer(source)
    names = [node["name"] for node in glb.document["nodes"]]
    if not layer:
        note_flat_light(source, out)
    pages = [_page(source, out, number, layer) for number in range(len(manifest.atlases))]
    objects = [_object(names, instance, instance.atlas, instance.scale_offset) for instance in manifest.instances]
    if (blocks := vertex_light_as_lightmap(source, glb)) is not None:
        objects += [_object(names, instance, len(pages)) for instance in manifest.vertex_instances]
        pages.append({"color": out.texture("lightmaps/vertex_color.exr", blocks, "rgba16f")["file"]})
        if layer:
            flat = np.full((4, 4, 4), 0.5)
            pages[-1]["direction"] = out.texture("lightmaps/vertex_direction.png", flat, "rgba8")["file"]
    objects += [_object(names, instance, -1) for instance in manifest.probe_instances]

    glb.write(out.path("scene.glb"))
    lamps = [_lamp(lamp) for lamp in shining(source, out)]
    level = {"version": 1, "compress": source.settings.compress, "pages": pages, "objects": objects, "lamps": lamps}
    level["colorSpace"] = source.colors.space
    out.json("level.gilevel", level | {"probes": _probes(probe_cells(source, out, _TURN))})
    out.runtime("unity", "Scripts")
    out.runtime("LICENSE", "Scripts/LICENSE")


def _page(source: Source, out: Output, atlas: int, layer: str | None) -> dict[str, str]:
    images = {"color": source.image(atlas, "irradiance")}
    if layer:
        # Unity's B is colour × (n·(t.rgb − ½) + ½) / t.a.
        term = linear_term(source, atlas, layer, 1, grey=True)
        images["direction"] = np.dstack([0.5 + term.vector[:, :, 0] @ _TURN / 2, term.at_normal / 2])
    if "shadowmask" in source.layers:
        images["shadowmask"] = source.image(atlas, "shadowmask")
    page = {}
    for role, pixels in images.items():
        suffix, format = ("exr", "rgba16f") if role == "color" else ("png", "rgba8")
        page[role] = out.texture(f"lightmaps/{atlas}_{role}.{suffix}", pixels, format, used=source.used(atlas))["file"]
    return page


def _object(
    names: list[str], instance: InstanceRecord, page: int, rectangle: tuple[float, ...] = (1, 1, 0, 0)
) -> JsonObject:
    """The importer turns v back up, so the offset is from the bottom."""
    width, height, left, top = rectangle
    scale_offset = dict(zip("xyzw", (width, height, left, 1 - top - height), strict=True))
    lod = {"lodGroup": instance.lod_group or "", "lod": instance.lod or 0}
    return {"name": names[instance.node], "page": page, "scaleOffset": scale_offset} | lod


def _lamp(lamp: LampRecord) -> JsonObject:
    light = punctual(lamp)
    return {
        "name": lamp.name,
        "type": ("spot", "sun", "point").index(light.kind),  # LightType
        "position": dict(zip("xyz", light.matrix[:3, 3] * _MIRROR, strict=True)),
        "forward": dict(zip("xyz", -light.matrix[:3, 2] * _MIRROR, strict=True)),
        "color": dict(zip("rgba", (*light.color, 1), strict=True)),
        "intensity": light.energy,
        "range": light.reach,
        "innerAngle": 2 * np.degrees(light.inner),
        "angle": 2 * np.degrees(light.outer),
        "baked": lamp.mode == "baked",
        "channel": -1 if lamp.channel is None else lamp.channel,
    }


def _probes(cells: Cells) -> dict[str, str]:
    """Little-endian arrays in base 64, as GiBakerLevel.cs reads them."""

    def packed(values: Array, dtype: str) -> str:
        return base64.b64encode(values.astype(dtype).tobytes()).decode()

    cut, leaf = cells.axis >= 0, np.cumsum(cells.axis < 0) - 1
    return {
        "axes": packed(cells.axes, "<f4"),
        "bounds": packed(np.hstack([cells.low, cells.high]), "<f4"),
        "links": packed(np.column_stack([cells.axis, np.where(cut, cells.under, leaf)]), "<i4"),
        "corners": packed(cells.corners, "<i4"),
        "light": packed(cells.light.swapaxes(1, 2), "<f4"),
    }
