"""Targets, their folder, and what the last export gave."""

import bpy

from ..gi_addon.exporting.summary import facts, remarks
from ..gi_addon.settings.export import TARGETS
from ..gi_addon.ui import session
from .common import SubPanel, draw_facts, draw_setting, draw_text


class GI_PT_export(SubPanel, bpy.types.Panel):
    bl_label = "Export"

    def draw_body(self, layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
        scene, settings = context.scene, context.scene.gi_baker.export
        row = layout.row(align=True)
        row.scale_y = 1.2
        row.operator("gi.export", icon="EXPORT")
        row.operator("gi.view", icon="URL")
        draw_setting(layout, scene, "export.targets")
        layout.prop(scene.gi_baker, "export_folder", placeholder="In the bake's folder")
        for key in ("after_bake", "compress", "mipmaps", "volume_format"):
            draw_setting(layout, scene, f"export.{key}")
        column = layout.column()
        column.active = "generic" in settings.targets
        draw_setting(column, scene, "export.container")
        for target, report in session.current().jobs.outcome(scene).exports.items():
            box = layout.box()
            box.operator("wm.path_open", text=TARGETS[target][0], icon="FILE_FOLDER").filepath = report["out"]
            draw_facts(box, facts(report))
            for remark in remarks(report):
                draw_text(box, remark, "INFO")


CLASSES = (GI_PT_export,)
