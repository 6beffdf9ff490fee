"""Packed textures, the scene and shaders, for an engine of one's own."""

from typing import Any

from .lightmaps import Formats, pack_sheet
from .output import Output
from .source import Source

_AS_BAKED = ("instances", "vertex_instances", "probe_instances", "lamps", "meters_per_unit", "color_space")


def write(source: Source, out: Output) -> None:
    out.json("lighting.json", pack(source, out, source.settings.container))
    out.runtime("shaders", "shaders")
    out.runtime("LICENSE", "shaders/LICENSE")


def pack(source: Source, out: Output, container: str, formats: Formats | None = None) -> dict[str, Any]:
    """Write the scene and every texture, and return the manifest that names them."""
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
        **{key: source.manifest[key] for key in _AS_BAKED},
    }
