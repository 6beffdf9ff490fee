"""Show a bake's folder."""

from typing import Any

import bpy

from . import output


class GI_OT_open_folder(bpy.types.Operator):
    bl_idname = "gi.open_folder"
    bl_label = "Open Folder"
    bl_description = "Show the bake in the system's file manager"

    @classmethod
    def description(cls, context: bpy.types.Context, properties: Any) -> str:
        return f"{cls.bl_description}:\n{output.folder(context.scene)}"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not (bake := output.last_bake(context.scene)):
            cls.poll_message_set("The output folder holds no bake")
        return bake is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        return bpy.ops.wm.path_open(filepath=str(output.folder(context.scene)))


CLASSES = (GI_OT_open_folder,)
