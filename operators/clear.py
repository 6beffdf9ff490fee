"""Delete a bake, or only its cache."""

import bpy

from ..gi_addon.errors import BakeError
from ..gi_addon.store.folder import clear_bake
from ..gi_addon.util import cache
from ..gi_addon.util.disk import HELD
from . import lightmaps, output, state


class GI_OT_clear(bpy.types.Operator):
    bl_idname = "gi.clear"
    bl_label = "Clear"
    bl_description = "Delete the bake, its variants and its cache; other files in the folder stay"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if state.task:
            cls.poll_message_set("A bake, check or export is running")
            return False
        if not output.last_bake(context.scene):
            cls.poll_message_set("The output folder holds no bake")
            return False
        return True

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        message = "Its files are deleted from disk. This cannot be undone."
        return context.window_manager.invoke_confirm(
            self, event, title="Clear the bake?", message=message, confirm_text="Clear", icon="WARNING"
        )

    def execute(self, context: bpy.types.Context) -> set[str]:
        folder = output.folder(context.scene)
        try:
            clear_bake(folder)
        except (BakeError, OSError) as error:
            self.report({"ERROR"}, f"Cannot clear the bake: {error}")
            return {"CANCELLED"}
        lightmaps.reload(folder)
        outcome = state.outcome(context.scene)
        outcome.report, outcome.error = None, ""
        state.redraw()
        return {"FINISHED"}


class GI_OT_clear_cache(bpy.types.Operator):
    bl_idname = "gi.clear_cache"
    bl_label = "Clear Cache"
    bl_description = "Delete the results that are kept to speed up the next bake; the bake itself stays"

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            cache.clear(output.folder(context.scene) / cache.NAME)
        except OSError as error:
            self.report({"ERROR"}, f"Cannot clear the cache: {error}; {HELD}")
            return {"CANCELLED"}
        state.redraw()
        return {"FINISHED"}


CLASSES = (GI_OT_clear, GI_OT_clear_cache)
