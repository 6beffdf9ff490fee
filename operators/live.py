"""Start and stop the live bake."""

import bpy

from ..gi_addon.errors import BakeError
from ..gi_addon.ui import session


class GI_OT_live_start(bpy.types.Operator):
    bl_idname = "gi.live_start"
    bl_label = "Start Live Bake"
    bl_description = "Relight what the viewports show as you work; the last full bake is kept"
    bl_options: set[str] = set()  # it changes nothing in the file

    allow_scripts: bpy.props.BoolProperty(  # type: ignore[valid-type]
        name="Allow Scripts",
        description="Run the file's Python scripts and drivers in the live bake; only for files that you trust",
        options={"SKIP_SAVE"},
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        live = session.current().live
        try:
            live.start(context, self.allow_scripts)
        except BakeError:
            self.report({"ERROR"}, live.error)
            return {"CANCELLED"}
        return {"FINISHED"}


class GI_OT_live_stop(bpy.types.Operator):
    bl_idname = "gi.live_stop"
    bl_label = "Stop Live Bake"
    bl_description = "End the live bake, and show the last full bake again"

    def execute(self, context: bpy.types.Context) -> set[str]:
        session.current().live.stop()
        return {"FINISHED"}


def register() -> None:
    bpy.types.WindowManager.gi_live_whole = bpy.props.BoolProperty(
        name="Light Unseen Parts",
        description="Once all that is in view has converged, go on to the rest of the level",
    )


def unregister() -> None:
    del bpy.types.WindowManager.gi_live_whole


CLASSES = (GI_OT_live_start, GI_OT_live_stop)
