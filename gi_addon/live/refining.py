"""Light the texels in view: a scattered few that lend their light to the rest, then all, with ever more paths."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..baking.plan import Plan
from ..util.arrays import Array
from .lightmap import FINER, ROUGH, Lightmap
from .pacing import LiveTracer, Pace
from .visibility import Sightings, surroundings

STEP = 0.45  # seconds of tracing between two looks at the inbox
_GLANCES = ((ROUGH, 0.25, 12), (FINER, STEP, 6))  # grade, seconds and paths
_LENDERS = 6
_PIECE = 2**15  # texels that are filtered together
_FIRST_ROUND, _GROWTH = 8, 4


@dataclass(frozen=True)
class Update:
    stage: str
    fraction: float
    light: tuple[Array, Array] | None = None  # (n,) pixels in order, and their (n, 3) B


class Sight:
    """The texels that some rays found."""

    def __init__(self, lightmap: Lightmap, sightings: Sightings) -> None:
        self.hits = lightmap.texels.nearest[sightings.pixel]
        radius = 0.5 * sightings.footprint / np.maximum(lightmap.size[self.hits], 1e-9)
        self.rows = surroundings(self.hits, radius, lightmap.texels.neighbours)
        # Drawn evenly from the rays, texels lie evenly over the screen.
        order = np.random.default_rng(0).permutation(self.hits)
        self.scattered = order[np.sort(np.unique(order, return_index=True)[1])]


def glance(plan: Plan, lightmap: Lightmap, tracer: LiveTracer, pace: Pace, sight: Sight) -> Iterator[Update]:
    """Trace as many texels as fit one step, and blend them over all that are in sight and know less."""
    for grade, seconds, samples in _GLANCES:
        rows = sight.rows[lightmap.grade[sight.rows] < grade]
        lenders = sight.scattered[lightmap.grade[sight.scattered] < grade][: pace.points(seconds, samples)]
        settled = lightmap.settled(plan, lenders)
        exposed = ~settled.buried
        if not exposed.any():
            continue
        tracer.follow(plan, seed=grade)
        light = tracer.glance(settled.patches.take(exposed), lightmap.sites.instance[lenders[exposed]], samples)
        first = not lightmap.light.any()
        if first:
            lightmap.light[:] = light.mean(axis=0)  # better than black, for what comes into view later
        lightmap.light[rows], lightmap.grade[rows] = _lend(lightmap, lenders[exposed], light, rows), grade
        yield Update("Rough", 0, lightmap.pixels(np.arange(len(lightmap.light)) if first else rows))


def _lend(lightmap: Lightmap, lenders: Array, light: Array, rows: Array) -> Array:
    """(n, 3) light at `rows`, from the lenders that are nearest in place and in facing."""
    sites = lightmap.sites
    turn = 8 * np.median(lightmap.size[lenders])

    def places(which: Array) -> Array:
        return np.hstack([sites.position[which], sites.normal[which] * turn])

    nearest = range(1, min(_LENDERS, len(lenders)) + 1)
    distance, index = cKDTree(places(lenders)).query(places(rows), k=nearest, eps=1, workers=-1)
    weights = (1 / (distance**2 + (turn / 4) ** 2 + 1e-12) ** 2).astype(np.float32)
    return np.einsum("nk,nkc->nc", weights / weights.sum(axis=1, keepdims=True), light[index])


def refine(plan: Plan, lightmap: Lightmap, tracer: LiveTracer, pace: Pace, rows: Array) -> Iterator[Update]:
    """Give texels ever more paths, round by round, and close their seams."""
    # One round beyond the bake's paths makes up for Open Image Denoise, which is too slow to interrupt.
    totals = [plan.settings.samples * (_GROWTH if plan.denoiser == "oidn" else 1)]
    while totals[0] >= _GROWTH * _FIRST_ROUND // 2:
        totals.insert(0, totals[0] // _GROWTH)
    rows = rows[np.argsort(lightmap.chart[rows], kind="stable")]
    pieces = _pieces(lightmap.chart[rows])
    for before, total in zip([0, *totals], totals, strict=False):
        stage = f"Refining to {total} samples"
        for piece in pieces:
            # A fast device traces far ahead of the filter.
            while (lightmap.paths[rows[piece]] < total).any():
                batch = rows[lightmap.paths[rows] < total][: pace.points(STEP, total - before + 8)]
                progress = Update(stage, np.minimum(lightmap.paths[rows], total).mean() / totals[-1])
                patches, instance = lightmap.settled(plan, batch).patches, lightmap.sites.instance[batch]
                readings = {}
                for name in tracer.gains:
                    yield progress
                    tracer.follow(plan, seed=FINER + total)
                    readings[name] = tracer.read(name, patches, instance, total - before)
                lightmap.add(batch, readings, total - before)
            if (lightmap.grade[rows[piece]] < FINER + total).any():
                fraction = np.minimum(lightmap.paths[rows], total).mean() / totals[-1]
                yield Update(stage, fraction)
                lightmap.filter(plan, tracer, rows[piece])
                yield Update(stage, fraction, lightmap.pixels(rows[piece]))
    if lightmap.unstitched:
        yield Update("Stitching seams", 1, lightmap.stitched(FINER + totals[-1]))


def _pieces(chart: Array) -> list[slice]:
    """Runs of (n,) sorted chart numbers, none too long to filter in one step, that cut only the largest charts."""
    starts, pieces, start = np.flatnonzero(np.diff(chart, append=-1)) + 1, [], 0
    while start < len(chart):
        fitting = starts[(starts > start) & (starts <= start + _PIECE)]
        stop = int(fitting[-1]) if len(fitting) else start + _PIECE
        pieces.append(slice(start, stop))
        start = stop
    return pieces
