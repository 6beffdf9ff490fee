"""Go from a warning to its object."""

import bpy


class GI_OT_select(bpy.types.Operator):
    bl_idname = "gi.select"
    bl_label = "Select Object"
    bl_description = "Select this object alone, and make it active"
    bl_options = {"UNDO", "INTERNAL"}

    name: bpy.props.StringProperty(  # type: ignore[valid-type]
        name="Name", description="The object's name, as the warning gives it"
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        objects = context.view_layer.objects
        # A linked object is named with its library only where a local one has the same name.
        obj = next((obj for obj in objects if obj.name_full == self.name), None) or objects.get(self.name)
        if obj is None:
            fate = "is not in this view layer" if self.name in bpy.data.objects else "has been deleted or renamed"
            self.report({"WARNING"}, f"{self.name!r} {fate}")
            return {"CANCELLED"}
        if context.mode != "OBJECT" and bpy.ops.object.mode_set.poll():
            bpy.ops.object.mode_set(mode="OBJECT")
        for other in list(objects.selected):
            other.select_set(False)
        objects.active = obj
        obj.select_set(True)
        if not obj.select_get() or not obj.visible_get():
            self.report({"WARNING"}, f"{self.name!r} is active, but hidden or unselectable; find it in the Outliner")
        return {"FINISHED"}


CLASSES = (GI_OT_select,)
