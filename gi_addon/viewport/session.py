"""The draw handlers, and what they keep between redraws. None of it is in the artist's file."""

import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import bpy
import gpu

from ..errors import InputError
from ..probes.volume import Volume
from ..store.manifest import NAME
from ..util.arrays import Array
from . import backdrop, shaders
from .baked import BakedLevel
from .display import Display
from .preview import Look, Preview, eye

_WATCH = 0.5  # seconds between looks at the bake folder
_LOADING = 0.15  # seconds of a redraw that may go to decoding images


@dataclass
class Shown:
    """What one scene shows."""

    stamp: tuple[Any, ...]
    preview: Preview
    error: str = ""


@dataclass
class State:
    locate: Callable[[Any], Path | None] = lambda scene: None
    look: Callable[[Any], Look | None] = lambda context: None
    scenes: dict[int, Shown] = field(default_factory=dict)
    live: Path | None = None
    displays: dict[int | None, Display] = field(default_factory=dict)
    framebuffer: Any = None


@dataclass(frozen=True)
class Frame:
    """What a pass gets."""

    context: Any

    @property
    def bake(self) -> BakedLevel | None:
        return shown(self.context.scene).preview.bake

    @property
    def display(self) -> Display:
        return _display(self.context.scene)

    @property
    def view_projection(self) -> Any:
        return self.context.region_data.perspective_matrix

    @property
    def eye(self) -> tuple[float, ...]:
        return eye(self.context.region_data.view_matrix, self.context.region_data.window_matrix)


passes: list[Callable[[Frame], None]] = []  # drawn over the level in every 3D Viewport, preview or not
_state = State()
_registered = ExitStack()


def register(locate: Callable[[Any], Path | None], look: Callable[[Any], Look | None]) -> None:
    """`locate` finds a scene's bake folder, and `look` says from a context what to show, if anything."""
    _state.locate, _state.look = locate, look
    for callback, stage in ((_before, "PRE_VIEW"), (_after, "POST_VIEW")):
        handle = bpy.types.SpaceView3D.draw_handler_add(callback, (), "WINDOW", stage)
        _registered.callback(bpy.types.SpaceView3D.draw_handler_remove, handle, "WINDOW")
    events = {"depsgraph_update_post": _updated, "frame_change_post": _updated, "load_pre": release}
    for name, handler in (events | {"undo_post": _undone, "redo_post": _undone}).items():
        getattr(bpy.app.handlers, name).append(handler)
        _registered.callback(getattr(bpy.app.handlers, name).remove, handler)


def unregister() -> None:
    _registered.close()
    release()
    shaders.surface.cache_clear()
    backdrop.release()
    redraw()


@bpy.app.handlers.persistent
def release(*_: object) -> None:
    """Give back the memory. What is needed again is loaded again."""
    _state.scenes.clear()
    _state.displays.clear()
    _state.live = _state.framebuffer = None
    for timer in (_watch, redraw):
        if bpy.app.timers.is_registered(timer):
            bpy.app.timers.unregister(timer)


def shown(scene: bpy.types.Scene) -> Shown:
    """Brought up to date with the folder."""
    stamp, current = _stamp(scene), _state.scenes.get(scene.session_uid)
    if current is None or current.stamp != stamp:
        earlier = current.preview.bake if current else None
        current = _state.scenes[scene.session_uid] = Shown(stamp, Preview(None))
        if stamp:
            with _reporting(current):
                current.preview = Preview(BakedLevel(stamp[0], earlier))
    return current


def relit(context: bpy.types.Context) -> Shown:
    """As `shown`, with its transfer and propagation volumes lit by the scene as it is."""
    current = shown(context.scene)
    with _reporting(current):
        current.preview.relight(context.scene, context.view_layer)
    _schedule(_watch, _WATCH)
    return current


def change_notes(context: bpy.types.Context) -> list[str]:
    current = shown(context.scene)
    with _reporting(current):
        return current.preview.changes(context.scene, context.view_layer).notes
    return []


def show_live(folder: Path | None) -> None:
    """Show this folder instead of the last bake."""
    _state.live = folder
    redraw()


def set_live_light(sheet: int, image: Array) -> None:
    """Replace the plain light of a sheet with (height, width, 3) values, top row first."""
    if _state.live and (bake := shown(bpy.context.scene).preview.bake):
        bake.replace_light(sheet, image)
        redraw()


