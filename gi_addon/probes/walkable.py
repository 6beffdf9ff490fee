"""Keep only the probes that agents can reach or see. Positions are in centred space."""

import numpy as np

from ..geometry.rays import Rays
from ..geometry.triangles import area_vectors, areas, interpolate
from ..util.arrays import Array, unique_rows, unit
from .validity import clear_between

_UP = np.array([0.0, 0, 1])
_MOST_PLACES = 200_000  # on the ground; beyond, they are spread more thinly, to bound memory
_NEAR, _FAR = 12, 36  # viewpoints that each probe tries; more find narrower views, for a ray each


def gentle_slopes(corners: Array, max_slope: float) -> Array:
    """Those of (t, 3, 3) triangles that face up within `max_slope` degrees."""
    return corners[unit(area_vectors(corners))[:, 2] >= np.cos(np.radians(max_slope)) - 1e-6]


def places(corners: Array, spacing: float) -> Array:
    """(n, 3) points spread over (t, 3, 3) triangles, about `spacing` apart."""
    area = areas(corners)
    spacing = max(spacing, float(np.sqrt(area.sum() / _MOST_PLACES)))
    triangle = np.repeat(np.arange(len(corners)), np.ceil(4 * area / spacing**2).astype(int))
    points = interpolate(corners[triangle], np.random.default_rng(0).dirichlet((1, 1, 1), len(triangle)))
    return points[unique_rows(np.floor(points / spacing).astype(np.int64))[0]]


def with_headroom(rays: Rays, ground: Array, height: float) -> Array:
    """The places where an agent can stand: under no low ceiling, and in no solid."""
    hits = rays.cast(ground + 0.02 * height * _UP, np.broadcast_to(_UP, ground.shape))
    return ground[(hits.distance >= 0.98 * height) & (hits.facing <= 0)]


def in_sight(rays: Rays, positions: Array, ground: Array, height: float) -> Array:
    """(n,) which probes can be seen by an agent of this height, standing at one of the `ground` places."""
    from scipy.spatial import cKDTree

    seen = np.zeros(len(positions), bool)
    if not len(ground):
        return seen
    eyes = np.concatenate([ground + share * height * _UP for share in (0.25, 0.9)])
    near = cKDTree(eyes).query(positions, list(range(1, min(_NEAR, len(eyes)) + 1)))[1]
    random = np.random.default_rng(0)
    for attempt in range(near.shape[1] + _FAR):
        rows = np.flatnonzero(~seen)
        eye = near[rows, attempt] if attempt < near.shape[1] else random.integers(len(eyes), size=len(rows))
        seen[rows] = clear_between(rays, eyes[eye], positions[rows])
    return seen
