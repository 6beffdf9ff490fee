"""Measure a light field at patches, in batches."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..basis.field import Field, from_side_lobes, side_lobes
from ..cycles.meter import Meter
from ..cycles.stage import Stage
from ..geometry.arrays import Array, members
from ..geometry.patches import Patches
from ..lightmaps.bilateral import variance_of_halves, variance_of_neighbours
from ..lightmaps.denoising import Denoiser
from .plan import Plan
from .progress import Progress

# Noise depends on the batches, so their size must not depend on the machine.
BATCH = 2**19
_VISIBILITY_SAMPLES = 64  # AO and shadows are between 0 and 1, so they need no more

Lobes = Callable[[Array], Array]  # (n, 3) normals → (k, n, 3) lobes


@dataclass(frozen=True)
class Pass:
    """One arrangement of the stage, and what is measured under it."""

    label: str
    quantity: str
    samples: int
    lamps: dict[str, float]
    bounces: int = 0
    alone: bool = False
    shadows: bool = True
    directional: bool = False

    @property
    def halves(self) -> int:
        """Sharp light is measured twice, which tells its noise from its edges."""
        return 1 if self.quantity == "indirect" else 2

    @property
    def side_samples(self) -> int:
        return -(-self.samples // 3)


class Tracer:
    def __init__(self, plan: Plan, stage: Stage, progress: Progress) -> None:
        self._plan, self._stage, self._progress = plan, stage, progress
        self._meter = Meter(stage, plan.settings.bake.seed)
        self._passes = dict(_passes(plan))
        self._kinds = np.array([(i.lod_level, i.link_set) for i in plan.level.instances])
        self.paths = 0

    def cost(self, points: float, denoised: bool) -> float:
        """Guessed seconds for `field`."""
        total = 0.0
        for name, item in self._passes.items():
            total += item.halves * self._trace_cost(item, points, -(-item.samples // item.halves))
            total += 4 * self._trace_cost(item, points, item.side_samples) * item.directional
            total += self._filter_cost(points) * (denoised and not name.startswith("unshadowed"))
        return total

    def field(self, patches: Patches, instance: Array, denoiser: Denoiser | None) -> Field:
        """Everything that the plan's layers need, at patches on the given (n,) instances."""
        measure = partial(self._measure, patches=patches, instance=instance)
        field: Field = {}
        # A path's direct and indirect parts are traced apart, and count as one.
        self.paths += len(patches) * self._passes["direct"].samples
        gains = {"direct": 1, "indirect": self._plan.settings.bake.bounce_multiplier, "ao": 1}
        for name, gain in gains.items():
            if (item := self._passes.get(name)) is None:
                continue
            flat = measure(item, _copies(item.halves), -(-item.samples // item.halves))
            sides = measure(item, side_lobes, item.side_samples) if item.directional else flat[:0]
            self.paths += len(patches) * (item.side_samples * len(sides) * (name != "indirect"))
            self.paths += len(patches) * item.samples * (name == "ao")
            value, sides = self._filtered(flat, sides, denoiser)
            key = "ao" if name == "ao" else "light"
            parts = {key: value}
            if item.directional:
                parts[f"{key}_lateral"], parts[f"{key}_ambient"] = from_side_lobes(sides, side_lobes(patches.normal))
            field |= {entry: field.get(entry, 0) + gain * values for entry, values in parts.items()}

        if "mask" in self._plan.needs:
            field["mask"] = np.zeros((len(patches), 4), np.float32)
        for channel in sorted(set(self._plan.channels.values())):
            lit, bare = (self._passes[f"{kind} {channel}"] for kind in ("shadowed", "unshadowed"))
            # Both passes draw the same paths, so all noise but the shadow's own cancels in the ratio.
            over, under = (measure(p, _copies(2), -(-p.samples // 2)).sum(axis=2, keepdims=True) for p in (lit, bare))
            self.paths += 2 * len(patches) * lit.samples
            halves = np.minimum(over / np.maximum(under.mean(axis=0), 1e-20), 2)
            field["mask"][:, channel] = self._filtered(halves, halves[:0], denoiser)[0][:, 0]
        return field

    def probes(self, positions: Array, normals: Array, samples: int, lamps_direct: bool) -> Array:
        """(n, k, 3) B at (n, 3) points in tracing space, for each of (k, 3) normals. At most a batch of them."""
        lobes = np.tile(normals, (len(positions), 1))
        patches = Patches(np.repeat(positions, len(normals), axis=0), lobes, np.zeros((len(lobes), 2, 3)))
        total = np.zeros((len(lobes), 3), np.float32)
        self._stage.show_lod(0)
        for item, gain in self._probe_passes(lamps_direct):
            self._stage.light(item.lamps, item.bounces)
            with self._progress.step("Tracing probes", "trace", self._trace_cost(item, len(lobes), samples)):
                total += gain * self._meter.measure(patches, lobes, item.quantity, samples)
        self.paths += len(lobes) * samples
        return total.reshape(-1, len(normals), 3)

    def probe_cost(self, readings: int, samples: int) -> float:
        """Guessed seconds for `probes`."""
        return sum(self._trace_cost(item, readings, samples) for item, _ in self._probe_passes(True))

    def _probe_passes(self, lamps_direct: bool) -> list[tuple[Pass, float]]:
        """Probes are not denoised, so one pass does for both parts unless the artist has set them apart."""
        direct, indirect = self._passes["direct"], self._passes.get("indirect")
        direct, gain = direct if lamps_direct else replace(direct, lamps={}), self._plan.settings.bake.bounce_multiplier
        if indirect is None:
            return [(direct, 1)]
        if gain == 1 and direct.lamps == indirect.lamps:
            return [(replace(indirect, quantity="light"), 1)]
        return [(direct, 1), (indirect, gain)]

    def _filtered(self, flat: Array, sides: Array, denoiser: Denoiser | None) -> tuple[Array, Array]:
        """Denoise (halves, n, c) readings and, with the same weights, (k, n, c) side lobes."""
        value = flat.mean(axis=0)
        if denoiser is None:
            return value, sides
        with self._progress.step("Denoising", "denoise", self._filter_cost(len(value))):
            links = denoiser.links
            variance = variance_of_halves(flat, links) if len(flat) == 2 else variance_of_neighbours(value, links)
            value, others = denoiser(value, variance, sides.transpose(1, 0, 2).reshape(len(value), -1))
        return value, others.reshape(len(value), len(sides), value.shape[1]).transpose(1, 0, 2)

    def _measure(self, item: Pass, lobes: Lobes, samples: int, patches: Patches, instance: Array) -> Array:
        """(k, n, c) readings of each patch's k lobes."""
        self._stage.light(item.lamps, item.bounces, item.alone, item.shadows)
        count = len(lobes(patches.normal[:1]))
        result = np.empty((count, len(patches), 3), np.float32)
        kinds = self._kinds[instance]
        for group in members(kinds[:, 0] * (kinds[:, 1].max() + 1) + kinds[:, 1]):
            lod, link_set = kinds[group[0]].tolist()
            self._stage.show_lod(lod)
            for rows in np.array_split(group, -(-len(group) * count // BATCH)):
                with self._progress.step(item.label, "trace", count * self._trace_cost(item, len(rows), samples)):
                    directions = lobes(patches.normal[rows]).reshape(-1, 3)
                    asked = patches.take(np.tile(rows, count))
                    values = self._meter.measure(asked, directions, item.quantity, samples, link_set)
                    result[:, rows] = values.reshape(count, -1, 3)
        return result.mean(axis=2, keepdims=True) if item.quantity == "ao" else result

    def _trace_cost(self, item: Pass, points: float, samples: int) -> float:
        per_path = 2e-8 if self._plan.device.gpu else 4e-6 / (os.cpu_count() or 1)
        return points * (4e-6 + samples * per_path * (1 if item.bounces else 0.5))

    def _filter_cost(self, points: float) -> float:
        return points * (2e-5 if self._plan.denoiser == "oidn" else 6e-6)


def _copies(count: int) -> Lobes:
    return lambda normals: np.broadcast_to(normals, (count, *normals.shape))


def _passes(plan: Plan) -> Iterator[tuple[str, Pass]]:
    settings, needs, lamps = plan.settings, plan.needs, plan.level.lamps
    samples, directional = settings.samples, "light_lateral" in needs
    baked = {lamp.source: 1.0 for lamp in lamps if plan.lamp_mode(lamp) == "baked"}
    yield "direct", Pass("Tracing direct light", "direct", samples, baked, directional=directional)
    if settings.bounces and settings.bake.bounce_multiplier:
        bouncing = {lamp.source: lamp.bounce_multiplier for lamp in lamps if lamp.mode != "ignore"}
        yield (
            "indirect",
            Pass("Tracing bounces", "indirect", samples, bouncing, settings.bounces, directional=directional),
        )
    if "ao" in needs:
        yield (
            "ao",
            Pass("Tracing occlusion", "ao", min(samples, _VISIBILITY_SAMPLES), {}, directional="ao_lateral" in needs),
        )
    for channel in set(plan.channels.values()):
        own = {name: 1.0 for name, assigned in plan.channels.items() if assigned == channel}
        for kind in ("shadowed", "unshadowed"):
            item = Pass(
                "Tracing shadows", "direct", min(samples, _VISIBILITY_SAMPLES), own, 0, True, kind == "shadowed"
            )
            yield f"{kind} {channel}", item
