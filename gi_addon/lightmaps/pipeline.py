"""The one way from texels to light. A schedule says which paths to trace next, and when to resolve them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from ..encodings.layers.field import LightField
from ..transport.passes import Passes
from ..transport.tracer import Tracer, Work
from ..util.arrays import Array
from .denoising import Denoiser
from .film import Film, PassId, uniform_work
from .repair import fill_invalid
from .texel_set import TexelSet

# Guessed seconds per texel, for the progress bar.
_BILATERAL, _NETWORK = 6e-6, 2e-5


@dataclass(frozen=True)
class Trace:
    """A step that adds paths to the film. Its work goes out together."""

    work: list[tuple[PassId, Work]]


@dataclass(frozen=True)
class Resolve:
    """A step that denoises and repairs some texels among themselves. With all of them, it must be the last."""

    rows: Array | None = None


@dataclass(frozen=True)
class Resolved:
    rows: Array | None
    light: LightField
    repaired: Array  # (n,) whether a texel's light has changed, to that of its neighbours
    filled: int  # invalid texels that took their neighbours' light


Schedule = Callable[[TexelSet, Film, Passes], Iterator[Trace | Resolve]]


@dataclass(frozen=True)
class Pipeline:
    tracer: Tracer
    passes: Passes
    denoise: bool

    def run(self, schedule: Schedule, texels: TexelSet, film: Film) -> Iterator[Resolved | None]:
        """One item for each step. Between any two it may be abandoned, and the film keeps what has been traced."""
        for step in schedule(texels, film, self.passes):
            if isinstance(step, Trace):
                self._trace(step, texels, film)
                yield None
            else:
                yield self._resolve(step.rows, texels, film)

    def seconds(self, texels: float, network: bool) -> float:
        """A guess at the time of a whole bake of so many texels."""
        work = uniform_work(self.passes)
        filtered = sum(not key.sides and key.name != "unshadowed" for key in work) * self.denoise
        return tracing_seconds(self.tracer, work, texels) + filtered * texels * (_NETWORK if network else _BILATERAL)

    def _trace(self, step: Trace, texels: TexelSet, film: Film) -> None:
        works = [work for _, work in step.work]
        for work in works:
            patches = texels.adjusted(work.rows).patches
        measured = self.tracer.measure(works, patches, texels.points.instance) if works else []
        for (key, work), readings in zip(step.work, measured, strict=True):
            film.add(key, work, readings)

    def _resolve(self, rows: Array | None, texels: TexelSet, film: Film) -> Resolved:
        grid, samples = (texels.texels, texels.adjusted()) if rows is None else texels.part(rows)
        denoiser = self.denoise and (texels.denoiser if rows is None else texels.denoiser_of(grid, samples))
        light = film.resolve(
            self.passes, samples.patches.normal, partial(self._filter, denoiser) if denoiser else None, rows
        )
        traced = light.irradiance.copy()
        filled = fill_invalid(light, samples, grid.neighbours)
        return Resolved(rows, light, (light.irradiance != traced).any(axis=1), filled)

    def _filter(self, denoiser: Denoiser, halves: Array, others: Array) -> tuple[Array, Array]:
        seconds = halves.shape[1] * (_NETWORK if denoiser.network else _BILATERAL)
        with self.tracer.progress.step("Denoising", "denoise", seconds):
            return denoiser(halves, others)


def tracing_seconds(tracer: Tracer, work: Mapping[PassId, Work], points: float) -> float:
    return sum(part.count * tracer.seconds(part.of, points, part.samples) for part in work.values())


def uniform_schedule(texels: TexelSet, film: Film, passes: Passes) -> Iterator[Trace | Resolve]:
    """The same paths for every texel."""
    yield Trace(list(uniform_work(passes).items()))
    yield Resolve()
