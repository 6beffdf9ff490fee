"""Edit the scene's variants, and bake one."""

from itertools import count

import bpy

from ..gi_addon.ui.running import JobRunner, RunningJob
from .common import JobOperator


def active(scene: bpy.types.Scene) -> bpy.types.PropertyGroup:
    saved = scene.gi_baker
    return saved.variants[saved.active_variant] if 0 <= saved.active_variant < len(saved.variants) else None


class _NeedsVariant:
    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        if not active(context.scene):
            cls.poll_message_set("Add or choose a variant")
        return bool(active(context.scene))


class GI_OT_add_variant(bpy.types.Operator):
    bl_idname = "gi.add_variant"
    bl_label = "Add Variant"
    bl_description = "Add a named set of collections shown and hidden, which gets a bake of its own"
    bl_options = {"REGISTER", "UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        saved = context.scene.gi_baker
        name = next(name for number in count(1) if (name := f"Variant {number}") not in saved.variants)
        saved.variants.add().name = name
        saved.active_variant = len(saved.variants) - 1
        return {"FINISHED"}


class GI_OT_remove_variant(_NeedsVariant, bpy.types.Operator):
    bl_idname = "gi.remove_variant"
    bl_label = "Remove Variant"
    bl_description = "Remove the chosen variant from the list; its bake stays on disk"
    bl_options = {"REGISTER", "UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        saved = context.scene.gi_baker
        saved.variants.remove(saved.active_variant)
        saved.active_variant = max(saved.active_variant - 1, 0)
        return {"FINISHED"}


class GI_OT_add_variant_collection(_NeedsVariant, bpy.types.Operator):
    bl_idname = "gi.add_variant_collection"
    bl_label = "Add Collection"
    bl_description = "Let the variant show or hide another collection, at first the active one"
    bl_options = {"REGISTER", "UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        choices = active(context.scene).choices
        taken = context.scene.collection, *(choice.collection for choice in choices)
        choices.add().collection = None if context.collection in taken else context.collection
        return {"FINISHED"}


class GI_OT_remove_variant_collection(_NeedsVariant, bpy.types.Operator):
    bl_idname = "gi.remove_variant_collection"
    bl_label = "Remove Collection"
    bl_description = "Leave this collection as the scene has it"
    bl_options = {"REGISTER", "UNDO"}

    index: bpy.props.IntProperty(name="Index", description="Its place in the variant's list", min=0)  # type: ignore[valid-type]

    def execute(self, context: bpy.types.Context) -> set[str]:
        active(context.scene).choices.remove(self.index)
        return {"FINISHED"}


class GI_OT_bake_level(_NeedsVariant, JobOperator, bpy.types.Operator):
    bl_idname = "gi.bake_level"
    bl_label = "Bake Single Variant"
    bl_description = "Bake the chosen variant alone"

    def start(self, jobs: JobRunner, context: bpy.types.Context) -> RunningJob:
        return jobs.start_bake(context, self.allow_scripts, variant=active(context.scene).name)


CLASSES = (
    GI_OT_add_variant,
    GI_OT_remove_variant,
    GI_OT_add_variant_collection,
    GI_OT_remove_variant_collection,
    GI_OT_bake_level,
)
