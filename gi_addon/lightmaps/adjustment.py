"""Look around each sample point with rays: how large a patch fits, where walls are, and if it is in a solid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..geometry.level import Level
from ..geometry.patches import Patches
from ..geometry.rays import Hits, RayScene
from ..util.arrays import Array, combine, dot, length, members, perpendicular, slices, unit
from ..util.threads import in_threads
from .samples import SamplePoints

# Steps to the eight neighbours; step k + 4 is the reverse of step k.
STEPS = np.array([(1, 0), (0, 1), (1, 1), (-1, 1), (-1, 0), (0, -1), (-1, -1), (1, -1)], np.int8)
_UPWARDS = unit(np.array([(0.1, 0.2, 1), (1, 0.4, 0.8), (-0.4, 1, 0.8), (-1, -0.4, 0.8), (0.4, -1, 0.8)]))
_PROBES = np.array([(0, 0), (1, 1), (-1, 1), (-1, -1), (1, -1)], np.float32) / 2
# In steps to the next sample. Larger catches decals that float higher, and wrongly invalidates narrow gaps.
_LID = 0.1
_WALL = 0.3  # a surface that is met more obliquely than this cosine is a slope, not a wall


@dataclass(frozen=True)
class AdjustedSamples:
    patches: Patches
    walls: Array  # (n, 8) distance to the nearest opaque wall along each of STEPS
    invalid: Array  # (n,) inside other geometry, with no way out within its own patch
    enclosed: Array  # (n,) and that geometry is closed, or lies right on top

    def take(self, rows: Array) -> "AdjustedSamples":
        return AdjustedSamples(self.patches.take(rows), self.walls[rows], self.invalid[rows], self.enclosed[rows])

    def put(self, rows: Array, other: "AdjustedSamples") -> None:
        self.patches.position[rows], self.patches.axes[rows] = other.patches.position, other.patches.axes
        self.walls[rows], self.invalid[rows], self.enclosed[rows] = other.walls, other.invalid, other.enclosed

    def unseen(self, brightness: Array, beside: Array | float, rows: Array | slice = slice(None)) -> Array:
        """Which invalid points are dark next to the light `beside` them. A lit one is in an outward-facing room."""
        # Some light gets in even there, under an edge or between faces that coincide.
        return self.invalid[rows] & (brightness <= np.where(self.enclosed[rows], 0.5, 0.05) * beside + 1e-9)


def adjust_samples(level: Level, points: SamplePoints, rays_at: Callable[[int], RayScene]) -> AdjustedSamples:
    """`rays_at` gives the geometry that is present while one LOD is lit."""
    position, axes = points.position.copy(), np.empty_like(points.axes)
    walls, (invalid, enclosed) = np.empty((len(points), 8), np.float32), np.empty((2, len(points)), bool)
    lod = np.array([instance.lod_level for instance in level.instances])[points.instance]

    def work(rays: RayScene, rows: Array) -> None:
        position[rows] += _safe_lift(rays, position[rows], points.lift[rows])
        patches = Patches(position[rows], points.normal[rows], points.axes[rows])
        view = _look(rays, patches)
        depth = 2 * (level.clearances[points.instance[rows]] + length(points.lift[rows]))
        _escape(rays, patches, view, depth, points.instance[rows])
        position[rows], invalid[rows], enclosed[rows] = patches.position, view.invalid, view.enclosed
        axes[rows] = patches.axes * view.room[..., None]
        walls[rows] = np.where(view.wall, view.distance, np.inf)

    for group in members(lod):
        in_threads(partial(work, rays_at(int(lod[group[0]]))), (group[rows] for rows in slices(len(group), 2**15)))
    return AdjustedSamples(Patches(position, points.normal, axes), walls, invalid, enclosed)


@dataclass(frozen=True)
class _View:
    distance: Array  # (n, 8)
    wall: Array  # (n, 8)
    back: Array  # (n, 8) an opaque back face
    invalid: Array  # (n,)
    enclosed: Array  # (n,)
    room: Array  # (n, 2)


def _safe_lift(rays: RayScene, position: Array, lift: Array) -> Array:
    height = length(lift)
    rows = np.flatnonzero(height > 1e-6)
    free = rays.cast(position[rows], unit(lift[rows]), 2 * height[rows]).distance
    lift[rows] *= np.minimum(free / (2 * height[rows]), 1)[:, None]
    return lift


def _step_lengths(patches: Patches) -> Array:
    return np.maximum(length(combine(STEPS, patches.axes)), 1e-12)


def _directions(patches: Patches) -> Array:
    steps = combine(STEPS, patches.axes)
    return np.where(length(steps)[..., None] > 1e-12, unit(steps), patches.normal[:, None])


def _look(rays: RayScene, patches: Patches) -> _View:
    hits = rays.cast(np.repeat(patches.position, 8, axis=0), _directions(patches).reshape(-1, 3))
    opaque = ~rays.see_through[hits.triangle]
    back = (opaque & (hits.facing > 0)).reshape(-1, 8)
    enclosed = (back & rays.solid[hits.triangle].reshape(-1, 8)).sum(axis=1) >= 2
    # Under a decal or a rug there is no room to look in, and no light.
    lids = _lids(rays, patches)
    enclosed |= lids[:, 0]
    invalid = enclosed.copy()

    # Cloth shows its back on some sides; a box without a bottom shows it on all, and overhead.
    rows = np.flatnonzero(~invalid & (back.sum(axis=1) >= 6))
    normal = patches.normal[rows]
    tangent = perpendicular(normal)
    upwards = combine(_UPWARDS, np.stack([tangent, np.cross(normal, tangent), normal], axis=1))
    above = rays.cast(np.repeat(patches.position[rows], len(_UPWARDS), axis=0), upwards.reshape(-1, 3))
    covered = ((above.facing > 0) & ~rays.see_through[above.triangle]).reshape(-1, len(_UPWARDS))
    invalid[rows] = back[rows].sum(axis=1) + covered.sum(axis=1) >= 8 + len(_UPWARDS) - 2
    wall = opaque & (np.abs(hits.facing) > _WALL)
    return _View(
        hits.distance.reshape(-1, 8),
        wall.reshape(-1, 8),
        back,
        invalid,
        enclosed,
        _room(patches, hits) * ~lids.any(axis=1, keepdims=True),
    )


def _lids(rays: RayScene, patches: Patches) -> Array:
    """(n, 5) whether something opaque lies right on top of each patch's centre and corners."""
    origins = patches.position[:, None] + combine(_PROBES, patches.axes)
    reach = _LID * length(patches.axes).min(axis=1)
    hits = rays.cast(origins.reshape(-1, 3), np.repeat(patches.normal, 5, axis=0), np.repeat(reach, 5))
    return ((hits.triangle >= 0) & ~rays.see_through[hits.triangle]).reshape(-1, 5)


