"""Select probes. The selection is not part of the file, so these add no undo step."""

from typing import Any

import bpy
import numpy as np
from bpy_extras import view3d_utils

from ..gi_addon.probes import selection
from ..gi_addon.util.arrays import Array, length
from ..gi_addon.viewport import session
from ..gi_addon.viewport.probes import drawing, overlay
from ..gi_addon.viewport.probes.editor import Spot
from ..gi_addon.viewport.probes.sets import ProbeSet
from ..gi_addon.viewport.probes.surfaces import first_surface

_SLACK = 4  # pixels by which a click may miss
_MODES = [("SET", "Set", "Replace the selection"), ("ADD", "Extend", "Add to it"), ("SUB", "Subtract", "Take from it")]
SHAPES = {
    "grow": ("Grow", "Add the neighbours of the selected probes, within each level"),
    "shrink": ("Shrink", "Keep the probes whose neighbours in their level are all selected"),
    "fill": ("Fill", "Add the probes that the selection surrounds, within each level"),
    "border": ("Border", "Select the probes on both sides of the selection's edge"),
    "inner_border": ("Inner Border", "Keep only the probes at the selection's edge"),
    "outer_border": ("Outer Border", "Select the probes just outside the selection instead"),
}


def pointer_ray(region: Any, pixel: Any) -> tuple[Array, Array]:
    """The origin and direction of the ray through a pixel of a viewport."""
    origin = view3d_utils.region_2d_to_origin_3d(region, region.data, pixel)
    return np.array(origin), np.array(view3d_utils.region_2d_to_vector_3d(region, region.data, pixel))


class OnProbes:
    @classmethod
    def poll(cls: Any, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Show the probes first")
        return overlay.state.options(context).show and bool(overlay.editor(context).visible)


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
            self._surround(context, path) if dragged else self._click(context, path[0])
            return {"FINISHED"}
        if event.type in ("ESC", "RIGHTMOUSE") and event.value == "PRESS":
            self.cancel(context)
            return {"CANCELLED"}
        overlay.state.outline = (context.region.as_pointer(), path) if dragged else None
        context.region.tag_redraw()
        return {"RUNNING_MODAL"}

    def cancel(self, context: bpy.types.Context) -> None:
        overlay.state.outline = None
        session.redraw()

    def _surround(self, context: bpy.types.Context, path: Array) -> None:
        editor, region, eye = overlay.editor(context), context.region, overlay.eye(context.region_data)
        reach = editor.reach(eye, overlay.state.options(context).nearest)

        def choose(probes: ProbeSet) -> Array:
            pixels = selection.project(
                probes.positions, np.array(region.data.perspective_matrix), (region.width, region.height)
            )
            return selection.in_lasso(pixels, path) & editor.selectable(probes, eye, reach)

        editor.select(choose, self.mode)

    def _click(self, context: bpy.types.Context, pixel: Array) -> None:
        editor, options, eye = overlay.editor(context), overlay.state.options(context), overlay.eye(context.region_data)
        reach, (origin, direction) = editor.reach(eye, options.nearest), pointer_ray(context.region, pixel)
        beside = pointer_ray(context.region, pixel + np.array([_SLACK, 0]))
        slack, spread = float(length(beside[0] - origin)), float(length(beside[1] - direction))
        wall = first_surface(context.evaluated_depsgraph_get(), origin, direction, context.space_data)
        depth = length(wall[0] - origin) if wall and not context.space_data.shading.show_xray else np.inf
        best: tuple[float, ProbeSet | None, int] = np.inf, None, 0
        for probes in editor.visible:
            radius = drawing.sphere_radius(probes, options.radius)
            along = selection.along_ray(probes.positions, origin, direction, radius + slack, spread)
            # A selected probe shows through walls.
            along[~editor.selectable(probes, eye, reach) | ((along > depth + radius) & ~probes.selected)] = np.inf
            if along.min() < best[0]:
                best = along.min(), probes, int(along.argmin())
        mode = "XOR" if self.mode == "ADD" else self.mode
        editor.select(lambda probes: (np.arange(len(probes.positions)) == best[2]) & (probes is best[1]), mode)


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
        overlay.editor(context).select(lambda probes: np.full_like(probes.selected, wanted), mode)
        session.redraw()
        return {"FINISHED"}


class OnSelection:
    @classmethod
    def poll(cls: Any, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select probes first")
        return overlay.state.options(context).show and bool(overlay.editor(context).chosen())


class GI_OT_probe_select_shape(OnSelection, bpy.types.Operator):
    bl_idname = "gi.probe_select_shape"
    bl_label = "Reshape Probe Selection"
    bl_description = "Grow, shrink, fill or outline the selection, within each level of a volume"

    shape: bpy.props.EnumProperty(  # type: ignore[valid-type]
        name="Shape", description="What to select", items=[(key, *texts) for key, texts in SHAPES.items()]
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        overlay.editor(context).reshape(self.shape)
        session.redraw()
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
        editor, found = overlay.editor(context), None
        for area in context.screen.areas:
            for region in area.regions if area.type == "VIEW_3D" else ():
                x, y = event.mouse_x - region.x, event.mouse_y - region.y
                if region.type == "WINDOW" and 0 <= x < region.width and 0 <= y < region.height:
                    ray = pointer_ray(region, (x, y))
                    found = first_surface(context.evaluated_depsgraph_get(), *ray, area.spaces.active)
        if not found:
            self.report({"WARNING"}, "There is no surface under the pointer")
            return {"CANCELLED"}
        preview = context.window_manager.gi_preview
        alone = preview.layer.partition(":")[2] if preview.enabled and preview.view == "layer" else ""
        editor.pick(Spot(*found, alone))
        if not editor.influences:
            self.report({"WARNING"}, "No baked probe lights this; bake the probes as they are now")
        session.redraw()
        return {"FINISHED"}


CLASSES = (GI_OT_probe_select, GI_OT_probe_select_all, GI_OT_probe_select_shape, GI_OT_probe_pick)
