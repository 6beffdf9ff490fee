"""Trace in short steps, since Cycles cannot be interrupted and an edit waits for the step to end."""

import time
from dataclasses import replace

import numpy as np

from ..baking.batches import Pass
from ..baking.plan import Plan
from ..baking.tracing import Ask, Tracer, _passes, copies
from ..cycles.stage import Stage
from ..geometry.patches import Patches
from ..lightmaps.denoising import Denoiser
from ..progress import Progress
from ..util.arrays import Array

QUIET = Progress(lambda step: None)
_POINT = 2  # building a point's triangle takes about as long as this many paths on a CPU


class Pace:
    """How much work fits in a time, beyond what Cycles takes to load the scene at every call."""

    def __init__(self) -> None:
        self._overhead, self._rate = np.inf, 2e5  # seconds, and paths a second

    def points(self, seconds: float, samples: int) -> int:
        return int(np.clip(self._rate * seconds / (samples + _POINT), 16, 2**17))

    def record(self, points: int, samples: int, seconds: float) -> None:
        self._overhead = min(self._overhead, seconds)
        work, spent = points * (samples + _POINT), seconds - self._overhead
        # A small job tells little about the rate.
        weight = min(work / self._rate, 0.5)
        self._rate /= 1 - weight + weight * float(np.clip(spent * self._rate / work, 0.05, 4))


class LiveTracer(Tracer):
    """The bake's own passes, one at a time."""

    def __init__(self, plan: Plan, stage: Stage, pace: Pace) -> None:
        super().__init__(plan, stage, QUIET)
        self._pace, self._least_paths = pace, 2**40
        self.follow(plan)

    def follow(self, plan: Plan, seed: int = 0, samples: int | None = None) -> None:
        """Take up an edited plan. Each seed gives other noise."""
        bake = replace(plan.settings.bake, samples=samples or plan.settings.samples)
        self._plan = replace(plan, settings=replace(plan.settings, bake=bake), layers=("irradiance",))
        self._passes = {name: item for name, item in _passes(self._plan) if name in ("direct", "indirect")}
        self._plan = replace(self._plan, channels={})
        self._random = np.random.default_rng([bake.seed, seed])

    @property
    def gains(self) -> dict[str, float]:
        """The passes that make up the light, and the share of each."""
        gains = {"direct": 1, "indirect": self._plan.settings.bake.bounce_multiplier}
        return {name: gains[name] for name in self._passes}

    def read(self, name: str, patches: Patches, instance: Array, samples: int) -> Array:
        """(halves, n, 3) B of one pass, from so many paths among the halves."""
        item = self._passes[name]
        return self._read(item, item.halves, patches, instance, samples)

    def glance(self, patches: Patches, instance: Array, samples: int) -> Array:
        """(n, 3) B of all the light, in one call of Cycles where the passes share their lamps."""
        parts = [gain * self._read(item, 1, patches, instance, samples) for item, gain in self.probe_passes(True)]
        return np.sum(parts, axis=0)[0]

    def filter(self, readings: Array, denoiser: Denoiser | None) -> Array:
        return self._filtered(readings, readings[:0], denoiser)[0]

    def _read(self, item: Pass, halves: int, patches: Patches, instance: Array, samples: int) -> Array:
        return self._measure({"": Ask(item, copies(halves), -(-samples // halves))}, patches, instance)[""]

    def _measure(self, asks: dict[str, Ask], patches: Patches, instance: Array) -> dict[str, Array]:
        # The same questions in the same order would get the same noise again.
        order, results = self._random.permutation(len(patches)), {}
        for name, ask in asks.items():
            began = time.perf_counter()
            readings = super()._measure({name: ask}, patches.take(order), instance[order])[name]
            self._pace.record(len(patches) * len(readings), ask.samples, time.perf_counter() - began)
            results[name] = readings[:, np.argsort(order)]
        return results
