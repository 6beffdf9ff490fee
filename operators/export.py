"""Export the last bake."""

from typing import Any

import bpy

from ..gi_addon.errors import InputError
from ..gi_addon.exporting.summary import remarks
from ..gi_addon.jobs.exporting import ExportJob
from ..gi_addon.scene.properties import saved_settings
from . import output, state
from .bake import JobOperator


class GI_OT_export(JobOperator, bpy.types.Operator):
    bl_idname = "gi.export"
    bl_label = "Export"
    bl_description = (
        "Pack the last bake for each target, in the background; only an earlier export's files are replaced"
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not (bake := output.last_bake(context.scene)):
            cls.poll_message_set("The output folder holds no bake")
        return bake is not None

    def _start(self, context: bpy.types.Context) -> state.Task:
        scene = context.scene
        settings, outcome = saved_settings(scene)["export"], state.outcome(scene)
        if not settings["targets"]:
            raise InputError("Pick a target to export to")
        outcome.error, outcome.exports = "", {}
        destinations = {target: output.export_folder(scene) / target for target in settings["targets"]}
        job = ExportJob(output.folder(scene), destinations, [{"export": settings}])
        state.task = state.Task(job, None, outcome, self.bl_idname)
        return state.task

    def _finish(self, task: state.Task, result: dict[str, Any]) -> set[str]:
        task.outcome.exports = result
        noted = any(map(remarks, result.values()))
        self.report({"INFO"}, f"Exported {', '.join(result)}" + ("; see the Export panel's notes" if noted else ""))
        return {"FINISHED"}


CLASSES = (GI_OT_export,)
