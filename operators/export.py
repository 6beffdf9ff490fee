"""Export the last bake."""

from pathlib import Path
from typing import Any

import bpy

from ..gi_addon.errors import InputError
from ..gi_addon.export.summary import remarks
from ..gi_addon.jobs.exporting import ExportJob
from ..gi_addon.scene.properties import saved_settings
from . import output, state
from .bake import JobOperator


def folder(scene: Any) -> Path:
    """Holds a folder for each target."""
    chosen = scene.gi_export_folder
    return output.beside_blend(chosen) if chosen else output.folder(scene) / "export"


class GI_OT_export(JobOperator, bpy.types.Operator):
    bl_idname = "gi.export"
    bl_label = "Export"
    bl_description = (
        "Pack the last bake for each target, in the background; only an earlier export's files are replaced"
    )

    @classmethod
    def poll(cls, context: Any) -> bool:
        if not (bake := output.last_bake(context.scene)):
            cls.poll_message_set("The output folder holds no bake")
        return bake is not None

    def _start(self, context: Any) -> state.Task:
        scene = context.scene
        settings, outcome = saved_settings(scene)["export"], state.outcome(scene)
        if not settings["targets"]:
            raise InputError("Pick a target to export to")
        outcome.error = ""
        destinations = {target: folder(scene) / target for target in settings["targets"]}
        state.task = state.Task(ExportJob(output.folder(scene), destinations, [{"export": settings}]), None, outcome)
        return state.task


CLASSES = ()
