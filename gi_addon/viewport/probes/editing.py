"""What the artist's flags do to a baked volume. No light is traced: only visibility maps need rays."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...geometry.rays import Rays
from ...probes import edits, leaks, overlap
from ...probes.volume import State, Volume
from ...util.arrays import Array

LazyRays = Callable[[], tuple[Rays, Array]]  # the baked triangles, and the world position of their space's origin

_ALL = edits.ON | edits.OFF | edits.VISIBILITY | edits.NO_VISIBILITY | edits.FALLBACK
# The flags that each change sets, and those that it clears first.
_CHANGES = {
    "enable": (edits.ON, edits.OFF),
    "disable": (edits.OFF, edits.ON | edits.VISIBILITY | edits.FALLBACK),
    "add_visibility": (edits.VISIBILITY, edits.NO_VISIBILITY),
    "remove_visibility": (edits.NO_VISIBILITY, edits.VISIBILITY),
    "fallback": (edits.FALLBACK, 0),
    "no_fallback": (0, edits.FALLBACK),
    "reset": (0, _ALL),
}


def changed(flags: Array, chosen: Array | bool, change: str) -> Array:
    added, cleared = _CHANGES[change]
    return np.where(chosen, flags & (_ALL ^ cleared) | added, flags).astype(np.uint8)


def states(baked: Array, flags: Array) -> Array:
    """A probe that was not measured and is now wanted has only a neighbour's light, as a filled one has."""
    woken = (baked == State.OFF) | ((baked == State.CULLED) & (flags & edits.ON > 0))
    return np.select([flags & edits.OFF > 0, woken], [State.OFF, State.FILLED], baked).astype(np.uint8)


def mapped(baked: Array | bool, flags: Array) -> Array:
    """Which probes have a visibility map, given which were baked with one."""
    return (baked & (flags & (edits.NO_VISIBILITY | edits.OFF) == 0)) | (flags & edits.VISIBILITY > 0)


def flags_of(volume: Volume) -> Array:
    """Flags that leave a volume as it was baked."""
    flags = np.where(volume.state == State.OFF, edits.OFF, 0).astype(np.uint8)
    flags[volume.fallback : volume.fallback + 1] |= edits.FALLBACK
    return flags


def apply(baked: Sequence[Volume], flags: Sequence[Array], rays: LazyRays) -> list[Volume]:
    """All volumes of a bake as their flags leave them. One that they do not change is returned itself."""
    if not baked:
        return []
    edited = [_apply(volume, own, rays) for volume, own in zip(baked, flags, strict=True)]
    marked = overlap.with_fallback(edited, flags)
    return [old if old.fallback == new.fallback else new for old, new in zip(edited, marked, strict=True)]


def _apply(volume: Volume, flags: Array, rays: LazyRays) -> Volume:
    state, has_map = states(volume.state, flags), volume.visibility >= 0
    if (state != volume.state).any():
        volume = leaks.hold_nearest(replace(volume, state=state))
    wanted = mapped(has_map, flags)
    if (wanted & ~has_map).any():
        return leaks.with_maps(volume, wanted, *rays())
    if (wanted != has_map).any():
        return replace(volume, visibility=np.where(wanted, volume.visibility, -1))
    return volume
