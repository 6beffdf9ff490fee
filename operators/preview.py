"""The preview's switches. They live on the window manager, so they are neither saved nor undone."""

import zlib
from pathlib import Path
from typing import Any

import bpy

from ..gi_addon.settings.option import options
from ..gi_addon.settings.schema import Lightmaps
from ..gi_addon.store.folder import variant_name
from ..gi_addon.viewport import session
from ..gi_addon.viewport.preview import Look
from . import output

_LAYERS = options(Lightmaps)["layers"][0].choices or {}
_VIEWS = [
    ("lit", "Lit", "The bake with base colour, textures, normal maps and alpha", "SHADING_TEXTURE", 0),
    ("lighting", "Lighting Only", "The bake on white matte surfaces", "LIGHT_SUN", 1),
    ("layer", "Single Layer", "One baked layer, volume or point cloud", "RENDERLAYERS", 2),
    None,
    (
        "density",
        "Texel Density",
        "One square for each texel that the present settings give; needs no bake",
        "TEXTURE",
        3,
    ),
    ("charts", "Charts and Seams", "Each lightmap chart in a colour, with its texels and its seams", "UV", 4),
    ("repaired", "Repaired Texels", "In red, texels that were buried and took their neighbours' light", "ERROR", 5),
]
_CHANNELS = [("-1", "RGB", "The first three channels as colours")]
_CHANNELS += [(str(number), name, "One channel") for number, name in enumerate("RGBA")]
_layer_items: list[tuple[str, str, str, int]] = []  # Blender needs these strings kept alive
_variant_items: list[tuple[str, str, str, int]] = []
_carried: dict[str, Any] = {}


def _layers(_: Any, context: bpy.types.Context) -> list[tuple[str, str, str, int]]:
    bake = session.shown((context or bpy.context).scene).preview.bake
    items = [(layer, *_LAYERS[layer]) for layer in (bake and bake.layers) or ["irradiance"]]
    for key, prefix, kind in (("volumes", "volume", "volume"), ("probes", "probes", "point cloud")):
        names = [entry["name"] for entry in bake.manifest[key]] if bake else []
        items += [(f"{prefix}:{name}", name, f"Every surface lit by this {kind} alone") for name in names]
    # Numbers that depend on the name alone keep the choice when another bake has other layers.
    _layer_items[:] = [
        (key, name, tip, 0 if key == "irradiance" else zlib.crc32(key.encode()) >> 9) for key, name, tip in items
    ]
    return _layer_items


def _variants(_: Any, context: bpy.types.Context) -> list[tuple[str, str, str, int]]:
    names = dict.fromkeys(variant.name for variant in (context or bpy.context).scene.gi_baker.variants)
    items = [(name, name, "This variant's bake", zlib.crc32(name.encode()) >> 9) for name in names if name]
    # No variant can have this name, since no folder can.
    _variant_items[:] = [("/", "As It Is", "The bake of the scene without a variant", 0), *items]
    return _variant_items


def _changed(_: Any, context: bpy.types.Context) -> None:
    session.redraw()


class GI_PG_preview(bpy.types.PropertyGroup):
    enabled: bpy.props.BoolProperty(  # type: ignore[valid-type]
        name="Preview", description="Show the level with its bake; nothing in the file is changed", update=_changed
    )
    view: bpy.props.EnumProperty(name="View", description="What the preview shows", items=_VIEWS, update=_changed)  # type: ignore[valid-type]
    layer: bpy.props.EnumProperty(name="Layer", description="The layer to show", items=_layers, update=_changed)  # type: ignore[valid-type]
    variant: bpy.props.EnumProperty(  # type: ignore[valid-type]
        name="Variant", description="The variant to show", items=_variants, update=_changed
    )
    channel: bpy.props.EnumProperty(  # type: ignore[valid-type]
        name="Channel", description="The shadowmask channel to show", items=_CHANNELS, update=_changed
    )


def _folder(scene: bpy.types.Scene) -> Path | None:
    if scene.gi_baker.variants and (name := bpy.context.window_manager.gi_preview.variant) not in ("", "/"):
        return output.folder(scene) / variant_name(name)
    bake = output.last_bake(scene)
    return bake.folder if bake else None


def _look(context: bpy.types.Context) -> Look | None:
    chosen = context.window_manager.gi_preview
    if not chosen.enabled:
        return None
    layer = (chosen.layer or "irradiance") if chosen.view == "layer" else "irradiance"
    return Look(chosen.view, layer, int(chosen.channel), context.space_data.shading.show_backface_culling)


@bpy.app.handlers.persistent
def _remember(*_: object) -> None:
    chosen = bpy.context.window_manager.gi_preview
    _carried.update(enabled=chosen.enabled, view=chosen.view)


@bpy.app.handlers.persistent
def _restore(*_: object) -> None:
    """Another file brings another window manager."""
    for name, value in _carried.items():
        setattr(bpy.context.window_manager.gi_preview, name, value)


def register() -> None:
    bpy.types.WindowManager.gi_preview = bpy.props.PointerProperty(type=GI_PG_preview)
    session.register(_folder, _look)
    bpy.app.handlers.load_pre.append(_remember)
    bpy.app.handlers.load_post.append(_restore)


def unregister() -> None:
    bpy.app.handlers.load_post.remove(_restore)
    bpy.app.handlers.load_pre.remove(_remember)
    session.unregister()
    del bpy.types.WindowManager.gi_preview


CLASSES = (GI_PG_preview,)
