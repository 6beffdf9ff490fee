"""The Probes tool of the toolbar. Its keys work only while it is the active tool."""

from collections.abc import Mapping

import bpy

from ..gi_addon.ui.probes import TOOL
from . import probe_edit, probe_handles, probe_options, probe_select


def _key(
    operator: str, key: str, held: str = "", **properties: object
) -> tuple[str, Mapping[str, object], Mapping[str, object]]:
    event = {"type": key, "value": "PRESS"} | dict.fromkeys(held.split(), True)
    return f"gi.probe_{operator}", event, {"properties": list(properties.items())}


class ProbesTool(bpy.types.WorkSpaceTool):
    bl_space_type = "VIEW_3D"
    bl_context_mode = "OBJECT"
    bl_idname = TOOL
    bl_label = "Probes"
    bl_description = "Select and edit light probes. Alt-click a surface to find the probes that light it"
    bl_icon = "brush.particle.puff"
    bl_keymap = (
        _key("select", "LEFTMOUSE"),
        _key("select", "LEFTMOUSE", "shift", mode="ADD"),
        _key("select", "LEFTMOUSE", "ctrl", mode="SUB"),
        _key("select", "RIGHTMOUSE", "ctrl", mode="ADD", lasso=True),
        _key("select", "RIGHTMOUSE", "ctrl shift", mode="SUB", lasso=True),
        _key("pick", "LEFTMOUSE", "alt"),
        _key("select_all", "A", action="SELECT"),
        _key("select_all", "A", "alt", action="DESELECT"),
        _key("select_all", "I", "ctrl", action="INVERT"),
        _key("select_shape", "NUMPAD_PLUS", "ctrl", shape="grow"),
        _key("select_shape", "NUMPAD_MINUS", "ctrl", shape="shrink"),
        _key("enable", "X", "ctrl"),
        _key("visibility", "C", "ctrl"),
    )

    @staticmethod
    def draw_settings(context: bpy.types.Context, layout: bpy.types.UILayout, tool: bpy.types.WorkSpaceTool) -> None:
        layout.prop(context.window_manager.gi_probes, "shape", expand=True)


def register() -> None:
    bpy.types.WindowManager.gi_probes = bpy.props.PointerProperty(type=probe_options.GI_PG_probe_options)
    # Without a window there is no toolbar.
    if not bpy.app.background:
        bpy.utils.register_tool(ProbesTool, separator=True)


def unregister() -> None:
    if not bpy.app.background:
        bpy.utils.unregister_tool(ProbesTool)
    del bpy.types.WindowManager.gi_probes


CLASSES = (*probe_options.CLASSES, *probe_select.CLASSES, *probe_edit.CLASSES, *probe_handles.CLASSES)
