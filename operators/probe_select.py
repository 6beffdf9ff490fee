"""Select probes. The selection is not part of the file, so these add no undo step."""

import bpy
import numpy as np

from ..gi_addon.decode.sources import LightSource
from ..gi_addon.ui import session
from ..gi_addon.ui.probes import overlay_options
from ..gi_addon.ui.windows import redraw_viewports
from ..gi_addon.util.arrays import Array
from ..gi_addon.viewport.probes import picking
from ..gi_addon.viewport.probes.editor import Editor, Spot

_MODES = [("SET", "Set", "Replace the selection"), ("ADD", "Extend", "Add to it"), ("SUB", "Subtract", "Take from it")]
SHAPES = {
    "grow": ("Grow", "Add the neighbours of the selected probes, within each tier"),
    "shrink": ("Shrink", "Keep the probes whose neighbours in their tier are all selected"),
    "fill": ("Fill", "Add the probes that the selection surrounds, within each tier"),
    "border": ("Border", "Select the probes on both sides of the selection's edge"),
    "inner_border": ("Inner Border", "Keep only the probes at the selection's edge"),
    "outer_border": ("Outer Border", "Select the probes just outside the selection instead"),
}


def _editor(context: bpy.types.Context) -> Editor:
    return session.current().probes.editor(context)


class OnProbes:
    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        cls.poll_message_set("Show the probes first")
        return overlay_options(context).show and bool(_editor(context).visible)


class GI_OT_probe_select(OnProbes, bpy.types.Operator):
    bl_idname = "gi.probe_select"
    bl_label = "Select Probes"
    bl_description = "Click a probe, or drag around several"
    bl_options = {"BLOCKING", "INTERNAL"}

    mode: bpy.props.EnumProperty(  # type: ignore[valid-type]
        name="Mode", description="What happens to the selection", items=_MODES, options={"SKIP_SAVE"}
    )
    lasso: bpy.props.BoolProperty(  # type: ignore[valid-type]
        name="Lasso", description="Use a lasso, whatever the tool is set to", options={"SKIP_SAVE"}
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self._button, self._path = event.type, [(event.mouse_region_x, event.mouse_region_y)]
        self._lasso = self.lasso or context.window_manager.gi_probes.shape == "LASSO"
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if (pixel := (event.mouse_region_x, event.mouse_region_y)) != self._path[-1]:
            self._path.append(pixel)
        path = np.array(self._path, float)
        dragged = np.ptp(path, axis=0).max() > context.preferences.inputs.drag_threshold_mouse
        if not self._lasso:
            path = np.column_stack([path[[0, -1, -1, 0], 0], path[[0, 0, -1, -1], 1]])
        if event.type == self._button and event.value == "RELEASE":
            self.cancel(context)
            self._select(context, path, dragged)
            return {"FINISHED"}
        if event.type in ("ESC", "RIGHTMOUSE") and event.value == "PRESS":
            self.cancel(context)
            return {"CANCELLED"}
        session.current().probes.outline = (context.region.as_pointer(), path) if dragged else None
        context.region.tag_redraw()
        return {"RUNNING_MODAL"}

    def cancel(self, context: bpy.types.Context) -> None:
        session.current().probes.outline = None
        redraw_viewports()

    def _select(self, context: bpy.types.Context, path: Array, dragged: bool) -> None:
        editor, options = _editor(context), overlay_options(context)
        if dragged:
            picking.select_within(editor, context.region, path, options.nearest, self.mode)
        else:
            mode = "XOR" if self.mode == "ADD" else self.mode
            picking.select_at(editor, context, path[0], options.nearest, options.radius, mode)


class GI_OT_probe_select_all(OnProbes, bpy.types.Operator):
    bl_idname = "gi.probe_select_all"
    bl_label = "Select All Probes"
    bl_description = "Change the selection of all probes that the filters show"

    action: bpy.props.EnumProperty(  # type: ignore[valid-type]
        name="Action",
        description="What to do",
        items=[
            ("SELECT", "All", "Select all"),
            ("DESELECT", "None", "Deselect all"),
            ("INVERT", "Invert", "Invert the selection"),
        ],
        options={"SKIP_SAVE"},
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        wanted, mode = self.action != "DESELECT", "XOR" if self.action == "INVERT" else "SET"
        _editor(context).select(lambda probes: np.full_like(probes.selected, wanted), mode)
        redraw_viewports()
        return {"FINISHED"}


class OnSelection:
    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select probes first")
        return overlay_options(context).show and bool(_editor(context).chosen())


class GI_OT_probe_select_shape(OnSelection, bpy.types.Operator):
    bl_idname = "gi.probe_select_shape"
    bl_label = "Reshape Probe Selection"
    bl_description = "Grow, shrink, fill or outline the selection, within each tier of a volume"

    shape: bpy.props.EnumProperty(  # type: ignore[valid-type]
        name="Shape", description="What to select", items=[(key, *texts) for key, texts in SHAPES.items()]
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        _editor(context).reshape(self.shape)
        redraw_viewports()
        return {"FINISHED"}


class GI_OT_probe_pick(OnProbes, bpy.types.Operator):
    bl_idname = "gi.probe_pick"
    bl_label = "Pick Leak"
    bl_description = "Click a surface to select the probes that light it, and see their weights"

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if context.region.type == "WINDOW" and event.type.endswith("MOUSE") and event.value == "PRESS":
            return self._pick(context, event)
        context.window.cursor_modal_set("EYEDROPPER")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.type not in ("LEFTMOUSE", "RIGHTMOUSE", "ESC") or event.value != "PRESS":
            return {"PASS_THROUGH"} if event.type.startswith(("MIDDLE", "WHEEL", "TRACKPAD")) else {"RUNNING_MODAL"}
        self.cancel(context)
        return self._pick(context, event) if event.type == "LEFTMOUSE" else {"CANCELLED"}

    def cancel(self, context: bpy.types.Context) -> None:
        context.window.cursor_modal_restore()

    def _pick(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        editor, found = _editor(context), picking.surface_at(context, event.mouse_x, event.mouse_y)
        if not found:
            self.report({"WARNING"}, "There is no surface under the pointer")
            return {"CANCELLED"}
        preview = context.window_manager.gi_preview
        source = LightSource.parse(preview.layer)
        alone = source.name if preview.enabled and preview.view == "layer" and source.of_probes else ""
        editor.pick(Spot(*found, alone))
        if not editor.influences:
            self.report({"WARNING"}, "No baked probe lights this; bake the probes as they are now")
        redraw_viewports()
        return {"FINISHED"}


CLASSES = (GI_OT_probe_select, GI_OT_probe_select_all, GI_OT_probe_select_shape, GI_OT_probe_pick)
