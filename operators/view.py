"""Open the bake in the three.js viewer."""

import bpy

from ..gi_addon.errors import BakeError
from ..gi_addon.ui import session
from ..gi_addon.ui.folders import bake_folder
from .common import NeedsBake


class GI_OT_view(NeedsBake, bpy.types.Operator):
    bl_idname = "gi.view"
    bl_label = "View in Browser"
    bl_description = "Show the bake as three.js draws it, in a web page that only this computer can reach"

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            url = session.current().serve(bake_folder(context.scene))
        except BakeError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self.report({"INFO"}, f"Showing the bake at {url}")
        return bpy.ops.wm.url_open(url=url)


CLASSES = (GI_OT_view,)
