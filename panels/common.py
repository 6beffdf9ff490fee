"""What the panels share."""

import textwrap

import blf
import bpy

from ..gi_addon.settings.option import options
from ..gi_addon.settings.schema import TABLES


class Sidebar:
    """Mix-in for a panel of the GI tab, which draws itself in `draw_body`."""

    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "GI"
    # The scene settings that the panel draws, as dotted keys. Any that no panel claims go to their table's panel.
    settings: tuple[str, ...] = ()

    def draw(self: bpy.types.Panel, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        self.layout.use_property_decorate = False
        self.draw_body(self.layout, context)


class SubPanel(Sidebar):
    bl_parent_id = "GI_PT_main"
    bl_options = {"DEFAULT_CLOSED"}


def draw_setting(layout: bpy.types.UILayout, scene: bpy.types.Scene, dotted: str, text: str | None = None) -> None:
    """One of the scene's settings. One that can be automatic gets a checkbox that overrides that."""
    table, key = dotted.split(".")
    group, option = getattr(scene.gi_baker, table), options(TABLES[table])[key][0]
    if not option.auto:
        layout.column().prop(group, key, text=text or option.label)
        return
    row = layout.row(heading=text or option.label, align=True)
    row.prop(group, f"use_{key}", text="")
    value = row.row(align=True)
    value.active = getattr(group, f"use_{key}")
    value.prop(group, key, text="")


def draw_text(layout: bpy.types.UILayout, text: str, icon: str = "NONE") -> None:
    """A paragraph, wrapped to the sidebar, since a label is one line."""
    preferences = bpy.context.preferences
    scale = preferences.system.ui_scale
    blf.size(0, preferences.ui_styles[0].widget.points * scale)
    # The tabs and margins take their share, and a tenth is kept for lines of wide letters.
    room = 0.9 * (bpy.context.region.width - (65 if icon == "NONE" else 85) * scale)
    letters = room * len(text) / max(blf.dimensions(0, text)[0], 1)
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(int(letters), 8))):
        column.label(text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False)


def draw_facts(layout: bpy.types.UILayout, facts: dict[str, str]) -> None:
    column = layout.column(align=True)
    for name, value in facts.items():
        split = column.split(factor=0.4)
        label = split.row()
        label.alignment = "RIGHT"
        label.label(text=name)
        split.label(text=value, translate=False)


def size_text(count: int) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{max(round(count / 2**20, 1), 0.1):.4g} MiB"
