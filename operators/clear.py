"""Delete a bake."""

from typing import Any

import bpy

from ..gi_addon.errors import BakeError
from ..gi_addon.store.folder import Claim
from . import lightmaps, output, state


class GI_OT_clear(bpy.types.Operator):
    bl_idname = "gi.clear"
    bl_label = "Clear"
    bl_description = "Delete the bake's files and close its lightmaps; other files in the folder stay"

    @classmethod
    def poll(cls, context: Any) -> bool:
        if state.task:
            cls.poll_message_set("A bake, check or export is running")
            return False
        if not output.last_bake(context.scene):
            cls.poll_message_set("The output folder holds no bake")
            return False
        return True

    def invoke(self, context: Any, event: Any) -> set[str]:
        message = "Its files are deleted from disk. This cannot be undone."
        return context.window_manager.invoke_confirm(
            self, event, title="Clear the bake?", message=message, confirm_text="Clear", icon="WARNING"
        )

    def execute(self, context: Any) -> set[str]:
        folder = output.folder(context.scene)
        try:
            claim = Claim(folder)
            try:
                claim.clear()
            finally:
                claim.release()
        except (BakeError, OSError) as error:
            self.report({"ERROR"}, f"Cannot clear the bake: {error}")
            return {"CANCELLED"}
        lightmaps.reload(folder)
        outcome = state.outcome(context.scene)
        outcome.report, outcome.error = None, ""
        state.redraw()
        return {"FINISHED"}


CLASSES = (GI_OT_clear,)