def _escape(rays: RayScene, patches: Patches, view: _View, depth: Array, instance: Array) -> None:
    """Move invalid points, in place, to where part of their own patch lies in the open."""
    steps = _step_lengths(patches)
    exits = np.where(view.back & view.invalid[:, None], view.distance / steps, np.inf)
    for _ in range(3):
        way = exits.argmin(axis=1)
        rows = np.flatnonzero(view.invalid & (exits.min(axis=1) <= 0.5))
        way = way[rows]
        exits[rows, way] = np.inf
        stuck = patches.take(rows)
        travel = view.distance[rows, way] + 0.05 * steps[rows, way]
        moved = stuck.position + _directions(stuck)[np.arange(len(rows)), way] * travel[:, None]
        outside = _look(rays, Patches(moved, stuck.normal, stuck.axes))
        # The way out may lead past the surface's own edge, to the daylight side of a wall.
        below = rays.cast(moved, -stuck.normal, depth[rows] + travel / 2)
        good = ~outside.invalid & (rays.instance[below.triangle] == instance[rows])
        patches.position[rows[good]] = moved[good]
        for name, values in vars(outside).items():
            getattr(view, name)[rows[good]] = values[good]


def _room(patches: Patches, hits: Hits) -> Array:
    """(n, 2) shares of each patch's sides that keep it clear of the planes that its eight rays met."""
    near = np.flatnonzero(hits.distance <= 0.6 * _step_lengths(patches).ravel())
    gap = 0.9 * (hits.distance[near] * np.abs(hits.facing[near]))[:, None]
    reach = np.abs(dot(patches.axes[near // 8], hits.normal[near, None])) / 2
    shares = np.ones((len(hits.distance), 2), np.float32)
    # Each side may use half of the gap, or whatever the other leaves.
    shares[near] = np.minimum(np.maximum(gap / 2, gap - reach[:, ::-1]) / np.maximum(reach, 1e-20), 1)
    return shares.reshape(-1, 8, 2).min(axis=1)
