"""Bake the volumes and point clouds of a plan."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..basis.volumes import ENCODINGS, sh2
from ..basis.volumes.directions import AXES
from ..basis.volumes.specular import dominant_light
from ..errors import Notice
from ..geometry.arrays import Array, slices
from ..geometry.mesh import transform_points
from ..geometry.rays import Blockers
from ..probes import cloud, edits, leaks, placement, validity, visibility, walkable
from ..probes.cloud import Cloud
from ..probes.sources import CloudSource, VolumeSource
from ..probes.volume import State, Volume
from ..settings.probes import CloudEntry, VolumeEntry
from .plan import Plan
from .progress import Progress
from .tracing import BATCH, Tracer

_PLACING, _GUARDING = 4e-5, 1e-5  # guessed seconds per probe
_CLEARANCE = 0.02  # of a cell, and at most in metres, that a probe keeps from surfaces
_GLIMPSE_SAMPLES = 16


def probe_cost(plan: Plan, tracer: Tracer) -> float:
    counts = [(len(source.grid), ENCODINGS[source.entry.encoding].NORMALS) for source in plan.sources.volumes]
    counts += [(len(source), sh2.NORMALS) for source in plan.sources.clouds]
    tracing = sum(tracer.probe_cost(count * len(normals), _samples(plan, normals)) for count, normals in counts)
    return tracing + plan.sources.count * (_PLACING + _GUARDING)


def _samples(plan: Plan, normals: Array) -> int:
    """Per normal, so that a probe gets about twelve times a texel's paths whatever its encoding."""
    return max(round(plan.settings.samples * 2.0 ** round(np.log2(12 / len(normals)))), 1)


