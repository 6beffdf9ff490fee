"""What the latest check or bake found and made."""

from typing import Any

import bpy

from ..gi_addon.settings.option import options
from ..gi_addon.settings.schema import Lightmaps
from ..operators import output, state
from .common import SubPanel, draw_facts, draw_text, size_text

_LAYERS = options(Lightmaps)["layers"][0].choices or {}
_MOST_ENTRIES = 50  # a longer list would slow every redraw


def _findings(scene: bpy.types.Scene) -> dict[str, Any]:
    """A report is newer than the bake on disk, since a finished bake drops it."""
    bake = output.last_bake(scene)
    return state.outcome(scene).report or (bake.findings if bake else {"warnings": [], "left_out": []})


def _draw_entries(layout: bpy.types.UILayout, entries: list[dict[str, str]], key: str, icon: str) -> None:
    for entry in entries[:_MOST_ENTRIES]:
        column = layout.box().column()
        if name := entry["object"]:
            column.operator("gi.select", text=name, icon=icon, translate=False).name = name
        draw_text(column, entry[key], "NONE" if name else icon)
        if entry.get("code") == "scripts-blocked":
            column.operator("gi.bake", text="Bake with Scripts", icon="SCRIPT").allow_scripts = True
    if len(entries) > _MOST_ENTRIES:
        layout.label(text=f"And {len(entries) - _MOST_ENTRIES:,} more")


class GI_PT_warnings(SubPanel, bpy.types.Panel):
    bl_label = "Warnings"
    bl_options: set[str] = set()

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(_findings(context.scene)["warnings"])

    def draw_body(self, layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
        _draw_entries(layout, _findings(context.scene)["warnings"], "message", "ERROR")


class GI_PT_left_out(SubPanel, bpy.types.Panel):
    bl_label = "Left Out"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(_findings(context.scene)["left_out"])

    def draw_body(self, layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
        _draw_entries(layout, _findings(context.scene)["left_out"], "reason", "OBJECT_DATA")


class GI_PT_estimate(SubPanel, bpy.types.Panel):
    bl_label = "Estimate"
    bl_options: set[str] = set()

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return state.outcome(context.scene).report is not None

    def draw_body(self, layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
        if report := state.outcome(context.scene).report:
            sizes = report["atlas_sizes"]
            largest = ", up to {} × {}".format(*map(max, zip(*sizes, strict=True))) if sizes else ""
            facts = {
                "Atlases": f"{report['atlas_count']}{largest}",
                "Density": f"{report['texels_per_meter']:.4g} texels/m",
                "Lightmaps": size_text(report["memory"]["lightmap_bytes"]),
                "Probes": f"{report['probe_count']:,}, {size_text(report['memory']['probe_bytes'])}"
                if report["probe_count"]
                else "None",
                "Bake Memory": size_text(report["memory"]["bake_bytes"]),
                "Device": report["device"],
            }
            draw_facts(layout, facts)


class GI_PT_result(SubPanel, bpy.types.Panel):
    bl_label = "Last Bake"
    bl_options: set[str] = set()

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return output.last_bake(context.scene) is not None

    def draw_body(self, layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
        if not (bake := output.last_bake(context.scene)):
            return
        minutes, seconds = divmod(round(bake.stats["seconds"]["total"]), 60)
        facts = {
            "Time": f"{minutes}:{seconds:02} on {bake.stats['device']}",
            "Texels": f"{bake.stats['texels']:,}",
            "Density": f"{bake.density:.4g} texels/m",
            "Folder": bake.folder.name,
        }
        draw_facts(layout, facts)
        if bake.partial:
            draw_text(layout, "Partial: some light is from an earlier bake", "INFO")
        layout.operator("gi.bake_selected", icon="RESTRICT_SELECT_OFF")
        for number, sheet in enumerate(bake.sheets):
            column = layout.column(align=True)
            column.label(text="{}, {} × {}".format(sheet.name, *sheet.size))
            grid = column.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
            for layer in sheet.layers:
                button = grid.operator("gi.open_lightmap", text=_LAYERS.get(layer, (layer,))[0], icon="IMAGE_DATA")
                button.atlas, button.layer = number, layer
        row = layout.row()
        row.operator("gi.open_folder", icon="FILE_FOLDER")
        row.operator("gi.clear", icon="TRASH")


CLASSES = (GI_PT_warnings, GI_PT_left_out, GI_PT_estimate, GI_PT_result)
