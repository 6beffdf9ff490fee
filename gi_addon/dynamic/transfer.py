"""Precomputed radiance transfer: how any sky and suns become the light at a volume's probes.

Direct light needs sharp shadows, and gets a bit for each of `SKY_DIRECTIONS`. Bounces need colour, and get SH L2 for
each of the beams. Sky and sun go through both, so a sky is not cut off at a low order of harmonics either.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..encodings.probes import ENCODINGS, sh2
from ..encodings.probes.harmonics import of_a_light, terms, window
from ..probes.volume import Volume
from ..util.arrays import Array, slices, unit
from .atmosphere import SKY_DIRECTIONS, SOLID_ANGLES, Sky, Sun, beam_weights
from .scenery import open_sums


@dataclass(frozen=True, eq=False)
class Transfer:
    """Light is the nine RGB terms of `harmonics`, before any windowing."""

    row: Array  # (probes,) the row below that lights each probe, or −1 for black
    fixed: Array  # (rows, 9, 3) from emitters, and from lamps other than suns
    bounce: Array  # (rows, beams, 9, 3) half floats, from a beam that gives B = 1
    open: Array  # (rows, ways / 8) bits

    def light(self, sky: Sky, suns: Sequence[Sun], lamps_direct: bool = True) -> Array:
        """(rows, 9, 3). Without `lamps_direct`, the direct light of `suns` is left out."""
        suns = [*sky.suns, *(replace(sun, direct=sun.direct and lamps_direct) for sun in suns)]
        power = sky.radiance * SOLID_ANGLES[:, None]
        direct, beams = of_a_light(SKY_DIRECTIONS)[..., None] * power[:, None], beam_weights(SKY_DIRECTIONS).T @ power
        for sun in suns:
            towards, disc = unit(np.array([sun.direction], float)), sun.disc()
            direct += sun.direct * disc[:, None, None] * (of_a_light(towards)[0, :, None] * sun.light)
            beams += sun.bounce * beam_weights(towards).T * sun.light
        total = self.fixed + open_sums(self.open, direct.reshape(len(SKY_DIRECTIONS), -1)).reshape(-1, 9, 3)
        gains = np.tile(beams, 9).astype(np.float32)
        for rows in slices(len(total), 1024):
            bounce = self.bounce[rows].reshape(-1, *gains.shape).astype(np.float32)
            total[rows] += np.einsum("nkc,kc->nc", bounce, gains).reshape(-1, 9, 3)
        return total

    def relit(self, volume: Volume, sky: Sky, suns: Sequence[Sun], lamps_direct: bool) -> Volume:
        light, encoding = self.light(sky, suns, lamps_direct), ENCODINGS[volume.encoding]
        if encoding is sh2:
            values = window(light).reshape(-1, sh2.CHANNELS)
        else:
            values = encoding.encode(np.maximum(terms(encoding.NORMALS) @ light, 0))
        return replace(volume, values=np.vstack([values, np.zeros(encoding.CHANNELS)], dtype=np.float32)[self.row])
