"""What operators share."""

import bpy

from ..gi_addon.errors import BakeError
from ..gi_addon.ui import session
from ..gi_addon.ui.running import JobRunner, RunningJob, Summary, one_line

BUSY = "A bake, check or export is already running"
_TICK = 0.2  # seconds between looks at a job: shorter gives a smoother progress bar, and more redraws


class NeedsBake:
    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        if not (bake := session.current().outputs.last_bake(context.scene)):
            cls.poll_message_set("The output folder holds no bake")
        return bake is not None


class JobOperator:
    """Runs the job that its `start` gives: modal from a button, blocking from a script."""

    # Neither REGISTER nor UNDO, which would mark the file as changed.
    bl_options: set[str] = set()

    allow_scripts: bpy.props.BoolProperty(  # type: ignore[valid-type]
        name="Allow Scripts",
        description="Run the file's Python scripts and drivers for this bake; only for files that you trust",
        options={"SKIP_SAVE"},
    )

    def start(self, jobs: JobRunner, context: bpy.types.Context) -> RunningJob:
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> set[str]:
        jobs = session.current().jobs
        if jobs.running:
            return self._cancelled("ERROR", BUSY)
        try:
            return self._finished(jobs.wait(self.start(jobs, context)))
        except BakeError as error:
            return self._cancelled("ERROR", one_line(error))

    def invoke(self: bpy.types.Operator, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        # Kept, since Blender may call `modal` or `cancel` once more after the session has closed.
        jobs = self._jobs = session.current().jobs
        # Not a `poll`, since a button that is disabled under the pointer stays so until the pointer leaves.
        if jobs.running:
            return self._cancelled("INFO", BUSY)
        try:
            self._running = self.start(jobs, context)
        except BakeError as error:
            return self._cancelled("ERROR", one_line(error))
        self._running.operator = self.bl_idname
        self._running.timer = context.window_manager.event_timer_add(_TICK, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self: bpy.types.Operator, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self._jobs.running is not self._running:
            return {"CANCELLED", "PASS_THROUGH"}
        # A tool that was started later takes its own Esc first, and leaves only the release and the repeats.
        if event.type == "ESC" and event.value == "PRESS" and not event.is_repeat:
            self._jobs.stop()
            return self._cancelled("INFO", f"{self.bl_label} cancelled")
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        try:
            summary = self._jobs.poll(self._running)
        except BakeError as error:
            return self._cancelled("ERROR", one_line(error))
        return self._finished(summary) if summary else {"PASS_THROUGH"}

    def cancel(self: bpy.types.Operator, context: bpy.types.Context) -> None:
        """Blender calls this when the window closes."""
        if self._jobs.running is self._running:
            self._jobs.stop()

    def _finished(self: bpy.types.Operator, summary: Summary) -> set[str]:
        self.report({"WARNING" if summary.warnings else "INFO"}, summary.text(self.bl_label))
        return {"FINISHED"}

    def _cancelled(self: bpy.types.Operator, severity: str, message: str) -> set[str]:
        self.report({severity}, message)
        return {"CANCELLED"}
