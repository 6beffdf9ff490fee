"""How probes are shown. These switches live on the window manager, so they are neither saved nor undone."""

from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatProperty, FloatVectorProperty, IntProperty, StringProperty

from ..gi_addon.viewport import session
from ..gi_addon.viewport.probes import overlay
from ..gi_addon.viewport.probes.overlay import Options, Slice
from ..gi_addon.viewport.probes.sets import Filter

TOOL = "gi.probes"


def has_tool(context: bpy.types.Context) -> bool:
    tool = context.mode == "OBJECT" and context.workspace and context.workspace.tools.from_space_view3d_mode("OBJECT")
    return bool(tool) and tool.idname == TOOL


def options(context: bpy.types.Context) -> Options:
    chosen = context.window_manager.gi_probes
    box = (chosen.box_low[:], chosen.box_high[:]) if chosen.use_box else None
    return Options(
        show=chosen.show or has_tool(context),
        by_state=chosen.color == "STATE",
        radius=chosen.radius,
        nearest=chosen.nearest * chosen.use_nearest,
        tetrahedra=chosen.tetrahedra,
        filter=Filter(chosen.active, chosen.inactive, chosen.visibility, chosen.level if chosen.use_level else -1, box),
        slice=Slice(chosen.slice_volume, "XYZ".index(chosen.slice_axis), chosen.slice) if chosen.use_slice else None,
    )


def _start_box(chosen: Any, context: bpy.types.Context) -> None:
    """Around the selected probes, or else all of them."""
    if chosen.use_box:
        sets = overlay.editor(context).visible
        sets = [probes for probes in sets if probes.selected.any()] or sets
        points = [probes.positions[probes.selected] if probes.selected.any() else probes.positions for probes in sets]
        if points:
            margin, joined = min(probes.spacing for probes in sets) / 2, np.concatenate(points)
            chosen.box_low, chosen.box_high = joined.min(axis=0) - margin, joined.max(axis=0) + margin
    session.redraw()


def _volume_names(_: Any, context: bpy.types.Context, __: str) -> list[str]:
    return [probes.name for probes in overlay.editor(context).visible if probes.baked and probes.grid]


def _option(make: Any, name: str, description: str, **more: Any) -> Any:
    return make(name=name, description=description, **{"update": lambda _, context: session.redraw()} | more)


_COLORS = [
    ("LIGHT", "Light", "Shade each probe with the light that it holds"),
    ("STATE", "State", "Green: measured. Yellow: moved. Brown: filled in. Black: buried. Grey: culled. Red: disabled"),
]
_SHAPES = [
    ("BOX", "Box", "Drag a box", "SELECT_SET", 0),
    ("LASSO", "Lasso", "Draw around the probes", "MOD_DASH", 1),
]
_AXES = [(axis, axis, f"Across the volume's own {axis} axis") for axis in "XYZ"]
_PROPERTIES = {
    "show": _option(BoolProperty, "Show Probes", "Draw probes as spheres, even while another tool is active"),
    "color": _option(EnumProperty, "Colour", "What the spheres show", items=_COLORS),
    "radius": _option(
        FloatProperty,
        "Radius",
        "The spheres' radius, as a share of the distance between probes",
        default=0.12,
        min=0.01,
        max=0.5,
        subtype="FACTOR",
    ),
    "active": _option(BoolProperty, "Active", "Show the probes that give light", default=True),
    "inactive": _option(BoolProperty, "Inactive", "Show disabled, culled and buried probes", default=True),
    "visibility": _option(BoolProperty, "Visibility", "Show visibility probes, which have a blue ring", default=True),
    "use_level": _option(BoolProperty, "One Level", "Show one level of each volume"),
    "level": _option(IntProperty, "Level", "The level to show; 0 is the lowest", min=0, soft_max=32),
    "use_nearest": _option(BoolProperty, "Nearest Only", "Show only the probes nearest the camera, and selected ones"),
    "nearest": _option(IntProperty, "Nearest", "How many probes to show", default=100, min=1, max=10_000),
    "use_box": _option(
        BoolProperty,
        "Only in Box",
        "Show only the probes in a box, which starts around the selection",
        update=_start_box,
    ),
    "box_low": _option(FloatVectorProperty, "From", "One corner of the box", subtype="TRANSLATION"),
    "box_high": _option(FloatVectorProperty, "To", "The opposite corner of the box", subtype="TRANSLATION"),
    "tetrahedra": _option(BoolProperty, "Tetrahedra", "Show how a point cloud's probes are joined", default=True),
    "use_slice": _option(BoolProperty, "Slice", "Show a volume's light on a plane, which its arrow drags"),
    "slice_volume": _option(StringProperty, "Volume", "The volume to slice; if empty, the first", search=_volume_names),
    "slice_axis": _option(EnumProperty, "Axis", "The axis that the plane moves along", items=_AXES, default="Z"),
    "slice": _option(
        FloatProperty, "Position", "Where the plane cuts the volume", default=0.5, min=0, max=1, subtype="FACTOR"
    ),
    "shape": _option(EnumProperty, "Drag", "What dragging selects with", items=_SHAPES),
}
GI_PG_probe_options = type("GI_PG_probe_options", (bpy.types.PropertyGroup,), {"__annotations__": _PROPERTIES})

CLASSES = (GI_PG_probe_options,)
