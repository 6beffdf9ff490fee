"""Packed textures, the scene and shaders, for an engine of one's own."""

from collections.abc import Callable

from ...util.typed_json import JsonObject, to_json
from ..lightmaps import pack_sheet
from ..output import Output
from ..probes import pack_probes
from ..source import Source, file_stems

_AS_BAKED = ("instances", "vertex_instances", "probe_instances", "lamps", "meters_per_unit", "color_space")


def write(source: Source, out: Output) -> None:
    write_with_variants(source, out, lambda own, folder: pack(own, folder, source.settings.container))
    out.runtime("shaders", "shaders")
    out.runtime("LICENSE", "shaders/LICENSE")


def write_with_variants(source: Source, out: Output, lighting: Callable[[Source, Output], JsonObject]) -> None:
    """Write the bake's lighting.json, and each variant's in a folder of its own, beside the scene that it fits."""
    variants, listed = source.folder.baked_variants(), []
    for (name, folder), stem in zip(variants.items(), file_stems(variants), strict=True):
        with out.within(f"variants/{stem}") as inner:
            variant = Source(folder, source.settings)
            inner.json("lighting.json", lighting(variant, inner) | {"variants": []})
            inner.note(*variant.colors.notes())
        listed.append({"name": name, "folder": f"variants/{stem}"})
    out.json("lighting.json", lighting(source, out) | {"variants": listed})


def pack(source: Source, out: Output, container: str, volume_blocks: bool = True) -> JsonObject:
    """Write the scene and every texture, and return the manifest that names them.

    Turn `volume_blocks` off for a target that has no block-compressed 3D textures.
    """
    source.glb().write(out.path("scene.glb"))
    sheets = {sheet: pack_sheet(source, out, sheet, container) for sheet in source.sheet_ids}
    vertex_lightmap = sheets.pop("vertex", None)
    return {
        "format": "gi-lighting",
        "version": 1,
        "scene": "scene.glb",
        "layers": source.layers,
        "atlases": list(sheets.values()),
        "vertex_lightmap": vertex_lightmap,
        **pack_probes(source, out, container, volume_blocks),
        **{key: to_json(getattr(source.manifest, key)) for key in _AS_BAKED},
    }
