"""Delete a bake, or only its cache."""

import bpy

from ..gi_addon.errors import BakeError
from ..gi_addon.ui import session
from ..gi_addon.ui.folders import bake_folder
from ..gi_addon.ui.windows import redraw_sidebars
from ..gi_addon.util import cache
from ..gi_addon.util.disk import HELD
from .common import NeedsBake


class GI_OT_clear(NeedsBake, bpy.types.Operator):
    bl_idname = "gi.clear"
    bl_label = "Clear"
    bl_description = "Delete the bake, its variants and its cache; other files in the folder stay"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if session.current().jobs.running:
            cls.poll_message_set("A bake, check or export is running")
            return False
        return super().poll(context)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        message = "Its files are deleted from disk. This cannot be undone."
        return context.window_manager.invoke_confirm(
            self, event, title="Clear the bake?", message=message, confirm_text="Clear", icon="WARNING"
        )

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            session.current().jobs.clear(context.scene)
        except (BakeError, OSError) as error:
            self.report({"ERROR"}, f"Cannot clear the bake: {error}")
            return {"CANCELLED"}
        return {"FINISHED"}


class GI_OT_clear_cache(bpy.types.Operator):
    bl_idname = "gi.clear_cache"
    bl_label = "Clear Cache"
    bl_description = "Delete the results that are kept to speed up the next bake; the bake itself stays"

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            cache.clear(bake_folder(context.scene) / cache.NAME)
        except OSError as error:
            self.report({"ERROR"}, f"Cannot clear the cache: {error}; {HELD}")
            return {"CANCELLED"}
        redraw_sidebars()
        return {"FINISHED"}


CLASSES = (GI_OT_clear, GI_OT_clear_cache)