def replace_probes(scene: bpy.types.Scene, name: str, volume: Volume) -> None:
    """Light surfaces with an edited volume. The level is drawn before the probes, so it takes another redraw."""
    if bake := shown(scene).preview.bake:
        bake.probes.replace(name, volume)
        _schedule(redraw, 0)


def redraw() -> None:
    for manager in getattr(bpy.data, "window_managers", ()):
        for window in manager.windows:
            for area in window.screen.areas:
                if area.type == "VIEW_3D":
                    area.tag_redraw()


def is_covered(space: Any) -> bool:
    """Whether the preview replaces this viewport's picture. Rendered shading is left for comparison."""
    return space.shading.type == "MATERIAL" or (space.shading.type == "SOLID" and not space.shading.show_xray)


@contextmanager
def _reporting(current: Shown) -> Iterator[None]:
    """A damaged bake is put aside, so that the panel says so once instead of every redraw failing."""
    try:
        yield
    except (InputError, OSError, EOFError, ValueError, LookupError, TypeError, struct.error, BadZipFile) as error:
        if current.error:
            raise
        current.error = str(error) if isinstance(error, InputError) else f"The bake is damaged ({error}); bake again"
        current.preview = Preview(None)
        _schedule(redraw, 0)


def _stamp(scene: bpy.types.Scene) -> tuple[Any, ...]:
    if folder := _state.live or _state.locate(scene):
        with suppress(OSError):
            status = (folder / NAME).stat()
            return folder, status.st_mtime_ns, status.st_size
    return ()


def _display(scene: bpy.types.Scene) -> Display:
    key = scene and scene.session_uid
    if key not in _state.displays:
        _state.displays[key] = Display()
    return _state.displays[key].follow(scene) if scene else _state.displays[key]


def _schedule(timer: Callable[[], Any], seconds: float) -> None:
    if not bpy.app.timers.is_registered(timer):
        bpy.app.timers.register(timer, first_interval=seconds)


def _before() -> None:
    # Later handlers are given the overlays' buffer. This one lies under outlines, wires and the grid.
    _state.framebuffer = gpu.state.active_framebuffer_get()


def _after() -> None:
    context = bpy.context
    framebuffer, _state.framebuffer = _state.framebuffer, None
    if framebuffer and (look := _state.look(context)) and is_covered(context.space_data):
        _schedule(_watch, _WATCH)
        current = shown(context.scene)
        if current.preview.bake or look.view == "density":
            with _reporting(current), framebuffer.bind():
                _draw_level(context, current.preview, look, framebuffer)
    for draw in passes:
        gpu.state.depth_test_set("LESS_EQUAL")
        draw(Frame(context))


def _draw_level(context: bpy.types.Context, preview: Preview, look: Look, framebuffer: Any) -> None:
    # First, since the temporary data below may tag the graph, and Blender cannot update it while it draws.
    space, region, depsgraph = context.space_data, context.region_data, context.evaluated_depsgraph_get()
    if preview.meshes.materials.load_images(_LOADING):
        _schedule(redraw, 0)
    # In Material Preview, Blender applies the view transform to this buffer itself.
    display = _display(context.scene if look.shows_light and space.shading.type == "SOLID" else None)
    theme = context.preferences.themes[0].view_3d.space.gradients.high_gradient
    backdrop.wipe(framebuffer, theme.copy().from_srgb_to_scene_linear())
    preview.draw(depsgraph, region.view_matrix, region.window_matrix, look, display, space)


def _watch() -> float | None:
    """A bake may end at any time, here or on the command line."""
    for scene in bpy.data.scenes:
        if (current := _state.scenes.get(scene.session_uid)) and current.stamp != _stamp(scene):
            shown(scene)
            redraw()
        elif current and current.preview.poll(scene):
            redraw()
    return _WATCH if _state.scenes else None


@bpy.app.handlers.persistent
def _updated(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    # A render calls this from its own thread.
    if depsgraph.mode == "VIEWPORT":
        for current in _state.scenes.values():
            current.preview.notice(depsgraph)


@bpy.app.handlers.persistent
def _undone(*_: object) -> None:
    for current in _state.scenes.values():
        current.preview.forget_scene()
