"""Which volume lights a point, where several overlap or none reaches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..encodings.probes import STORED
from ..util.arrays import Array
from . import edits
from .kinds import KINDS
from .volume import Shade, State, Volume


def precedence(volumes: Sequence[Volume]) -> list[Volume]:
    """Those that hold light: the higher priority first, and of equals the finer. Bounces alone come last."""
    lit = (volume for volume in volumes if KINDS[volume.kind].holds_light)
    return sorted(lit, key=lambda v: (KINDS[v.kind].bounce_only, -v.priority, float(v.grid.cell.prod())))


def shares(volumes: Sequence[Volume], points: Array) -> Array:
    """(volumes + 1, n) how much of each point's light comes from each volume, and last from the fallback probe."""
    result = np.vstack([np.zeros((len(volumes), len(points))), np.ones(len(points))])
    for volume in precedence(volumes):
        fade = volume.fade(points)
        result[volumes.index(volume)], result[-1] = result[-1] * fade, result[-1] * (1 - fade)
    return result


def sample_all(volumes: Sequence[Volume], points: Array, normals: Array, shade: Shade) -> Array:
    *inside, outside = shares(volumes, points)[..., None]
    total = np.zeros((len(points), 3))
    for volume, share in zip(volumes, inside, strict=True):
        total += share * volume.sample(points, normals, shade)
        if volume.fallback >= 0:
            total += outside * shade(STORED[volume.encoding], volume.values[[volume.fallback] * len(points)])
    return total


def with_fallback(volumes: Sequence[Volume], flags: Sequence[Array]) -> list[Volume]:
    """Mark the artist's fallback probe, or else a top corner of the largest volume, which is likeliest outdoors."""
    if not any(KINDS[volume.kind].holds_light for volume in volumes):
        return list(volumes)
    marked = [
        np.flatnonzero(own & edits.FALLBACK * KINDS[v.kind].holds_light) for v, own in zip(volumes, flags, strict=True)
    ]
    owner = next((number for number, probes in enumerate(marked) if len(probes)), None)
    if owner is None:
        volume = max(
            precedence(volumes),
            key=lambda v: (
                (v.state <= State.MOVED).any(),
                not KINDS[v.kind].bounce_only,
                v.grid.size.prod(),
                -volumes.index(v),
            ),
        )
        owner = volumes.index(volume)
        height = np.round(volume.grid.positions()[:, 2] / volume.grid.cell.min())
        marked[owner] = np.lexsort((-height, volume.state > State.MOVED))
    return [replace(v, fallback=int(marked[owner][0]) if n == owner else -1) for n, v in enumerate(volumes)]
