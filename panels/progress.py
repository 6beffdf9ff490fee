"""The running job's progress bar."""

from typing import Any

import bpy

from ..operators import state


def draw(layout: bpy.types.UILayout, task: state.Task) -> None:
    status = task.job.status
    layout.progress(factor=status.fraction, text=str(status), translate=False)


def draw_status_bar(header: Any, context: bpy.types.Context) -> None:
    if state.task:
        row = header.layout.row(align=True)
        row.ui_units_x = 15
        draw(row, state.task)
        row.operator("gi.cancel", text="", icon="X")
