"""The running job, and what past ones found. Kept out of the scene, so that a bake never changes the file."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy

from ..gi_addon.jobs.process import Running


@dataclass
class Outcome:
    """What the latest bake, check or export of a scene left."""

    report: dict[str, Any] | None = None
    error: str = ""
    baked: bool = False  # at any time since the file was opened
    exports: dict[str, dict[str, Any]] = field(default_factory=dict)  # each target's report


@dataclass
class Task:
    """A running job. It holds no data-block, since undo would invalidate one."""

    job: Running
    folder: Path | None  # None unless it is a bake
    outcome: Outcome
    operator: str  # its bl_idname
    timer: Any = None


task: Task | None = None
_outcomes: dict[int, Outcome] = defaultdict(Outcome)


def outcome(scene: bpy.types.Scene) -> Outcome:
    return _outcomes[scene.session_uid]


def stop() -> None:
    """End the running job, if there is one, and remove all that it has not committed."""
    global task
    ended, task = task, None
    if ended:
        ended.job.close()
        if ended.timer:
            bpy.context.window_manager.event_timer_remove(ended.timer)
        redraw()


@bpy.app.handlers.persistent
def reset(*_: object) -> None:
    stop()
    _outcomes.clear()


def redraw() -> None:
    """Refresh the sidebars and the status bar, but not the viewports, which may be slow to draw."""
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if area.type == "VIEW_3D" and region.type == "UI":
                    region.tag_redraw()
    # Python can redraw the status bar only by clearing its hints, which another running tool may own.
    window = bpy.context.window
    if window and all(running.bl_idname.startswith("GI_OT_") for running in window.modal_operators if running):
        window.workspace.status_text_set_internal(None)
