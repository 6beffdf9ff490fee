"""Write lightmap UVs onto the artist's meshes."""

import bpy

from ..gi_addon.errors import InputError


def _meshes(context: bpy.types.Context) -> list[bpy.types.Object]:
    objects = dict.fromkeys((*context.selected_objects, *context.objects_in_mode))
    return [obj for obj in objects if obj.type == "MESH"]


class GI_OT_unwrap(bpy.types.Operator):
    bl_idname = "gi.unwrap"
    bl_label = "Unwrap Selected"
    bl_description = "Write lightmap UVs onto the selected meshes, for export by other means; Bake does not need them"
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if context.mode not in ("OBJECT", "EDIT_MESH"):
            cls.poll_message_set("Switch to Object Mode or Edit Mode")
            return False
        if not _meshes(context):
            cls.poll_message_set("Select a mesh")
            return False
        return True

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..gi_addon.editing.unwrapping import unwrap_objects

        objects, editing = _meshes(context), context.mode == "EDIT_MESH"
        if editing:
            bpy.ops.object.mode_set(mode="OBJECT")
        try:
            count, remarks = unwrap_objects(context.scene, objects)
        except InputError as error:
            count, remarks = 0, [str(error)]
        finally:
            if editing:
                bpy.ops.object.mode_set(mode="EDIT")
        if count:
            self.report({"INFO"}, f"Unwrapped {count} mesh{'' if count == 1 else 'es'}")
        for remark in remarks:
            self.report({"WARNING" if count else "ERROR"}, remark)
        return {"FINISHED" if count else "CANCELLED"}


CLASSES = (GI_OT_unwrap,)
