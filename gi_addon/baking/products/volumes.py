"""Light volumes, of every kind."""

from dataclasses import replace

import bpy
import numpy as np

from ...probes.sources import VolumeSource
from ...probes.volume import Volume
from ...store.folder import probes_name
from ...store.records import Manifest, VolumeRecord
from ...transport.tracer import Tracer
from .. import tracing
from ..changing import ChangingBaker, Unstaged
from ..context import BakeContext
from ..plan import Plan
from ..probes import ProbeBaker, probe_cost
from .base import Product

_PROBE = 500  # bytes beside its light: its place, and its visibility or tetrahedra


class Volumes(Product):
    def __init__(self, context: BakeContext) -> None:
        super().__init__(context)
        self._unstaged = Unstaged.read(bpy.context.scene, self.plan)

    @staticmethod
    def files(plan: Plan) -> list[str]:
        return [probes_name("volume", number) for number in range(len(plan.sources.volumes))]

    @staticmethod
    def disk_bytes(plan: Plan) -> int:
        """Of the clouds too."""
        return 2 * plan.sources.bytes + _PROBE * plan.sources.count

    def seconds(self, tracer: Tracer) -> float:
        return probe_cost(self.plan, tracing.Tracer(tracer, self.plan))

    def bake(self, tracer: Tracer, manifest: Manifest) -> Manifest:
        baker, sources = old_bakers(self.context, tracer, self._unstaged)[0], self.plan.sources.volumes
        volumes, records = baker.volumes(self._kept()), []
        for number, (volume, source) in enumerate(zip(volumes, sources, strict=True)):
            direct = source.entry.direct and volume.kind != "propagation"
            distance = source.entry.distance if volume.kind == "occlusion" else None
            records.append(
                self.context.out.volume(number, volume, object=source.object, direct=direct, distance=distance)
            )
        return replace(
            manifest,
            volumes=tuple(records),
            warnings=(*manifest.warnings, *baker.notices),
            material_colors={name: tuple(color) for name, color in self._unstaged.colors.items()},
            stats=replace(manifest.stats, probes=manifest.stats.probes + sum(len(volume.grid) for volume in volumes)),
        )

    def _kept(self) -> dict[str, Volume]:
        if not (previous := self.context.previous):
            return {}
        old = {record.name: record for record in previous.folder.manifest.volumes}
        return {
            record.name: previous.folder.volume(record, whole=True)
            for source in self.plan.sources.volumes
            if (record := old.get(source.entry.name))
            and previous.spares(record.name, source.object)
            and _fits(record, source)
        }


def _fits(old: VolumeRecord, source: VolumeSource) -> bool:
    """Whether a baked volume has these probes, and holds the same kind of light in them."""
    entry, grid = source.entry, source.grid
    direct, distance = (
        entry.direct and entry.kind != "propagation",
        entry.distance if entry.kind == "occlusion" else None,
    )
    holds = entry.kind, entry.stored_encoding, direct, distance, tuple(grid.resolution)
    box = (old.center, grid.center), (old.size, grid.size), (old.axes, grid.axes.T)
    placed = all(np.allclose(then, now, atol=1e-5) for then, now in box)
    return placed and holds == (old.kind, old.encoding, old.direct, old.distance, old.resolution)


# TEMPORARY(lead): probes replaces this by ProbeTools, with ProbeTracer(tracer, plan.passes()) and context.sampler.rays
def old_bakers(context: BakeContext, tracer: Tracer, unstaged: Unstaged) -> tuple[ProbeBaker, ChangingBaker]:
    plan, old = replace(context.plan, blockers=context.sampler.rays), tracing.Tracer(tracer, context.plan)
    changing = ChangingBaker(plan, old, context.progress, unstaged)
    return ProbeBaker(plan, old, context.progress, changing), changing
