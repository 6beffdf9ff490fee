"""Triangles with a colour each, for the light that is worked out without Cycles."""

from dataclasses import dataclass

import numpy as np

from ..geometry.rays import Hits, Rays
from ..util.arrays import Array, slices
from ..util.threads import in_threads

_LAYERS = 16  # see-through surfaces that a ray may pass; more see further into foliage, for a cast each
_RAYS = 2**17  # cast together; more spend less time in Python, and more memory in each thread


@dataclass(frozen=True)
class AlbedoScene:
    rays: Rays
    colors: Array  # (t + 1, 4) albedo and opacity; the last row is zero, for a miss's index of −1
    origin: Array  # (3,) the zero of the rays' space. Points given to this class are in world space.

    def cast(self, points: Array, directions: Array, reach: Array | float = 1e30, dither: bool = True) -> Hits:
        """A ray passes a see-through triangle by chance, or without `dither` if it is less than half opaque."""
        points, reach = points - self.origin, np.broadcast_to(reach, len(points))
        hits, random = self.rays.cast(points, directions, reach), np.random.default_rng(0)
        rows = np.flatnonzero(hits.triangle >= 0)
        for _ in range(_LAYERS):
            opacity = self.colors[hits.triangle[rows], 3]
            rows = rows[opacity < (random.random(len(rows), np.float32) if dither else 0.5)]
            if not len(rows):
                break
            gone = hits.distance[rows] + 1e-5 * (1 + np.abs(points[rows]).max(axis=1) + hits.distance[rows])
            onward = points[rows] + directions[rows] * gone[:, None]
            beyond = self.rays.cast(onward, directions[rows], np.maximum(reach[rows] - gone, 0))
            for name, values in vars(beyond).items():
                getattr(hits, name)[rows] = values + gone if name == "distance" else values
            rows = rows[beyond.triangle >= 0]
        return hits

    def open_directions(self, points: Array, directions: Array, reach: float = 1e30) -> Array:
        """(n, ⌈k / 8⌉) packed bits, lowest first: whether each of (k, 3) directions is open from (n, 3) points."""
        bits = np.empty((len(points), -(-len(directions) // 8)), np.uint8)

        def work(rows: slice) -> None:
            count = rows.stop - rows.start
            hits = self.cast(np.repeat(points[rows], len(directions), axis=0), np.tile(directions, (count, 1)), reach)
            bits[rows] = np.packbits(hits.triangle.reshape(count, -1) < 0, axis=1, bitorder="little")

        in_threads(work, slices(len(points), max(_RAYS // len(directions), 1)))
        return bits


def open_sums(bits: Array, weights: Array) -> Array:
    """(n, c) sums of the rows of (k, c) weights whose direction is open, from `AlbedoScene.open_directions`."""
    sums, weights = np.empty((len(bits), weights.shape[1]), np.float32), weights.astype(np.float32)
    for rows in slices(len(bits), 1024):
        sums[rows] = np.unpackbits(bits[rows], 1, len(weights), "little").astype(np.float32) @ weights
    return sums
