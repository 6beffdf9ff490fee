"""Show a bake's folder."""

import bpy

from ..gi_addon.ui.folders import bake_folder
from .common import NeedsBake


class GI_OT_open_folder(NeedsBake, bpy.types.Operator):
    bl_idname = "gi.open_folder"
    bl_label = "Open Folder"
    bl_description = "Show the bake in the system's file manager"

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return f"{cls.bl_description}:\n{bake_folder(context.scene)}"

    def execute(self, context: bpy.types.Context) -> set[str]:
        return bpy.ops.wm.path_open(filepath=str(bake_folder(context.scene)))


CLASSES = (GI_OT_open_folder,)
