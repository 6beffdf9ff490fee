"""Keep each scene's `Editor` up to date, and draw it. Nothing here is in the artist's file."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any
from zipfile import BadZipFile

import bpy
import numpy as np

from ...errors import InputError
from ...scene.properties import probe_role
from ...util.arrays import Array
from .. import session
from . import drawing, marks
from .editor import Editor
from .holders import Holder, read_holders
from .sets import Filter, ProbeSet
from .stored import Stored


@dataclass(frozen=True)
class Slice:
    volume: str
    axis: int
    position: float  # from 0 to 1 along that axis of the box


@dataclass(frozen=True)
class Options:
    show: bool = False  # if not, only selected volumes show their grid
    by_state: bool = False
    radius: float = 0.15  # of the distance between probes
    nearest: int = 0
    tetrahedra: bool = False
    filter: Filter = field(default_factory=Filter)
    slice: Slice | None = None


@dataclass
class Tracked:
    editor: Editor = field(default_factory=Editor)
    holders: dict[str, list[Holder]] = field(default_factory=dict)  # by view layer, until the scene changes
    bake: Any = None
    stored: Stored | None = None
    given: dict[str, Any] = field(default_factory=dict)  # the volumes that the preview has
    error: str = ""


@dataclass
class State:
    options: Callable[[Any], Options] = lambda context: Options()
    scenes: dict[int, Tracked] = field(default_factory=dict)
    outline: tuple[int, Array] | None = None  # a region's address, and the box or lasso being dragged in it


state = State()
_registered = ExitStack()


def register(options: Callable[[Any], Options]) -> None:
    state.options = options
    handle = bpy.types.SpaceView3D.draw_handler_add(_draw_marks, (), "WINDOW", "POST_PIXEL")
    _registered.callback(bpy.types.SpaceView3D.draw_handler_remove, handle, "WINDOW")
    handlers = bpy.app.handlers
    for listeners, listener in (
        (session.passes, _draw),
        (handlers.depsgraph_update_post, _updated),
        (handlers.frame_change_post, reread),
        (handlers.undo_post, reread),
        (handlers.redo_post, reread),
        (handlers.load_pre, _release),
    ):
        listeners.append(listener)
        _registered.callback(listeners.remove, listener)


def unregister() -> None:
    _registered.close()
    _release()
    drawing.release()


def holders(context: bpy.types.Context) -> list[Holder]:
    known, layer = _tracked(context).holders, context.view_layer
    if layer.name not in known:
        known[layer.name] = read_holders(context.scene, layer)
    return known[layer.name]


def editor(context: bpy.types.Context) -> Editor:
    """Up to date with the scene and the bake. The lit preview gets its edits."""
    tracked, bake = _tracked(context), session.relit(context).preview.bake
    found = tracked.editor
    try:
        if bake is not tracked.bake or (bake and tracked.stored and tracked.stored is not bake.probes.stored):
            tracked.bake, tracked.stored, tracked.error = bake, None, ""
            tracked.stored = bake.probes.stored if bake else None
            tracked.given = dict(tracked.stored.volumes) if tracked.stored else {}
        found.follow(holders(context), tracked.stored)
    except (InputError, OSError, EOFError, ValueError, LookupError, TypeError, BadZipFile) as error:
        tracked.stored = None
        tracked.error = str(error) if isinstance(error, InputError) else f"The bake is damaged ({error}); bake again"
        found.follow(holders(context), None)
    found.filter = state.options(context).filter
    for name, volume in found.volumes.items():
        if tracked.given[name] is not volume:
            tracked.given[name] = volume
            session.replace_probes(context.scene, name, volume)
    return found


def error(context: bpy.types.Context) -> str:
    return _tracked(context).error


def sliced(context: bpy.types.Context) -> ProbeSet | None:
    """The volume that the slice plane is in: the named one, or else the first."""
    if wanted := state.options(context).slice:
        volumes = [probes for probes in editor(context).visible if probes.baked and probes.grid]
        return min(volumes, key=lambda probes: probes.name != wanted.volume, default=None)
    return None


def eye(region_data: Any) -> Array:
    return np.array(region_data.view_matrix.inverted_safe().translation)


@bpy.app.handlers.persistent
def reread(*_: object) -> None:
    for tracked in list(state.scenes.values()):
        tracked.holders = {}


def _tracked(context: bpy.types.Context) -> Tracked:
    if context.scene.session_uid not in state.scenes:
        state.scenes[context.scene.session_uid] = Tracked()
    return state.scenes[context.scene.session_uid]


def _draw(frame: Any) -> None:
    context = frame.context
    options, overlays = state.options(context), context.space_data.overlay.show_overlays
    outlined = {holder.uid for holder in holders(context) if holder.selected and holder.grid}
    tracked = _tracked(context)
    # A volume with no edits may still have been baked with some.
    lit = context.window_manager.gi_preview.enabled and (tracked.given or holders(context))
    if not (options.show or options.slice or outlined or lit):
        return
    found = editor(context)
    if not overlays:
        return
    with drawing.solid():
        if options.slice and (probes := sliced(context)):
            drawing.slice_plane(frame, probes, options.slice.axis, options.slice.position)
        for holder in found.holders:
            if holder.grid and holder.visible and holder.uid in outlined:
                drawing.grid_lines(holder.grid)
        at = eye(context.region_data)
        reach = found.reach(at, options.nearest) if options.show else np.inf
        for probes in found.visible:
            if options.show:
                drawing.spheres(frame, probes, probes.shown(found.filter), options.radius, options.by_state, at, reach)
                drawing.bounds(probes, options.tetrahedra)
            elif probes.holder and probes.holder.uid in outlined and probes.grid:
                drawing.spheres(frame, probes, probes.shown(Filter()), drawing.DOT, True, at, reach)
        if options.show and options.filter.box:
            drawing.filter_box(*np.array(options.filter.box))


def _draw_marks() -> None:
    context = bpy.context
    if state.outline and state.outline[0] == context.region.as_pointer():
        marks.outline(state.outline[1])
    found = _tracked(context).editor
    if found.spot and context.space_data.overlay.show_overlays and state.options(context).show:
        marks.weights(context, found.spot, found.influences)


@bpy.app.handlers.persistent
def _updated(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    """Moving an ordinary object leaves the list as it is, since reading it visits every object."""
    tracked = state.scenes.get(scene.session_uid)
    if depsgraph.mode != "VIEWPORT" or not tracked:
        return
    known = {holder.uid for listed in tracked.holders.values() for holder in listed}
    for update in depsgraph.updates:
        block = update.id.original
        ours = isinstance(block, bpy.types.Object) and (probe_role(block) or block.session_uid in known)
        if ours or isinstance(block, bpy.types.Scene | bpy.types.Collection):
            reread()
            return


@bpy.app.handlers.persistent
def _release(*_: object) -> None:
    state.scenes.clear()
    state.outline = None
