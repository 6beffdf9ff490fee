"""Open a baked lightmap."""

import bpy

from ..gi_addon.errors import InputError
from ..gi_addon.ui import images, session


class GI_OT_open_lightmap(bpy.types.Operator):
    bl_idname = "gi.open_lightmap"
    bl_label = "Open Lightmap"
    bl_description = "Show this lightmap in the Image Editor; it is not saved into the file"

    atlas: bpy.props.IntProperty(  # type: ignore[valid-type]
        name="Atlas", description="The atlas's number; vertex light comes after the last", min=0, options={"SKIP_SAVE"}
    )
    layer: bpy.props.StringProperty(  # type: ignore[valid-type]
        name="Layer", description="The baked layer to show", default="irradiance", options={"SKIP_SAVE"}
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        bake = session.current().outputs.last_bake(context.scene)
        sheets = bake.manifest.sheets if bake else ()
        if not bake or self.atlas >= len(sheets) or self.layer not in sheets[self.atlas].layers:
            self.report({"ERROR"}, f"There is no baked {self.layer!r} layer for atlas {self.atlas}; bake again")
            return {"CANCELLED"}
        try:
            images.show(context, bake.path, bake.existing_file(sheets[self.atlas].layers[self.layer]))
        except InputError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


CLASSES = (GI_OT_open_lightmap,)
