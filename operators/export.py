"""Export the last bake."""

import bpy

from ..gi_addon.ui.running import JobRunner, RunningJob
from .common import JobOperator, NeedsBake


class GI_OT_export(NeedsBake, JobOperator, bpy.types.Operator):
    bl_idname = "gi.export"
    bl_label = "Export"
    bl_description = (
        "Pack the last bake for each target, in the background; only an earlier export's files are replaced"
    )

    def start(self, jobs: JobRunner, context: bpy.types.Context) -> RunningJob:
        return jobs.start_export(context.scene)


CLASSES = (GI_OT_export,)
