"""A baked light volume, and how shaders blend its probes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from ..encodings.probes import STORED, Encoding
from ..util.arrays import Array
from .grid import Grid
from .visibility import NORMAL_BIAS, SIDE, seen


class State(IntEnum):
    VALID = 0
    MOVED = 1  # measured beside the geometry that it was in
    FILLED = 2  # in geometry; holds the light of the neighbours that it sees
    BURIED = 3  # deep in geometry; black
    CULLED = 4  # seen from nowhere that agents go; holds the light of the nearest measured probe
    OFF = 5  # by the artist; likewise


# By state. None is 0, so that some probe always answers.
WEIGHTS = np.array([1, 1, 1e-3, 1e-3, 1e-12, 1e-12], np.float32)
LEAST_TRILINEAR = 1e-5
# In the corner of a room, all eight probes may be outside. Then a ninth, from behind the wall, outweighs them.
NINTH = 1e-3

Shade = Callable[[Encoding, Array], Array]  # an encoding and (n, channels) values → (n, 3)


@dataclass(frozen=True, eq=False)
class Volume:
    """Arrays have a row per probe, in the grid's order."""

    name: str
    grid: Grid
    encoding: str
    values: Array  # (probes, channels)
    state: Array  # (probes,) `State`
    offset: Array  # (probes, 3) from the cell's centre to where it was measured, along world axes
    visibility: Array  # (probes,) index into `maps`, or −1
    maps: Array  # (m, SIDE, SIDE, 3)
    behind: Array  # (probes,) the probe of most different light that a wall hides from it, or −1
    priority: int = 0
    blend: float = 0.0  # Blender units outside the box over which it fades
    fallback: int = -1  # the probe that lights what is outside all volumes, if this volume has it
    kind: str = "baked"
    more: dict[str, Array] = field(default_factory=dict)  # what its kind stores besides; read only on request

    @staticmethod
    def black(name: str, grid: Grid, encoding: str) -> "Volume":
        count = len(grid)
        values, offset = (np.zeros((count, width), np.float32) for width in (STORED[encoding].CHANNELS, 3))
        none, maps = np.full(count, -1, np.int32), np.empty((0, SIDE, SIDE, 3), np.float32)
        return Volume(name, grid, encoding, values, np.zeros(count, np.uint8), offset, none, maps, none)

    @cached_property
    def positions(self) -> Array:
        return self.grid.positions() + self.offset

    def weights(self, points: Array, normals: Array) -> tuple[Array, Array]:
        """The (n, 9) probes that light world points with these unit normals, and their weights, which sum to 1."""
        probes, weights = self.grid.corners(points)
        nearest = np.arange(len(points)), weights.argmax(axis=1)
        weights, visible = (weights + LEAST_TRILINEAR) * WEIGHTS[self.state[probes]], np.ones(weights.shape)
        row, corner = np.nonzero(self.visibility[probes] >= 0)
        if len(row):
            probe, bias = probes[row, corner], NORMAL_BIAS * float(self.grid.cell.min())
            offset = (points + bias * normals)[row] - self.positions[probe]
            visible[row, corner] = seen(self.maps, self.visibility[probe], offset, bias)
        weights *= visible
        ninth = self.behind[probes[nearest]]
        lack = np.maximum(NINTH * (1 - visible[nearest]) - weights.sum(axis=1), 0)
        probes = np.column_stack([probes, np.maximum(ninth, 0)])
        weights = np.column_stack([weights, lack * WEIGHTS[self.state[ninth]] * (ninth >= 0)])
        return probes, weights / weights.sum(axis=1, keepdims=True)

    def fade(self, points: Array) -> Array:
        """(n,) 1 in the box, falling to 0 outside it."""
        return np.clip(1 - self.grid.outside(points) / max(self.blend, 1e-9), 0, 1)

    def sample(self, points: Array, normals: Array, shade: Shade) -> Array:
        probes, weights = self.weights(points, normals)
        return shade(STORED[self.encoding], np.einsum("nk,nkc->nc", weights, self.values[probes]))


def precedence(volumes: Sequence[Volume]) -> list[Volume]:
    """Those that hold light: the higher priority first, and of equals the finer. Bounces alone come last."""
    lit = (volume for volume in volumes if volume.kind != "occlusion")
    return sorted(lit, key=lambda v: (v.kind == "propagation", -v.priority, float(v.grid.cell.prod())))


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
