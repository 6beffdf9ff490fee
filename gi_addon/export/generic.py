"""Packed textures, the scene and shaders, for an engine of one's own."""

from typing import Any

from .lightmaps import Formats, pack_sheet
from .output import Output
from .probes import pack_probes
from .source import Source

_AS_BAKED = ("instances", "vertex_instances", "probe_instances", "lamps", "meters_per_unit", "color_space", "sky")


def write(source: Source, out: Output) -> None:
    out.json("lighting.json", pack(source, out, source.settings.container))
    out.runtime("shaders", "shaders")
    out.runtime("LICENSE", "shaders/LICENSE")


def pack(
    source: Source, out: Output, container: str, formats: Formats | None = None, volume_blocks: bool = True
) -> dict[str, Any]:
    """Write the scene and every texture, and return the manifest that names them.

    Turn `volume_blocks` off for a target that has no block-compressed 3D textures.
    """
    source.glb().write(out.path("scene.glb"))
    sheets = {sheet: pack_sheet(source, out, sheet, container, formats) for sheet in source.sheets}
    vertex_lightmap = sheets.pop("vertex", None)
    return {
        "format": "gi-lighting",
        "version": 1,
        "scene": "scene.glb",
        "layers": source.layers,
        "atlases": list(sheets.values()),
        "vertex_lightmap": vertex_lightmap,
        **pack_probes(source, out, container, volume_blocks),
        **{key: source.manifest[key] for key in _AS_BAKED if key in source.manifest},
    }
