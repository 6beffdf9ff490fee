"""Redraws and timers."""

from collections.abc import Callable

import bpy


class Timer:
    """Blender tells timers apart by identity, and each lookup of a method makes a new object, so one is kept."""

    def __init__(self, callback: Callable[[], float | None]) -> None:
        """`callback` returns the seconds until its next call, or None to stop."""
        self._callback = callback

    @property
    def running(self) -> bool:
        return bpy.app.timers.is_registered(self._callback)

    def start(self, seconds: float = 0) -> None:
        if not self.running:
            bpy.app.timers.register(self._callback, first_interval=seconds)

    def stop(self) -> None:
        if self.running:
            bpy.app.timers.unregister(self._callback)


def redraw_viewports() -> None:
    # While Blender starts, bpy.data has no collections.
    for manager in getattr(bpy.data, "window_managers", ()):
        for window in manager.windows:
            for area in window.screen.areas:
                if area.type == "VIEW_3D":
                    area.tag_redraw()


def redraw_sidebars() -> None:
    """And the status bar, but not the viewports, which may be slow to draw."""
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if area.type == "VIEW_3D" and region.type == "UI":
                    region.tag_redraw()
    # Python can redraw the status bar only by clearing its hints, which another running tool may own.
    window = bpy.context.window
    if window and all(running.bl_idname.startswith("GI_OT_") for running in window.modal_operators if running):
        window.workspace.status_text_set_internal(None)
