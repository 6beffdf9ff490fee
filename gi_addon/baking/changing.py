"""Bake the volumes that hold no fixed light, and the occlusion of props."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import bpy
import numpy as np

from ..cycles.atmosphere import measure_sky
from ..dynamic import atmosphere, occlusion, propagation
from ..dynamic.atmosphere import Sky, Sun, suns_of
from ..dynamic.occlusion import Prop
from ..dynamic.scenery import AlbedoScene
from ..dynamic.transfer import Transfer
from ..encodings.probes.directions import LEBEDEV_14, LEBEDEV_26
from ..encodings.probes.harmonics import fit
from ..geometry.rays import RayScene
from ..probes.grid import Grid
from ..progress import Progress
from ..scene.colors import material_colors
from ..settings.probes import VolumeEntry
from ..util.arrays import Array, length, slices
from .batches import Pass
from .plan import Plan
from .tracing import Passes, Tracer

RAY = 5e-7  # guessed seconds
_BEAM_NORMALS = LEBEDEV_14[0]


@dataclass(frozen=True)
class Unstaged:
    """What must be read before the stage rewrites materials and lamps."""

    colors: dict[str, list[float]]
    sky: Sky
    suns: list[Sun]

    @staticmethod
    def read(scene: bpy.types.Scene, plan: Plan) -> "Unstaged":
        kinds, level = {source.entry.kind for source in plan.sources.volumes}, plan.level
        colored = kinds - {"baked"} or any(instance.ao_volume for instance in level.instances)
        colors = material_colors(plan.snapshot.materials if colored else {})
        if "transfer" not in kinds:
            return Unstaged(colors, Sky.even(0), [])
        return Unstaged(colors, measure_sky(scene.world), suns_of(lamp.described() for lamp in level.lamps))


def beam_passes(plan: Plan) -> tuple[Passes, int]:
    """And their paths per normal: a sun is blended from four beams, and a sky from all."""
    settings = plan.settings
    item = Pass("Tracing radiance transfer", "indirect", 0, {}, settings.bounces, alone=True)
    beams = atmosphere.beams() if settings.bounces else []
    return [(replace(item, beam=beam), settings.bake.bounce_multiplier) for beam in beams], -(-settings.samples // 4)


def transfer_cost(plan: Plan, tracer: Tracer, probes: int) -> float:
    passes, samples = beam_passes(plan)
    return tracer.probe_cost(probes * len(_BEAM_NORMALS), samples, passes) + RAY * probes * len(
        atmosphere.SKY_DIRECTIONS
    )


class ChangingBaker:
    """Positions are in tracing space."""

    def __init__(self, plan: Plan, tracer: Tracer, progress: Progress, unstaged: Unstaged) -> None:
        self._plan, self._tracer, self._progress, self.unstaged = plan, tracer, progress, unstaged

    @cached_property
    def scenery(self) -> AlbedoScene:
        level, rays = self._plan.level, self._plan.blockers(0)
        return AlbedoScene(rays, self._colors(rays), level.origin)

    def transfer(self, entry: VolumeEntry, positions: Array, row: Array, samples: int) -> Transfer:
        """`samples` are the paths for each normal of the fixed term."""
        level, count = self._plan.level, len(positions)
        fixed = np.zeros((count, 9, 3), np.float32)
        passes = self._tracer.probe_passes(entry.direct, atmosphere=False)
        if count and (any(item.lamps for item, _ in passes) or any(s.emits for s in level.surfaces.values())):
            fixed = fit(self._tracer.probes(positions, LEBEDEV_26[0], samples, passes), LEBEDEV_26, 9)
        bounce = np.zeros((count, len(atmosphere.beams()), 9, 3), np.float16)
        beams, paths = beam_passes(self._plan)

        def hear(number: int, rows: slice, readings: Array) -> None:
            bounce[rows, number] = np.clip(beams[number][1] * fit(readings, LEBEDEV_14, 9), -6e4, 6e4)

        if count and beams:
            self._tracer.probes_by_pass(positions, _BEAM_NORMALS, paths, [item for item, _ in beams], hear)
        bits = [np.empty((0, len(atmosphere.SKY_DIRECTIONS) // 8), np.uint8)]
        for rows in slices(count, 2**13):
            points = positions[rows] + level.origin
            with self._progress.step(
                "Tracing the sky's shadows", "sky", RAY * len(points) * len(atmosphere.SKY_DIRECTIONS)
            ):
                bits.append(self._open_ways(points))
        return Transfer(row, fixed, bounce, np.concatenate(bits))

    def occlusion(self, positions: Array, metres: float) -> Array:
        level = self._plan.level
        with self._progress.step("Tracing occlusion", "occlusion"):
            return occlusion.measure(self.scenery, positions + level.origin, metres / level.meters_per_unit)

    def blockers(self, entry: VolumeEntry, grid: Grid) -> dict[str, Array]:
        """For each cascade, over the whole box."""
        cascades = (propagation.padded(grid, level) for level in range(entry.cascades))
        return {f"blockers_{n}": propagation.blockers(self.scenery, cells) for n, cells in enumerate(cascades)}

    def props(self) -> list[tuple[Prop, list[int]]]:
        """One for each mesh that asks for it, with the instances that share it."""
        level, copies = self._plan.level, defaultdict(list)
        for number, instance in enumerate(level.instances):
            if instance.ao_volume and not instance.lod_level:
                copies[instance.mesh].append(number)
        props = []
        for number, instances in copies.items():
            mesh, scale = level.meshes[number], length(level.instances[instances[0]].matrix[:3, :3].T)
            colors = np.array([self.unstaged.colors[name] for name in mesh.materials])[mesh.slot]
            with self._progress.step("Tracing occlusion", "occlusion"):
                props.append((Prop.around(mesh.positions, colors, scale), instances))
        return props

    def _open_ways(self, points: Array) -> Array:
        inputs = "open ways", self._plan.level.digest, self.unstaged.colors, points
        return self._plan.cache(inputs, lambda: {"open": self.scenery.open_ways(points, atmosphere.SKY_DIRECTIONS)})[
            "open"
        ]

    def _colors(self, rays: RayScene) -> Array:
        table = [self.unstaged.colors[name] for name in self._plan.level.surfaces]
        return np.array([*table, [0] * 4], np.float32)[rays.material]
