"""Edit the selected probes. Each edit is saved on the volume's object, so Blender undoes it."""

import bpy

from ..gi_addon.errors import InputError
from ..gi_addon.ui import session
from ..gi_addon.viewport.probes.editor import Editor
from .probe_select import OnSelection


def _action(on: tuple[str, str, str], off: tuple[str, str, str], toggle: str) -> object:
    items = [("TOGGLE", "Toggle", toggle), on, off]
    return bpy.props.EnumProperty(name="Action", description="What to do", items=items, options={"SKIP_SAVE"})


class Edit(OnSelection):
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        if context.mode != "OBJECT":
            # Another mode's undo would not record the edit.
            cls.poll_message_set("Probes are edited in Object Mode")
            return False
        return super().poll(context)

    def execute(self: bpy.types.Operator, context: bpy.types.Context) -> set[str]:
        probes = session.current().probes
        try:
            skipped = probes.edit(context, self.change(probes.editor(context)))
        except InputError as error:
            self.report({"WARNING"}, str(error))
            return {"CANCELLED"}
        if skipped:
            self.report({"WARNING"}, skipped)
        return {"FINISHED"}


class GI_OT_probe_enable(Edit, bpy.types.Operator):
    bl_idname = "gi.probe_enable"
    bl_label = "Enable or Disable Probes"
    bl_description = "Switch the selected probes on or off; a disabled probe gives no light, and is not baked"

    action: _action(  # type: ignore[valid-type]
        ("ENABLE", "Enable", "Use them, even where no walkable surface sees them"),
        ("DISABLE", "Disable", "Let their neighbours light their place"),
        "Disable them, or if none is enabled, enable them",
    )

    def change(self, editor: Editor) -> str:
        return editor.toggled("enabled") if self.action == "TOGGLE" else self.action.lower()


class GI_OT_probe_visibility(Edit, bpy.types.Operator):
    bl_idname = "gi.probe_visibility"
    bl_label = "Toggle Visibility Probe"
    bl_description = "Give the selected probes a depth map, which stops their light at walls, or take it away"

    action: _action(  # type: ignore[valid-type]
        ("ADD", "Add", "Give them one"),
        ("REMOVE", "Remove", "Take it away, and keep later bakes from giving them one"),
        "Add, or if all have one, remove",
    )

    def change(self, editor: Editor) -> str:
        return editor.toggled("visibility") if self.action == "TOGGLE" else f"{self.action.lower()}_visibility"


class GI_OT_probe_fallback(Edit, bpy.types.Operator):
    bl_idname = "gi.probe_fallback"
    bl_label = "Set Fallback Probe"
    bl_description = "Let the one selected probe light whatever is outside all volumes"

    def change(self, editor: Editor) -> str:
        return "fallback"


class GI_OT_probe_reset(Edit, bpy.types.Operator):
    bl_idname = "gi.probe_reset"
    bl_label = "Reset Probes"
    bl_description = "Forget the edits of the selected probes, and leave them to the bake"

    def change(self, editor: Editor) -> str:
        return "reset"


CLASSES = (GI_OT_probe_enable, GI_OT_probe_visibility, GI_OT_probe_fallback, GI_OT_probe_reset)
