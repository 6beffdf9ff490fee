"""Bake the volumes and point clouds of a plan."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..dynamic import propagation
from ..dynamic.atmosphere import Sky
from ..encodings.probes import ENCODINGS, STORED, sh2
from ..encodings.probes.directions import AXES
from ..encodings.probes.specular import dominant_light
from ..errors import Notice
from ..geometry.mesh import transform_points
from ..geometry.rays import RayScene
from ..probes import cloud, edits, leaks, placement, validity, walkable
from ..probes.cloud import Cloud
from ..probes.sources import CloudSource, VolumeSource
from ..probes.volume import State, Volume
from ..progress import Progress
from ..store.probes import sky_arrays, transfer_of
from ..util.arrays import Array, slices
from .changing import ChangingBaker, transfer_cost
from .plan import Plan
from .tracing import Tracer

_PLACING, _GUARDING = 4e-5, 1e-5  # guessed seconds per probe
_CLEARANCE = 0.02  # of a cell, and at most in metres, that a probe keeps from surfaces
_GLIMPSE_SAMPLES = 16
_AT_ONCE = 2**18  # probes whose readings are in memory


def probe_cost(plan: Plan, tracer: Tracer) -> float:
    volumes, passes = plan.sources.volumes, tracer.probe_passes(True)
    counts = [(len(s.grid), ENCODINGS[s.entry.encoding].NORMALS) for s in volumes if s.entry.kind == "baked"]
    counts += [(len(source), sh2.NORMALS) for source in plan.sources.clouds]
    tracing = sum(tracer.probe_cost(n * len(normals), _samples(plan, normals), passes) for n, normals in counts)
    tracing += sum(transfer_cost(plan, tracer, len(s.grid)) for s in volumes if s.entry.kind == "transfer")
    return tracing + plan.sources.count * (_PLACING + _GUARDING)


def _samples(plan: Plan, normals: Array) -> int:
    """Per normal, so that a probe gets about twelve times a texel's paths whatever its encoding."""
    return max(round(plan.settings.samples * 2.0 ** round(np.log2(12 / len(normals)))), 1)