class ProbeBaker:
    def __init__(self, plan: Plan, tracer: Tracer, progress: Progress) -> None:
        self._plan, self._tracer, self._progress = plan, tracer, progress
        self._origin, self._unit = plan.level.origin, plan.level.meters_per_unit
        self.notices: list[Notice] = []

    @cached_property
    def _rays(self) -> Blockers:
        return Blockers(self._plan.level, opaque=True)

    def volumes(self) -> list[Volume]:
        sources = self._plan.sources.volumes
        if not sources:
            return []
        flags = [edits.load(source.edits, source.grid.resolution) for source in sources]
        volumes = list(map(self._volume, sources, flags))
        with self._progress.step("Looking for leaks", "visibility", _GUARDING * sum(map(len, flags))):
            budget = self._plan.settings.placement.visibility_budget
            risks, behind = zip(*(leaks.risks(volume, self._rays, self._origin) for volume in volumes), strict=True)
            volumes = [replace(volume, behind=probes) for volume, probes in zip(volumes, behind, strict=True)]
            chosen = leaks.riskiest(risks, flags, budget)
            volumes = [leaks.with_maps(*pair, self._rays, self._origin) for pair in zip(volumes, chosen, strict=True)]
            return leaks.with_fallback(list(map(leaks.hold_nearest, volumes)), flags)

    def clouds(self) -> list[Cloud]:
        return list(map(self._cloud, self._plan.sources.clouds))

    def _volume(self, source: VolumeSource, flags: Array) -> Volume:
        entry, grid, encoding = source.entry, source.grid, ENCODINGS[source.entry.encoding]
        centres = grid.positions() - self._origin
        placed = self._place(source, centres, grid.axes, grid.cell, on=flags & edits.ON > 0, off=flags & edits.OFF > 0)
        measured = placed.state <= State.MOVED
        values = np.zeros((len(grid), encoding.CHANNELS), np.float32)
        if measured.any():
            values[measured] = self._measure(placed.position[measured], encoding.NORMALS, encoding.encode, entry)
        with self._progress.step("Placing probes", "place"):
            filled = validity.fill(self._rays, grid, placed.position, values, measured, placed.state == State.BURIED)
        return Volume(
            entry.name,
            grid,
            entry.encoding,
            values,
            state=np.where(filled, State.FILLED, placed.state).astype(np.uint8),
            offset=(placed.position - centres).astype(np.float32),
            visibility=np.full(len(grid), -1, np.int32),
            maps=np.empty((0, visibility.SIDE, visibility.SIDE, 3), np.float32),
            behind=np.full(len(grid), -1, np.int32),
            priority=entry.priority,
            blend=entry.blend / self._unit,
        )

    def _cloud(self, source: CloudSource) -> Cloud:
        with self._progress.step("Placing probes", "place"):
            positions = source.positions - self._origin
            if source.region:
                positions = np.concatenate([positions, placement.scatter(self._rays, source.region, self._origin)])
            positions = positions[placement.distinct(positions)]
            cell = np.full(3, placement.spacing(positions, 1 / self._unit))
        placed = self._place(source, positions, np.eye(3), cell)
        # Where a probe is left out, the tetrahedra fill in from its neighbours.
        usable = placed.state <= State.MOVED
        positions = placed.position[usable] if usable.any() else placed.position
        positions = positions[placement.distinct(positions)]

        def encode(readings: Array) -> Array:
            return np.hstack([sh2.encode(readings), dominant_light(readings)], dtype=np.float32)

        values = self._measure(positions, sh2.NORMALS, encode, source.entry)
        with self._progress.step("Connecting probes", "place", _GUARDING * len(source)):
            return Cloud(source.entry.name, positions + self._origin, values, *cloud.connect(positions))

    def _place(
        self, source: VolumeSource | CloudSource, positions: Array, axes: Array, cell: Array, **chosen: Array
    ) -> placement.Placed:
        def glimpse(points: Array) -> Array:
            entry = replace(source.entry, direct=True)
            return self._measure(points, AXES, lambda readings: readings.mean(axis=(1, 2)), entry, _GLIMPSE_SAMPLES)

        with self._progress.step("Placing probes", "place", _PLACING * len(positions)):
            clearance = max(_CLEARANCE * min(cell.min(), 1 / self._unit), 1e-4 * np.abs(positions).max())
            sight = self._sight(source.entry.walkable, float(cell.min()))
            placed = placement.place(self._rays, positions, axes, cell, clearance, glimpse, sight, **chosen)
        if not (placed.state <= State.MOVED).any():
            why = "is inside geometry, switched off, or seen from no walkable surface"
            message = f"Every probe of {source.entry.name!r} {why}. Move it, or check its Walkable setting."
            self.notices.append(Notice("no-usable-probes", source.object, message))
        return placed

    def _sight(self, name: str, spacing: float) -> placement.Sight | None:
        if not name:
            return None
        level, settings = self._plan.level, self._plan.settings.placement
        height = settings.agent_height / self._unit
        if name in self._plan.sources.navigation:
            ground = walkable.places(self._plan.sources.navigation[name] - self._origin, spacing)
        else:
            slopes = [np.empty((0, 3, 3))]
            for instance in level.instances:
                if instance.baked and instance.present_at(0):
                    corners = transform_points(level.meshes[instance.mesh].positions, level.traced_matrix(instance))
                    corners = corners if np.linalg.det(instance.matrix) > 0 else corners[:, ::-1]
                    slopes.append(walkable.gentle_slopes(corners, settings.max_slope))
            ground = walkable.with_headroom(self._rays, walkable.places(np.concatenate(slopes), spacing), height)
        return partial(walkable.in_sight, self._rays, ground=ground, height=height)

    def _measure(
        self,
        positions: Array,
        normals: Array,
        encode: Callable[[Array], Array],
        entry: VolumeEntry | CloudEntry,
        samples: int = 0,
    ) -> Array:
        """Each batch is encoded as it comes, so the readings never fill memory."""
        samples = samples or _samples(self._plan, normals)
        return np.concatenate(
            [
                encode(self._tracer.probes(positions[rows], normals, samples, entry.direct))
                for rows in slices(len(positions), BATCH // len(normals))
            ]
        )
