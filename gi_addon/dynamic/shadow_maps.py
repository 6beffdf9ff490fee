"""Reflective shadow maps: the surfaces that a lamp lights, as small lamps of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..encodings.probes.directions import spiral
from ..probes.grid import Grid
from ..util.arrays import Array, length, perpendicular
from .direct import area_fade, spot_fade
from .scenery import AlbedoScene

_TEXELS, _LEAST, _MOST = 2**18, 2**10, 2**16  # of all lamps' maps together, and the bounds on one


@dataclass(frozen=True)
class Reflectors:
    position: Array  # (n, 3) world space
    normal: Array  # (n, 3) on the lit side
    flux: Array  # (n, 3) the radiance that each sends out, times its area


def reflectors(scenery: AlbedoScene, grid: Grid, lamps: Sequence[Mapping[str, Any]]) -> Reflectors:
    """One for each texel of each lamp's map. Lamps are as the manifest describes them."""
    lamps = [lamp for lamp in lamps if lamp["mode"] != "ignore" and lamp["power"] > 0]
    count, found = int(np.clip(_TEXELS / max(len(lamps), 1), _LEAST, _MOST)), [[np.empty((0, 3))] * 3]
    for lamp in lamps:
        if lamp["type"] == "sun":
            points, ways, flux = _sun_rays(scenery, grid, np.array(lamp["direction"]), count)
        else:
            points, ways, flux = _lamp_rays(lamp, count)
        hits = scenery.cast(points, ways)
        rows = np.flatnonzero(hits.triangle >= 0)
        color = np.multiply(lamp["color"], lamp["power"] * lamp["bounce_multiplier"] / np.pi)
        found.append(
            [
                points[rows] + ways[rows] * hits.distance[rows, None],
                hits.normal[rows] * -np.sign(hits.facing[rows, None]),
                scenery.colors[hits.triangle[rows], :3] * flux[rows, None] * color,
            ]
        )
    return Reflectors(*map(np.concatenate, zip(*found, strict=True)))


def _sun_rays(scenery: AlbedoScene, grid: Grid, way: Array, count: int) -> tuple[Array, Array, Array]:
    """Parallel rays over the grid's outline, from beyond everything, each with its area."""
    across = perpendicular(way)
    frame = np.stack([across, np.cross(way, across)])
    sides = np.abs(frame @ grid.axes) @ grid.size
    # A lattice with no rows, which would beat against the cells.
    step = np.arange(count) + 0.5
    spots = (np.column_stack([step / count, step * (np.sqrt(5) - 1) / 2 % 1]) - 0.5) * sides
    far = length(grid.center - scenery.origin) + scenery.rays.radius + 1
    return grid.center + spots @ frame - far * way, np.tile(way, (count, 1)), np.full(count, sides.prod() / count)


def _lamp_rays(lamp: Mapping[str, Any], count: int) -> tuple[Array, Array, Array]:
    """Rays over the lamp's cone, each with its share of a watt."""
    edge = max(np.cos(lamp["spot_angle"] / 2), 0 if lamp["type"] == "area" else -1)
    local, axis = spiral(count), np.array(lamp["direction"])
    cosine = edge + (1 - edge) * (local[:, 2] + 1) / 2
    across = perpendicular(axis)
    sideways = local[:, :2] @ np.stack([across, np.cross(axis, across)])
    ways = sideways * (np.sqrt(1 - cosine**2) / length(sideways))[:, None] + cosine[:, None] * axis
    share = np.full(count, (1 - edge) / 2 / count)
    if lamp["type"] == "area":
        share *= 4 * area_fade(lamp, cosine)
    elif lamp["type"] == "spot":
        share *= spot_fade(lamp, cosine)
    return np.tile(lamp["position"], (count, 1)), ways, share
