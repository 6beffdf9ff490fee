"""The live bake's schedule: the texels in view, with ever more paths, in steps short enough to answer an edit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..lightmaps.film import Film, uniform_work
from ..lightmaps.pipeline import Resolve, Trace
from ..lightmaps.texel_set import TexelSet
from ..transport.passes import Passes
from ..util.arrays import Array
from .lightmap import FINER, LiveLightmap
from .pacing import STEP, PacedBackend

_PIECE = 2**15  # texels that are resolved in one step; more cut fewer charts, and answer an edit later
_FIRST_ROUND, _GROWTH = 8, 4  # paths, and their factor from round to round; slower growth spends more on filtering


class ProgressiveSchedule:
    """A `Schedule` for some rows. It skips what the film and the lightmap already have."""

    def __init__(self, lightmap: LiveLightmap, pace: PacedBackend, rows: Array, samples: int, network: bool) -> None:
        """`network` says that a full bake would use Open Image Denoise."""
        self._lightmap, self._pace = lightmap, pace
        self._rows = rows[np.argsort(lightmap.chart[rows], kind="stable")]
        # One round beyond the bake's paths makes up for that network, which is too slow to interrupt.
        self.totals = [samples * (_GROWTH if network else 1)]
        while self.totals[0] >= _GROWTH * _FIRST_ROUND // 2:
            self.totals.insert(0, self.totals[0] // _GROWTH)
        self.total, self.fraction = self.totals[0], 0.0  # of the step that is under way

    def __call__(self, texels: TexelSet, film: Film, passes: Passes) -> Iterator[Trace | Resolve]:
        rows, work = self._rows, uniform_work(passes)
        pieces = _pieces(self._lightmap.chart[rows])

        def paths(which: Array) -> Array:
            return np.min([film.paths(key)[which] for key in work], axis=0)

        for before, total in zip([0, *self.totals], self.totals, strict=False):
            self.total = total
            for piece in pieces:
                # A fast device traces far ahead of the filter.
                while (paths(rows[piece]) < total).any():
                    known = paths(rows)
                    self.fraction = float(np.minimum(known, total).mean()) / self.totals[-1]
                    batch = rows[known < total][: self._pace.points(STEP, total - before + 8)]
                    for key, part in work.items():
                        if len(own := batch[film.paths(key)[batch] < total]):
                            samples = -(-(total - before) // part.lobes)
                            yield Trace([(key, replace(part, samples=samples, rows=own, salt=f" to {total}"))])
                if (self._lightmap.quality[rows[piece]] < FINER + total).any():
                    self.fraction = float(np.minimum(paths(rows), total).mean()) / self.totals[-1]
                    yield Resolve(rows[piece])


def _pieces(chart: Array) -> list[slice]:
    """Runs of (n,) sorted chart numbers, none too long to filter in one step, that cut only the largest charts."""
    starts, pieces, start = np.flatnonzero(np.diff(chart, append=-1)) + 1, [], 0
    while start < len(chart):
        fitting = starts[(starts > start) & (starts <= start + _PIECE)]
        stop = int(fitting[-1]) if len(fitting) else start + _PIECE
        pieces.append(slice(start, stop))
        start = stop
    return pieces
