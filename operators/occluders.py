"""Give props an AO volume, and characters their capsules."""

import bpy

from ..gi_addon.errors import InputError
from ..gi_addon.scene import characters
from ..gi_addon.ui import session
from .common import BUSY


def _props(context: bpy.types.Context) -> list[bpy.types.Object]:
    return [o for o in context.selected_objects if (o.type == "MESH" or o.instance_collection) and not o.library]


class GI_OT_bake_ao_volume(bpy.types.Operator):
    bl_idname = "gi.bake_ao_volume"
    bl_label = "Bake AO Volume"
    bl_description = "Make the selected objects props that move and darken what is near them, and bake"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not _props(context):
            cls.poll_message_set("Select a mesh or a collection instance of this file")
        return bool(_props(context))

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return self._bake(context, "INVOKE_DEFAULT")

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self._bake(context, "EXEC_DEFAULT")

    def _bake(self, context: bpy.types.Context, mode: str) -> set[str]:
        if session.current().jobs.running:
            self.report({"ERROR"}, BUSY)
            return {"CANCELLED"}
        for obj in _props(context):
            obj.gi_baker.ao_volume = True
        # A prop that stood still has a shadow in the lightmaps. The cache spares all that has not changed.
        bpy.ops.gi.bake(mode)
        return {"FINISHED"}


class GI_OT_fit_capsules(bpy.types.Operator):
    bl_idname = "gi.fit_capsules"
    bl_label = "Fit Capsules"
    bl_description = (
        "Fit a capsule to each main bone's part of the skinned mesh, as Empties that you can move and scale"
    )
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if possible := context.mode in ("OBJECT", "POSE") and bool(characters.armature_of(context.active_object)):
            return possible
        cls.poll_message_set("Select an armature or its mesh, outside Edit Mode")
        return False

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            added = characters.fit(context, characters.armature_of(context.active_object))
        except InputError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self.report({"INFO"}, f"Fitted {len(added)} capsules")
        return {"FINISHED"}


CLASSES = (GI_OT_bake_ao_volume, GI_OT_fit_capsules)