class ProbeBaker:
    def __init__(self, plan: Plan, tracer: Tracer, progress: Progress, changing: ChangingBaker) -> None:
        self._plan, self._tracer, self._progress, self._changing = plan, tracer, progress, changing
        self._origin, self._unit = plan.level.origin, plan.level.meters_per_unit
        self.notices: list[Notice] = []

    @cached_property
    def _rays(self) -> RayScene:
        level = self._plan.level
        clear = any(surface.see_through for surface in level.surfaces.values())
        return RayScene(level, opaque=True) if clear else self._plan.blockers(0)

    def volumes(self, kept: Mapping[str, Volume]) -> list[Volume]:
        """Those in `kept` are taken as they are."""
        every = self._plan.sources.volumes
        flags = {source.entry.name: edits.load(source.edits, source.grid.resolution) for source in every}
        sources = [source for source in every if source.entry.name not in kept]
        volumes = [self._volume(source, flags[source.entry.name]) for source in sources]
        if volumes:
            with self._progress.step("Looking for leaks", "visibility", _GUARDING * sum(len(s.grid) for s in sources)):
                budget = self._plan.settings.placement.visibility_budget - sum(len(v.maps) for v in kept.values())
                volumes = self._guarded(volumes, [flags[volume.name] for volume in volumes], max(budget, 0))
        found = dict(kept) | {s.entry.name: self._in_weather(s, v) for s, v in zip(sources, volumes, strict=True)}
        return leaks.with_fallback([found[name] for name in flags], list(flags.values()))

    def clouds(self, kept: Mapping[str, Cloud]) -> list[Cloud]:
        return [kept.get(source.entry.name) or self._cloud(source) for source in self._plan.sources.clouds]

    def _guarded(self, volumes: list[Volume], flags: list[Array], budget: int) -> list[Volume]:
        risks, behind = zip(*(leaks.risks(volume, self._rays, self._origin) for volume in volumes), strict=True)
        volumes = [replace(volume, behind=probes) for volume, probes in zip(volumes, behind, strict=True)]
        chosen = leaks.riskiest(risks, flags, budget)
        return [leaks.with_maps(*pair, self._rays, self._origin) for pair in zip(volumes, chosen, strict=True)]

    def _in_weather(self, source: VolumeSource, volume: Volume) -> Volume:
        if volume.kind == "transfer":
            today = self._changing.unstaged
            volume = transfer_of(volume.more).relit(volume, today.sky, today.suns, source.entry.direct)
            return replace(volume, more=volume.more | sky_arrays(today.sky))
        return leaks.hold_nearest(volume)

    def _volume(self, source: VolumeSource, flags: Array) -> Volume:
        entry, grid = source.entry, source.grid
        volume = Volume.black(entry.name, grid, entry.stored_encoding)
        volume = replace(volume, priority=entry.priority, blend=entry.blend / self._unit, kind=entry.kind)
        if entry.kind == "propagation":
            return self._propagation(source, volume, flags)
        centres = grid.positions() - self._origin
        placed = self._place(source, centres, grid.axes, grid.cell, on=flags & edits.ON > 0, off=flags & edits.OFF > 0)
        measured, values = placed.state <= State.MOVED, volume.values
        with self._progress.step("Placing probes", "place"):
            probe, donor = validity.donors(self._rays, grid, placed.position, measured, placed.state == State.BURIED)
        state = placed.state.copy()
        state[probe] = State.FILLED
        volume = replace(volume, state=state, offset=(placed.position - centres).astype(np.float32))
        points = placed.position[measured]
        if entry.kind == "transfer":
            row = np.where(measured, np.cumsum(measured) - 1, -1)
            row[probe] = row[donor]
            row = leaks.hold_nearest(replace(volume, values=row)).values.astype(np.int32)
            transfer = self._changing.transfer(entry, points, row, _samples(self._plan, sh2.NORMALS))
            # Leaks are sought under a white sky, so that the choice suits any weather.
            return replace(transfer.relit(volume, Sky.even(1), [], True), more=vars(transfer))
        if entry.kind == "occlusion":
            values[measured] = self._changing.occlusion(points, entry.distance)
        elif len(points):
            encoding = STORED[volume.encoding]
            values[measured] = self._measure(points, encoding.NORMALS, encoding.encode, entry.direct)
        validity.fill(values, probe, donor)
        return volume

    def _propagation(self, source: VolumeSource, volume: Volume, flags: Array) -> Volume:
        """Light belongs to the cells' centres, so no probe moves."""
        grid, lamps = source.grid, [lamp.described() for lamp in self._plan.level.lamps]
        with self._progress.step("Propagating light", "propagation", _PLACING * len(grid)):
            more = self._changing.blockers(source.entry, grid)
            volume = propagation.propagated(volume, more["blockers_0"], self._changing.scenery, lamps)
            offset = volume.offset + np.float32(grid.axes @ (propagation.ASKEW * grid.cell))
            centres, dark = grid.positions() + offset - self._origin, ~(volume.values[:, :3] > 0).any(axis=1)
            inside = np.zeros(len(grid), bool)
            inside[dark] = validity.survey(self._rays, centres[dark], grid.axes, grid.cell, 0).inside
        state = np.select([flags & edits.OFF > 0, inside], [State.OFF, State.BURIED], State.VALID).astype(np.uint8)
        return replace(volume, state=state, offset=offset, more=more)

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

        values = self._measure(positions, sh2.NORMALS, encode, source.entry.direct)
        with self._progress.step("Connecting probes", "place", _GUARDING * len(source)):
            return Cloud(source.entry.name, positions + self._origin, values, *cloud.connect(positions))

    def _place(
        self, source: VolumeSource | CloudSource, positions: Array, axes: Array, cell: Array, **chosen: Array
    ) -> placement.Placed:
        with self._progress.step("Placing probes", "place", _PLACING * len(positions)):
            clearance = max(_CLEARANCE * min(cell.min(), 1 / self._unit), 1e-4 * np.abs(positions).max())
            sight, glimpse = self._sight(source.entry.walkable, float(cell.min())), partial(self._glimpse, source)
            placed = placement.place(self._rays, positions, axes, cell, clearance, glimpse, sight, **chosen)
        if not (placed.state <= State.MOVED).any():
            why = "is inside geometry, switched off, or seen from no walkable surface"
            message = f"Every probe of {source.entry.name!r} {why}. Move it, or check its Walkable setting."
            self.notices.append(Notice("no-usable-probes", source.object, message))
        return placed

    def _glimpse(self, source: VolumeSource | CloudSource, points: Array) -> Array:
        """(n,) rough brightness. For the kinds that know no weather, open air stands for the sky."""
        kind = source.entry.kind if isinstance(source, VolumeSource) else "baked"
        if isinstance(source, VolumeSource) and kind == "occlusion":
            return self._changing.occlusion(points, source.entry.distance)[:, 3]
        passes = self._tracer.probe_passes(True, atmosphere=kind == "baked")
        light = self._tracer.probes(points, AXES, _GLIMPSE_SAMPLES, passes).mean(axis=(1, 2))
        return light if kind == "baked" else light + self._changing.occlusion(points, 1e9)[:, 3]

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

    def _measure(self, positions: Array, normals: Array, encode: Callable[[Array], Array], direct: bool) -> Array:
        samples, passes = _samples(self._plan, normals), self._tracer.probe_passes(direct)
        chunks = slices(len(positions), _AT_ONCE)
        return np.concatenate(
            [encode(self._tracer.probes(positions[rows], normals, samples, passes)) for rows in chunks]
        )
