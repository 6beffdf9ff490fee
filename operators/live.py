"""Start and stop the live bake, and carry its news between the window and the worker."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy

from ..gi_addon.editing.link import Link
from ..gi_addon.errors import BakeError
from ..gi_addon.viewport import session as preview
from . import state
from .bake import copy_request, starting

_TICK = 0.05  # seconds
_EVENTS = "depsgraph_update_post", "frame_change_post"


@dataclass
class Live:
    link: Link | None = None
    error: str = ""
    folder: Path | None = None  # the one that the preview has been given
    status: tuple[str, float] = "", 0.0
    hidden: dict[int, list[str]] = field(default_factory=dict)  # objects, by viewport


live = Live()


class GI_OT_live_start(bpy.types.Operator):
    bl_idname = "gi.live_start"
    bl_label = "Start Live Bake"
    bl_description = "Relight what the viewports show as you work; the last full bake is kept"
    bl_options: set[str] = set()  # it changes nothing in the file

    allow_scripts: bpy.props.BoolProperty(  # type: ignore[valid-type]
        name="Allow Scripts",
        description="Run the file's Python scripts and drivers in the live bake; only for files that you trust",
        options={"SKIP_SAVE"},
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        stop()
        allowed = self.allow_scripts
        try:
            with starting():
                prepare = lambda folder: copy_request(bpy.context, folder, [], allowed)  # noqa: E731
                live.link = Link(prepare, context.evaluated_depsgraph_get())
        except BakeError as error:
            live.error = str(error)
            self.report({"ERROR"}, live.error)
            return {"CANCELLED"}
        for name in _EVENTS:
            getattr(bpy.app.handlers, name).append(_updated)
        bpy.app.timers.register(_tick)
        context.window_manager.gi_preview.enabled = True
        return {"FINISHED"}


class GI_OT_live_stop(bpy.types.Operator):
    bl_idname = "gi.live_stop"
    bl_label = "Stop Live Bake"
    bl_description = "End the live bake, and show the last full bake again"

    def execute(self, context: bpy.types.Context) -> set[str]:
        stop()
        return {"FINISHED"}


@bpy.app.handlers.persistent
def stop(*_: object) -> None:
    link, live.link, live.error, live.folder, live.status = live.link, None, "", None, ("Starting", 0)
    if link:
        link.close()
        live.hidden.clear()
        for name in _EVENTS:
            getattr(bpy.app.handlers, name).remove(_updated)
        if bpy.app.timers.is_registered(_tick):
            bpy.app.timers.unregister(_tick)
        preview.show_live(None)


def _tick() -> float | None:
    if not (link := live.link):
        return None
    windows = bpy.context.window_manager.windows
    try:
        with starting():
            # A copy that is saved in the middle of a move would soon be out of date.
            tools = [tool.bl_idname for window in windows for tool in window.modal_operators if tool]
            calm = bpy.context.mode == "OBJECT" and not any(tool.startswith("TRANSFORM_OT") for tool in tools)
            link.exchange(bpy.context.evaluated_depsgraph_get(), _wishes(windows), calm)
        _show(link)
    except Exception as error:
        stop()
        live.error = " ".join(str(error).splitlines())
        state.redraw()
        if not isinstance(error, BakeError):
            raise
    return _TICK if live.link else None


def _wishes(windows: Any) -> dict[str, Any]:
    views, layer = [], bpy.context.view_layer
    for area in (area for window in windows if window.scene == bpy.context.scene for area in window.screen.areas):
        if area.type == "VIEW_3D" and preview.is_covered(area.spaces.active):
            if (key := area.spaces.active.as_pointer()) not in live.hidden:
                where = {"view_layer": layer, "viewport": area.spaces.active}
                live.hidden[key] = [obj.name for obj in layer.objects if not obj.visible_get(**where)]
            for region in (region for region in area.regions if region.type == "WINDOW" and region.data):
                view, projection = region.data.view_matrix, region.data.window_matrix
                if projection.determinant():  # zero until it has been drawn
                    matrices = {"view": [*map(list, view)], "projection": [*map(list, projection)]}
                    views.append(matrices | {"size": [region.width, region.height], "hidden": live.hidden[key]})
    return {"views": views, "whole": bpy.context.window_manager.gi_live_whole}


def _show(link: Link) -> None:
    if shown := link.shown:
        if live.folder != shown.bake_folder:
            live.folder = shown.bake_folder
            preview.show_live(live.folder)
        while shown.changed:
            sheet = shown.changed.pop()
            preview.set_live_light(sheet, shown.sheets[sheet])
    session = link.session
    if link.outdated:
        status = "Waiting to reload the scene" if bpy.context.mode == "OBJECT" else "Waiting for Object Mode", 0.0
    elif not session.answered:
        status = session.status.stage, 0.0
    else:
        status = (session.stage, session.fraction) if session.answered == session.sent else ("Updating", 0.0)
    if status != live.status:
        live.status = status
        state.redraw()


def _updated(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    # A render calls this from its own thread.
    if live.link and depsgraph.mode == "VIEWPORT":
        live.link.notice(depsgraph)
        live.hidden.clear()


def register() -> None:
    bpy.types.WindowManager.gi_live_whole = bpy.props.BoolProperty(
        name="Light Unseen Parts",
        description="Once all that is in view has converged, go on to the rest of the level",
    )
    bpy.app.handlers.load_pre.append(stop)


def unregister() -> None:
    stop()
    bpy.app.handlers.load_pre.remove(stop)
    del bpy.types.WindowManager.gi_live_whole


CLASSES = (GI_OT_live_start, GI_OT_live_stop)
