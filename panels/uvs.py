"""Hand-made lightmap UVs, and Unwrap."""

import bpy

from .common import SubPanel, draw_setting


class GI_PT_uvs(SubPanel, bpy.types.Panel):
    bl_label = "UVs"
    settings = ("lightmaps.keep_uvs", "lightmaps.uv_layer")

    def draw_body(self, layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
        draw_setting(layout.column(heading="Hand-Made"), context.scene, "lightmaps.keep_uvs", "Keep")
        draw_setting(layout, context.scene, "lightmaps.uv_layer")
        layout.operator("gi.unwrap", icon="UV")


CLASSES = (GI_PT_uvs,)
