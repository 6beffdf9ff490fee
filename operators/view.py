"""Open the bake in the three.js viewer."""

import bpy

from ..gi_addon.errors import BakeError
from ..gi_addon.viewer.process import Viewer
from . import output

_viewer: Viewer | None = None


class GI_OT_view(bpy.types.Operator):
    bl_idname = "gi.view"
    bl_label = "View in Browser"
    bl_description = "Show the bake as three.js draws it, in a web page that only this computer can reach"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not (bake := output.last_bake(context.scene)):
            cls.poll_message_set("The output folder holds no bake")
        return bake is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        global _viewer
        folder = output.folder(context.scene)
        if not (_viewer and _viewer.running and _viewer.folder == folder):
            unregister()
            try:
                _viewer = Viewer(folder)
            except BakeError as error:
                self.report({"ERROR"}, str(error))
                return {"CANCELLED"}
        self.report({"INFO"}, f"Showing the bake at {_viewer.url}")
        return bpy.ops.wm.url_open(url=_viewer.url)


def unregister() -> None:
    global _viewer
    if _viewer:
        _viewer.close()
    _viewer = None


CLASSES = (GI_OT_view,)
