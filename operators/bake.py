"""Bake, Check and Cancel."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from ..gi_addon.errors import BakeError
from ..gi_addon.jobs.process import Job
from ..gi_addon.jobs.request import Request
from ..gi_addon.jobs.sequence import BakeJob
from ..gi_addon.scene.properties import probe_role
from ..gi_addon.settings.schema import is_remote
from . import lightmaps, output, state


def copy_request(
    context: bpy.types.Context, folder: Path, overrides: list[dict[str, Any]], allow_scripts: bool
) -> Request:
    """Save a copy of the open file into a worker's folder."""
    from ..gi_addon.scene import loading

    trusted = context.preferences.filepaths.use_scripts_auto_execute and not bpy.app.autoexec_fail
    active = context.scene.name_full, context.view_layer.name
    return Request(str(loading.save_copy(folder)), overrides, allow_scripts or trusted, active=active)


@contextmanager
def starting() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # Blender's operators fail with the latter
        reason = " ".join(str(error).removeprefix("Error: ").split())
        raise BakeError(f"Cannot start a worker on a copy of the file: {reason}") from error


class JobOperator:
    """Runs a worker on a copy of the open file: modal from a button, blocking from a script."""

    # Neither REGISTER nor UNDO, which would mark the file as changed.
    bl_options: set[str] = set()

    allow_scripts: bpy.props.BoolProperty(  # type: ignore[valid-type]
        name="Allow Scripts",
        description="Run the file's Python scripts and drivers for this bake; only for files that you trust",
        options={"SKIP_SAVE"},
    )

    def destination(self, scene: bpy.types.Scene) -> Path | None:
        return None

    def overrides(self) -> list[dict[str, Any]]:
        return []

    def variant(self, scene: bpy.types.Scene) -> str | None:
        """None bakes the scene and then all its variants."""
        return None

    def only(self, context: bpy.types.Context) -> list[str]:
        return []

    def execute(self, context: bpy.types.Context) -> set[str]:
        if state.task:
            return self._refuse("ERROR")
        try:
            task = self._start(context)
            return self._finish(task, task.job.wait())
        except BakeError as error:
            return self._fail(state.outcome(context.scene), error)
        finally:
            state.stop()

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if state.task:
            return self._refuse("INFO")
        try:
            self._task = self._start(context)
        except BakeError as error:
            return self._fail(state.outcome(context.scene), error)
        self._task.timer = context.window_manager.event_timer_add(0.2, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self: Any, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        task = state.task
        if task is None or task is not self._task:
            return {"CANCELLED", "PASS_THROUGH"}
        # A tool that was started later takes its own Esc first, and leaves only the release and the repeats.
        if event.type == "ESC" and event.value == "PRESS" and not event.is_repeat:
            state.stop()
            self.report({"INFO"}, f"{self.bl_label} cancelled")
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        ended = True  # so that an exception leaves no job behind
        try:
            if ended := task.job.poll():
                return self._finish(task, task.job.finish())
            task.outcome.report = task.job.report
            state.redraw()
            return {"PASS_THROUGH"}
        except BakeError as error:
            return self._fail(task.outcome, error)
        finally:
            if ended:
                state.stop()

    def cancel(self, context: bpy.types.Context) -> None:
        """Blender calls this when the window closes."""
        if self._task is state.task:
            state.stop()

    def _refuse(self: Any, level: str) -> set[str]:
        """Not a `poll`, since a button that is disabled under the pointer stays so until the pointer leaves."""
        self.report({level}, "A bake, check or export is already running")
        return {"CANCELLED"}

    def _start(self: Any, context: bpy.types.Context) -> state.Task:
        def prepare(folder: Path) -> Request:
            return replace(copy_request(context, folder, self.overrides(), self.allow_scripts), only=self.only(context))

        outcome, folder = state.outcome(context.scene), self.destination(context.scene)
        outcome.report, outcome.error = None, ""
        if folder and is_remote(context.scene.gi_baker.bake.scheduler) and not bpy.app.online_access:
            raise BakeError("To bake on a farm, turn on Allow Online Access in Preferences > System > Network")
        with starting():
            job = BakeJob(prepare, folder, variant=self.variant(context.scene)) if folder else Job(prepare, None)
            state.task = state.Task(job, folder, outcome, self.bl_idname)
        return state.task

    def _finish(self: Any, task: state.Task, result: dict[str, Any]) -> set[str]:
        if task.folder:
            task.outcome.report, task.outcome.baked, task.outcome.exports = None, True, {}
            lightmaps.reload(task.folder)
        else:
            task.outcome.report = result
        count = len(result["warnings"])
        warnings = f"{count or 'no'} warning{'' if count == 1 else 's'}"
        self.report({"WARNING" if count else "INFO"}, f"{self.bl_label} finished with {warnings}")
        return {"FINISHED"}

    def _fail(self: Any, outcome: state.Outcome, error: BakeError) -> set[str]:
        outcome.error = " ".join(str(error).splitlines())
        if outcome.error.startswith("Internal error"):
            print(*getattr(error, "__notes__", ()), file=sys.stderr)  # the traceback, for a bug report
        self.report({"ERROR"}, outcome.error)
        state.redraw()
        return {"CANCELLED"}


class BakeOperator(JobOperator):
    """Bakes into the output folder, and then exports if the scene asks for that."""

    def destination(self, scene: bpy.types.Scene) -> Path:
        return output.folder(scene)

    def execute(self, context: bpy.types.Context) -> set[str]:
        result = super().execute(context)
        if "FINISHED" in result:
            _export_after_bake(state.outcome(context.scene), "EXEC_DEFAULT")
        return result

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        result = super().modal(context, event)
        if "FINISHED" in result:
            with suppress(RuntimeError):  # the panel shows the export's error
                _export_after_bake(self._task.outcome, "INVOKE_DEFAULT")
        return result


class GI_OT_bake(BakeOperator, bpy.types.Operator):
    bl_idname = "gi.bake"
    bl_label = "Bake"
    bl_description = "Bake the scene and its variants in the background, from a copy of the file as it is now"

    @classmethod
    def description(cls, context: bpy.types.Context, properties: Any) -> str:
        if properties.allow_scripts:
            return "Bake, and let the file's Python scripts and drivers run; only for files that you trust"
        return cls.bl_description


def _export_after_bake(outcome: state.Outcome, mode: str) -> None:
    """The artist may have gone to another scene meanwhile. A variant alone is no bake to export."""
    for scene in bpy.data.scenes:
        wanted = scene.gi_baker.export.after_bake and scene.gi_baker.export.targets
        if state.outcome(scene) is outcome and wanted and output.last_bake(scene):
            with bpy.context.temp_override(scene=scene):
                bpy.ops.gi.export(mode)


class GI_OT_bake_selected(BakeOperator, bpy.types.Operator):
    bl_idname = "gi.bake_selected"
    bl_label = "Bake Selected"
    bl_description = "Bake the selected objects and volumes again, and keep the light of the rest"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if _selected(context) and output.last_bake(context.scene):
            return True
        cls.poll_message_set("Select objects or volumes of a scene that has been baked")
        return False

    def only(self, context: bpy.types.Context) -> list[str]:
        return _selected(context)


def _selected(context: bpy.types.Context) -> list[str]:
    surfaces = "MESH", "CURVE", "SURFACE", "FONT", "META"
    shown = (o for o in context.selected_objects if (o.type in surfaces or o.instance_collection) and not o.hide_render)
    return [obj.name for obj in (*shown, *filter(probe_role, context.selected_objects))]


class GI_OT_check(JobOperator, bpy.types.Operator):
    bl_idname = "gi.check"
    bl_label = "Check"
    bl_description = "List warnings, atlas count and memory, without tracing light"


class GI_OT_cancel(bpy.types.Operator):
    bl_idname = "gi.cancel"
    bl_label = "Cancel"
    bl_description = "Stop the running bake, check or export, as Esc does; the last finished bake stays"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not state.task:
            cls.poll_message_set("No bake, check or export is running")
        return bool(state.task)

    def execute(self, context: bpy.types.Context) -> set[str]:
        state.stop()
        self.report({"INFO"}, "Cancelled")
        return {"FINISHED"}


CLASSES = (GI_OT_bake, GI_OT_bake_selected, GI_OT_check, GI_OT_cancel)
