"""Answer batches of questions for the light meter: from the cache, on this machine, or on a farm."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..cycles.content import SceneDigests
from ..cycles.meter import Meter
from ..cycles.stage import Stage
from ..geometry.patches import Patches
from ..progress import Progress
from ..util.arrays import Array
from ..util.cache import Cache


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
    sky: bool = True
    beam: tuple[float, ...] = ()
    directional: bool = False
    share: float = 1.0  # of a path: its direct and indirect parts are traced apart, and count as one

    @property
    def halves(self) -> int:
        """Sharp light is measured twice, which tells its noise from its edges."""
        return 1 if self.quantity == "indirect" else 2

    @property
    def side_samples(self) -> int:
        return -(-self.samples // 3)


@dataclass(frozen=True)
class Batch:
    """One call of Cycles. Its noise depends on nothing but what is here."""

    item: Pass
    patches: Patches
    lobes: Array
    samples: int
    seed: int
    salt: str = ""
    lod: int = 0
    link_set: int | None = None

    def trace(self, stage: Stage, meter: Meter) -> Array:
        item = self.item
        stage.light(item.lamps, item.bounces, item.alone, item.shadows, item.sky, item.beam)
        stage.show_lod(self.lod)
        salt = f"{self.seed} {item.quantity}{self.salt}"
        return meter.measure(self.patches, self.lobes, item.quantity, self.samples, stage.links(self.link_set), salt)


Tagged = tuple[Any, Batch]
Farm = Callable[[Iterator[Tagged]], Iterator[tuple[Any, Array]]]  # answers, in any order


class Answers:
    def __init__(
        self,
        stage: Stage,
        progress: Progress,
        cost: Callable[[Batch], float],
        cache: Cache,
        content: SceneDigests | None = None,
        farm: Farm | None = None,
    ) -> None:
        """`cost` guesses seconds. Without `content`, nothing is cached."""
        self._stage, self._progress, self._cost = stage, progress, cost
        self._cache, self._content, self._farm = cache, content, farm
        self._meter = Meter(stage.scene)
        self.paths = 0.0

    def run(self, batches: Iterable[Tagged], hear: Callable[[Any, Array], None]) -> None:
        """Call `hear` with each batch's tag and its (n, 3) values, in any order."""

        def missing() -> Iterator[Tagged]:
            for tag, batch in batches:
                key = self._key(batch)
                if found := self._cache.get(key, batch.item.quantity):
                    self._progress.skip(self._cost(batch))
                    hear(tag, found["values"])
                else:
                    self.paths += len(batch.lobes) * batch.samples * batch.item.share
                    yield (tag, key, batch.item.label, self._cost(batch)), batch

        with self._progress.timing("trace"):
            for (tag, key, label, cost), values in (self._farm or self._here)(missing()):
                if self._farm:
                    self._progress.advance(label, cost)
                self._cache.put(key, {"values": values})
                hear(tag, values)

    def _here(self, batches: Iterator[Tagged]) -> Iterator[tuple[Any, Array]]:
        for tag, batch in batches:
            with self._progress.step(batch.item.label, "trace", self._cost(batch)):
                values = batch.trace(self._stage, self._meter)
            yield tag, values

    def _key(self, batch: Batch) -> str:
        item, content, patches = batch.item, self._content, batch.patches
        if content is None:
            return ""
        if item.quantity == "ao":
            light: Any = self._stage.ao_distance
        else:
            lamps = sorted((content.lamps[name], gain) for name, gain in item.lamps.items() if gain)
            links = [state for _, state in self._stage.links(batch.link_set)], batch.link_set
            world = content.world if item.sky and not item.alone else ""
            light = lamps, links, world, item.bounces, item.alone, item.shadows, item.beam
        asked = item.quantity, batch.samples, batch.seed, batch.salt, batch.lod
        return self._cache.key(
            content.surfaces, light, asked, patches.position, patches.normal, patches.axes, batch.lobes
        )
