"""The film: running means of what has been traced at some points, and the light field that they resolve to."""

from typing import Literal, NamedTuple

import numpy as np

from ..encodings.layers.field import Directional, LightField, from_side_lobes, side_lobes
from ..transport.passes import Pass, Passes
from ..transport.tracer import Work
from ..util.arrays import Array
from .denoising import Filter


class PassId(NamedTuple):
    name: Literal["direct", "indirect", "ao", "shadowed", "unshadowed"]
    channel: int = 0  # of the shadowmask
    sides: bool = False  # the four lobes along the surface


DIRECT, INDIRECT, AO = PassId("direct"), PassId("indirect"), PassId("ao")


def uniform_work(passes: Passes, denoised: bool = True) -> dict[PassId, Work]:
    """Every pass's paths, the same for each point. Points that will not be `denoised` need no half buffers."""
    listed: dict[PassId, Pass | None] = {DIRECT: passes.direct, INDIRECT: passes.indirect, AO: passes.ao}
    for channel, (shadowed, unshadowed) in (passes.masks or {}).items():
        listed |= {PassId("shadowed", channel): shadowed, PassId("unshadowed", channel): unshadowed}
    work = {}
    for key, item in listed.items():
        if item:
            halves = item.halves if denoised or key.name in ("shadowed", "unshadowed") else 1
            work[key] = Work(item, -(-item.samples // halves), halves)
            if item.directional:
                # A third for each side lobe trades the noise of directions against a bake several times as long.
                work[key._replace(sides=True)] = Work(item, -(-item.samples // 3), sides=True)
    return work


class Film:
    """For each pass, (lobes, points, channels) means and each point's count of paths."""

    def __init__(self, points: int) -> None:
        self._points = points
        self._means: dict[PassId, Array] = {}
        self._paths: dict[PassId, Array] = {}

    def paths(self, key: PassId) -> Array:
        return self._paths.get(key, np.broadcast_to(np.int32(0), self._points))

    def mean(self, key: PassId) -> Array:
        return self._means[key]

    def add(self, key: PassId, work: Work, readings: Array) -> None:
        """Average in the (lobes, rows, channels) readings of some work."""
        paths = work.samples * work.count
        if key not in self._means and work.rows is None:
            self._means[key], self._paths[key] = readings, np.broadcast_to(np.int32(paths), self._points)
            return
        if key not in self._means:
            self._means[key] = np.zeros((len(readings), self._points, readings.shape[2]), np.float32)
        rows, counts = slice(None) if work.rows is None else work.rows, self.paths(key)
        self._paths[key] = counts = counts if counts.flags.writeable else counts.copy()
        counts[rows] += paths
        share = (paths / counts[rows]).astype(np.float32)[:, None]
        self._means[key][:, rows] += share * (readings - self._means[key][:, rows])

    def clear(self) -> None:
        self._means.clear()
        self._paths.clear()

    def resolve(self, passes: Passes, normal: Array, denoise: Filter | None, rows: Array | None = None) -> LightField:
        """The light at some rows, whose (n, 3) normals are given. Resolving all of them empties the film, for room."""

        def take(key: PassId) -> Array:
            return self._means.pop(key) if rows is None else self._means[key][:, rows]

        def filtered(key: PassId, item: Pass, gain: float = 1) -> tuple[Array, Directional | None]:
            halves = take(key)
            value, sides = _filtered(
                halves, take(key._replace(sides=True)) if item.directional else halves[:0], denoise
            )
            terms = from_side_lobes(sides, side_lobes(normal)) if item.directional else None
            return gain * value, terms and Directional(gain * terms[0], gain * terms[1])

        light, terms = filtered(DIRECT, passes.direct)
        if passes.indirect:
            bounced, more = filtered(INDIRECT, passes.indirect, passes.bounce_gain)
            light = light + bounced
            terms = terms and more and Directional(terms.lateral + more.lateral, terms.ambient + more.ambient)
        ao, ao_terms = filtered(AO, passes.ao) if passes.ao else (None, None)
        mask = None if passes.masks is None else np.zeros((len(normal), 4), np.float32)
        for channel in passes.masks or ():
            assert mask is not None
            # Both passes draw the same paths, so all noise but the shadow's own cancels in the ratio.
            over = take(PassId("shadowed", channel)).sum(axis=2)[..., None]
            under = take(PassId("unshadowed", channel)).sum(axis=2)[..., None]
            halves = np.minimum(over / np.maximum(under.mean(axis=0), 1e-20), 2)
            mask[:, channel] = _filtered(halves, halves[:0], denoise)[0][:, 0]
        return LightField(light, terms, ao, ao_terms, mask)


def _filtered(halves: Array, sides: Array, denoise: Filter | None) -> tuple[Array, Array]:
    """Denoise (halves, n, c) readings and, with the same weights, (k, n, c) side lobes."""
    if denoise is None:
        return halves.mean(axis=0), sides
    count = halves.shape[1]
    value, others = denoise(halves, sides.transpose(1, 0, 2).reshape(count, -1))
    return value, others.reshape(count, len(sides), value.shape[1]).transpose(1, 0, 2)
