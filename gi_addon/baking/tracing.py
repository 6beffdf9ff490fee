"""Measure a light field at patches, in batches."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..cycles.content import SceneDigests
from ..cycles.stage import Stage
from ..encodings.layers.field import Field, from_side_lobes, side_lobes
from ..geometry.patches import Patches
from ..lightmaps.adaptive import GRADES, STEP, AdaptiveSampler
from ..lightmaps.denoising import Denoiser
from ..progress import Progress
from ..util.arrays import Array, members, slices
from .batches import Answers, Batch, Farm, Pass, Tagged
from .plan import Plan

_VISIBILITY_SAMPLES = 64  # AO and shadows are between 0 and 1, so they need no more
_POINTS = 2**19, 2**22  # the most in a batch, for a light scene and for a heavy one
_LEAST_SHARED = 32  # paths a texel; with fewer, a first round tells too little to pay for a second
_PARTS = 16  # of a pass over both of its rounds, so that a farm can share it and a killed bake loses little

Lobes = Callable[[Array], Array]  # (n, 3) normals → (k, n, 3) lobes
Passes = list[tuple[Pass, float]]  # each with its gain


@dataclass(frozen=True)
class Ask:
    item: Pass
    lobes: Lobes
    samples: int
    salt: str = ""
    rows: Array | None = None  # of the patches; None for all


class Tracer:
    def __init__(
        self,
        plan: Plan,
        stage: Stage,
        progress: Progress,
        content: SceneDigests | None = None,
        farm: Farm | None = None,
    ) -> None:
        self._plan, self._progress = plan, progress
        self._answers = Answers(stage, progress, self._batch_cost, plan.cache, content, farm)
        self._passes = dict(_passes(plan))
        self._kinds = np.array([(i.lod_level, i.link_set) for i in plan.level.instances])
        # Every call loads the scene anew, so a heavier scene gets larger batches. Their size must not depend on the
        # machine, since noise depends on it; nor on what casts nothing, or adding such a thing would void the cache.
        meshes = [instance.mesh for instance in plan.level.instances if instance.cast]
        weight = 2 ** round(np.log2(sum(len(plan.level.meshes[mesh]) for mesh in set(meshes)) + 200 * len(meshes) + 1))
        self._least_paths = max(32 * weight, 2**20)
        self._most_points = int(np.clip(2 * weight, *_POINTS))

    @property
    def paths(self) -> int:
        """Those that were traced, and not found in the cache."""
        return round(self._answers.paths)

    def cost(self, points: float, denoised: bool, apart: bool = True) -> float:
        """Guessed seconds for `field`."""
        total = 0.0
        for name, ask in self._asks(apart).items():
            total += len(ask.lobes(np.eye(3)[:1])) * self._trace_cost(ask.item, points, ask.samples)
            total += self._filter_cost(points) * (denoised and name in self._passes and "unshadowed" not in name)
        return total

    def field(
        self,
        patches: Patches,
        instance: Array,
        denoiser: Denoiser | None,
        apart: bool = True,
        budget: AdaptiveSampler | None = None,
    ) -> Field:
        """Everything that the plan's layers need, at patches on the given (n,) instances.

        Points that can never be denoised need not have their direct light and their bounces `apart`.
        With a `budget`, the paths of those two are shared out by noise.
        """
        asks = self._asks(apart)
        if budget and self._plan.settings.samples >= _LEAST_SHARED:
            readings = self._measure_by_noise(asks, patches, instance, budget)
        else:
            readings = self._measure(asks, patches, instance)

        field: Field = {}
        gains = {"direct": 1, "indirect": self._plan.settings.bake.bounce_multiplier, "ao": 1}
        for name in filter(readings.__contains__, gains):
            flat = readings.pop(name)
            value, sides = self._filtered(flat, readings.pop(f"{name} sides", flat[:0]), denoiser)
            key = "ao" if name == "ao" else "light"
            parts = {key: value}
            if len(sides):
                parts[f"{key}_lateral"], parts[f"{key}_ambient"] = from_side_lobes(sides, side_lobes(patches.normal))
            field |= {entry: field.get(entry, 0) + gains[name] * values for entry, values in parts.items()}

        if "mask" in self._plan.needs:
            field["mask"] = np.zeros((len(patches), 4), np.float32)
        for channel in sorted(set(self._plan.channels.values())):
            # Both passes draw the same paths, so all noise but the shadow's own cancels in the ratio.
            over, under = (readings[f"{kind} {channel}"].sum(axis=2)[..., None] for kind in ("shadowed", "unshadowed"))
            halves = np.minimum(over / np.maximum(under.mean(axis=0), 1e-20), 2)
            field["mask"][:, channel] = self._filtered(halves, halves[:0], denoiser)[0][:, 0]
        return field

    def probes(self, positions: Array, normals: Array, samples: int, passes: Passes) -> Array:
        """(n, k, 3) B at (n, 3) points in tracing space, for each of (k, 3) normals."""
        total = np.zeros((len(passes), len(positions), len(normals), 3), np.float32)

        def hear(number: int, rows: slice, readings: Array) -> None:
            total[number, rows] = passes[number][1] * readings

        self.probes_by_pass(positions, normals, samples, [item for item, _ in passes], hear)
        return total.sum(axis=0)

    def probes_by_pass(
        self,
        positions: Array,
        normals: Array,
        samples: int,
        items: Sequence[Pass],
        hear: Callable[[int, slice, Array], None],
    ) -> None:
        """`hear` gets a pass's number, some rows of the points, and their (m, k, 3) B."""

        def batches() -> Iterator[Tagged]:
            count = len(normals) * len(positions)
            parts = self._parts(count, samples, max(_PARTS // len(items), 1))
            for rows in slices(len(positions), -(-len(positions) // parts)):
                lobes = np.tile(normals, (rows.stop - rows.start, 1))
                patches = Patches(np.repeat(positions[rows], len(normals), axis=0), lobes, np.zeros((len(lobes), 2, 3)))
                for number, item in enumerate(items):
                    salt = "".join(map(str, item.beam))
                    yield (number, rows), Batch(item, patches, lobes, samples, self._plan.settings.bake.seed, salt)

        self._answers.run(batches(), lambda tag, values: hear(tag[0], tag[1], values.reshape(-1, len(normals), 3)))

    def probe_cost(self, readings: int, samples: int, passes: Passes) -> float:
        """Guessed seconds for `probes`."""
        return sum(self._trace_cost(item, readings, samples) for item, _ in passes)

    def probe_passes(self, lamps_direct: bool, atmosphere: bool = True) -> Passes:
        """Probes are not denoised, so one pass does for both parts unless the artist has set them apart.

        Without `atmosphere`, the sky and suns are off.
        """
        suns = {lamp.source for lamp in self._plan.level.lamps if lamp.kind == "SUN" and not atmosphere}
        direct, indirect = (
            item and replace(item, label="Tracing probes", sky=atmosphere, lamps=_without(item.lamps, suns))
            for item in (self._passes["direct"], self._passes.get("indirect"))
        )
        assert direct
        direct, gain = direct if lamps_direct else replace(direct, lamps={}), self._plan.settings.bake.bounce_multiplier
        if indirect is None:
            return [(direct, 1)]
        if gain == 1 and direct.lamps == indirect.lamps:
            return [(replace(indirect, quantity="light", share=1), 1)]
        return [(direct, 1), (indirect, gain)]

    def _asks(self, apart: bool) -> dict[str, Ask]:
        passes, asks = dict(self._passes), {}
        if not apart and "indirect" in passes and len(joined := self.probe_passes(True)) == 1:
            passes["direct"] = replace(joined[0][0], label="Tracing vertices")
            del passes["indirect"]
        for name, item in passes.items():
            halves = item.halves if apart or "shadowed" in name else 1
            asks[name] = Ask(item, copies(halves), -(-item.samples // halves))
            if item.directional:
                asks[f"{name} sides"] = Ask(item, side_lobes, item.side_samples)
        return asks

    def _filtered(self, flat: Array, sides: Array, denoiser: Denoiser | None) -> tuple[Array, Array]:
        """Denoise (halves, n, c) readings and, with the same weights, (k, n, c) side lobes."""
        if denoiser is None:
            return flat.mean(axis=0), sides
        count = flat.shape[1]
        with self._progress.step("Denoising", "denoise", self._filter_cost(count)):
            value, others = denoiser(flat, sides.transpose(1, 0, 2).reshape(count, -1))
        return value, others.reshape(count, len(sides), value.shape[1]).transpose(1, 0, 2)

    def _measure_by_noise(
        self, asks: dict[str, Ask], patches: Patches, instance: Array, budget: AdaptiveSampler
    ) -> dict[str, Array]:
        first: dict[str, Ask] = {
            name: replace(asks[name], samples=asks[name].samples // STEP)
            for name in ("direct", "indirect")
            if name in asks
        }
        readings = self._measure(asks | first, patches, instance)
        gains = {"direct": 1, "indirect": self._plan.settings.bake.bounce_multiplier}
        brightness = [gains[name] * readings[name].sum(axis=2) for name in first]
        graded = budget.grades(brightness, [1 if ask.item.bounces else 0.5 for ask in first.values()])
        more = {}
        for (name, ask), grades in zip(first.items(), graded, strict=True):
            for grade in range(1, GRADES + 1):
                if len(rows := np.flatnonzero(grades == grade)):
                    more[f"{name} {grade}"] = replace(
                        ask, samples=ask.samples * (STEP**grade - 1), salt=" again", rows=rows
                    )
        for key, values in self._measure(more, patches, instance).items():
            name, ask = key.split()[0], more[key]
            share = ask.samples / (ask.samples + first[name].samples)
            readings[name][:, ask.rows] += share * (values - readings[name][:, ask.rows])
        return readings

    def _measure(self, asks: dict[str, Ask], patches: Patches, instance: Array) -> dict[str, Array]:
        """For each ask, (k, n, c) readings of each patch's k lobes. They go out together, so that no farm idles."""
        chosen = {name: np.arange(len(patches)) if ask.rows is None else ask.rows for name, ask in asks.items()}
        results = {}
        for name, ask in asks.items():
            count, channels = len(ask.lobes(patches.normal[:1])), 1 if ask.item.quantity == "ao" else 3
            results[name] = np.empty((count, len(chosen[name]), channels), np.float32)

        def batches() -> Iterator[Tagged]:
            # The costliest first, which leaves the short ones to even out a farm's last minute.
            for name, ask in sorted(asks.items(), key=lambda entry: -entry[1].item.bounces):
                count, kinds = len(results[name]), self._kinds[instance[chosen[name]]]
                for group in members(kinds[:, 0] * (kinds[:, 1].max() + 1) + kinds[:, 1]):
                    share = len(group) * count * ask.samples / (len(patches) * ask.item.samples)
                    parts = min(self._parts(len(group) * count, ask.samples, round(_PARTS * share)), len(group))
                    lod, link_set = kinds[group[0]].tolist()
                    own = self._plan.settings.bake.seed, ask.salt, lod, link_set
                    for part in np.array_split(group, parts):
                        rows = chosen[name][part]
                        asked, lobes = patches.take(np.tile(rows, count)), ask.lobes(patches.normal[rows])
                        yield (name, part), Batch(ask.item, asked, lobes.reshape(-1, 3), ask.samples, *own)

        def hear(tag: tuple[str, Array], values: Array) -> None:
            result, rows = results[tag[0]], tag[1]
            result[:, rows] = values.reshape(len(result), -1, 3)[..., : result.shape[2]]

        self._answers.run(batches(), hear)
        return results

    def _parts(self, points: int, samples: int, wanted: int) -> int:
        return max(-(-points // self._most_points), min(points * samples // self._least_paths, wanted), 1)

    def _batch_cost(self, batch: Batch) -> float:
        return self._trace_cost(batch.item, len(batch.lobes), batch.samples)

    def _trace_cost(self, item: Pass, points: float, samples: int) -> float:
        per_path = 2e-8 if self._plan.device.gpu else 4e-6 / (os.cpu_count() or 1)
        return points * (4e-6 + samples * per_path * (1 if item.bounces else 0.5))

    def _filter_cost(self, points: float) -> float:
        return points * (2e-5 if self._plan.denoiser == "oidn" else 6e-6)


def copies(count: int) -> Lobes:
    return lambda normals: np.broadcast_to(normals, (count, *normals.shape))


def _without(lamps: dict[str, float], names: set[str]) -> dict[str, float]:
    return {name: gain for name, gain in lamps.items() if name not in names}


def _passes(plan: Plan) -> Iterator[tuple[str, Pass]]:
    settings, needs, lamps = plan.settings, plan.needs, plan.level.lamps
    samples, few = settings.samples, min(settings.samples, _VISIBILITY_SAMPLES)
    bounces = settings.bounces if settings.bake.bounce_multiplier else 0
    baked = {lamp.source: 1.0 for lamp in lamps if plan.lamp_mode(lamp) == "baked"}
    direct = Pass("Tracing direct light", "direct", samples, baked, directional="light_lateral" in needs)
    yield "direct", replace(direct, share=0.5) if bounces else direct
    if bounces:
        bouncing = {lamp.source: lamp.bounce_multiplier for lamp in lamps if lamp.mode != "ignore"}
        yield (
            "indirect",
            replace(direct, label="Tracing bounces", quantity="indirect", lamps=bouncing, bounces=bounces, share=0.5),
        )
    if "ao" in needs:
        yield "ao", Pass("Tracing occlusion", "ao", few, {}, directional="ao_lateral" in needs)
    for channel in sorted(set(plan.channels.values())):
        own = {name: 1.0 for name, assigned in plan.channels.items() if assigned == channel}
        for kind in ("shadowed", "unshadowed"):
            yield f"{kind} {channel}", Pass("Tracing shadows", "direct", few, own, 0, True, kind == "shadowed")
