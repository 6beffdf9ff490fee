"""The first answer to an edit: trace a scattered few of the texels in view, and interpolate the rest."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from ..lightmaps.pipeline import Pipeline
from ..transport.tracer import Work
from ..util.arrays import Array
from .lightmap import FINER, ROUGH, LiveLightmap, Pixels
from .pacing import STEP, PacedBackend
from .visibility import ViewHits, surroundings

_ROUNDS = ((ROUGH, 0.25, 12), (FINER, STEP, 6))  # quality, seconds and paths: a quick blur, and then more detail
_NEAREST = 6  # seeds that are blended at a texel; more is smoother, and blurrier


class VisibleTexels:
    """The texels that some view rays found."""

    def __init__(self, lightmap: LiveLightmap, hits: ViewHits) -> None:
        met = lightmap.nearest[hits.pixel]
        radius = 0.5 * hits.footprint / np.maximum(lightmap.size[met], 1e-9)
        self.rows = surroundings(met, radius, lightmap.texels.texels.neighbours)
        # Drawn evenly from the rays, texels lie evenly over the screen.
        order = np.random.default_rng(0).permutation(met)
        self.scattered = order[np.sort(np.unique(order, return_index=True)[1])]


def coarse_pass(
    pipeline: Pipeline, pace: PacedBackend, lightmap: LiveLightmap, visible: VisibleTexels
) -> Iterator[Pixels]:
    """Trace as many seed texels as fit one step, and blend them over all that are in view and have worse light."""
    for quality, seconds, samples in _ROUNDS:
        rows = visible.rows[lightmap.quality[visible.rows] < quality]
        seeds = visible.scattered[lightmap.quality[visible.scattered] < quality][: pace.points(seconds, samples)]
        adjusted = lightmap.texels.adjusted(seeds)
        if not len(seeds := seeds[~adjusted.invalid[seeds]]):
            continue
        passes = pipeline.passes.light("Tracing")
        works = [Work(item, samples, rows=seeds, salt=f" coarse {quality}") for item, _ in passes]
        readings = pipeline.tracer.measure(works, adjusted.patches, lightmap.texels.points.instance)
        light = np.sum([gain * part[0] for (_, gain), part in zip(passes, readings, strict=True)], axis=0)
        yield lightmap.show(rows, _interpolated(lightmap, seeds, light, rows), quality)


def _interpolated(lightmap: LiveLightmap, seeds: Array, light: Array, rows: Array) -> Array:
    """(n, 3) light at `rows`, from the seeds that are nearest in place and in facing."""
    points, turn = lightmap.texels.points, 8 * np.median(lightmap.size[seeds])

    def places(which: Array) -> Array:
        return np.hstack([points.position[which], points.normal[which] * turn])

    nearest = range(1, min(_NEAREST, len(seeds)) + 1)
    distance, index = cKDTree(places(seeds)).query(places(rows), k=nearest, eps=1, workers=-1)
    weights = (1 / (distance**2 + (turn / 4) ** 2 + 1e-12) ** 2).astype(np.float32)
    return np.einsum("nk,nkc->nc", weights / weights.sum(axis=1, keepdims=True), light[index])
