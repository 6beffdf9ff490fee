"""Fill buried texels, which filtering would otherwise drag out as a dark halo."""

import numpy as np

from ..basis.field import Field
from ..geometry.arrays import Array

_RINGS = 3
_SAME_SIDE = 4  # neighbours this many times brighter than the darkest lie beyond the wall


def fill_buried(field: Field, buried: Array, neighbours: Array) -> int:
    """Give the buried texels near open ones those neighbours' values, in place. Returns how many."""
    brightness = field["light"].sum(axis=1)
    known, waiting, filled = ~buried, np.flatnonzero(buried), 0
    for _ in range(_RINGS):
        around = neighbours[:, waiting]
        usable = (around >= 0) & known[around]
        darkest = np.where(usable, brightness[around], np.inf).min(axis=0)
        brightest = np.where(usable, brightness[around], 0).max(axis=0)
        # A texel that gets light of its own is under a tent or in a room, and can be seen.
        ready = usable.any(axis=0) & (brightness[waiting] <= 0.05 * brightest + 1e-9)
        rows, around = waiting[ready], around[:, ready]
        weights = (usable[:, ready] & (brightness[around] <= _SAME_SIDE * darkest[ready])).astype(np.float32)
        weights /= weights.sum(axis=0)
        for values in (*field.values(), brightness):
            values[rows] = np.einsum("kn,kn...->n...", weights, values[around])
        known[rows], waiting, filled = True, waiting[~ready], filled + len(rows)
    return filled
