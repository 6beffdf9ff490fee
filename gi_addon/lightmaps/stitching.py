"""Close seams by least squares on the bilinear result.

The method is from Iwanicki, "Lighting Technology of The Last of Us" (2013).
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.sparse import csr_matrix, identity

from ..util.arrays import Array, factorised, slices
from .pixels import bilinear_taps
from .seams import Seams

_STIFFNESS = 400  # a step across a seam costs this many times as much as an equal change to a texel
_ROUNDS = 10  # of one solve each; more close the seams that the bounds hold open


def stitch(images: Iterable[Array], sizes: list[tuple[int, int]], seams: Seams) -> None:
    """Change (pixels, ...) values in place, as little as will make both sides of each seam read the same."""
    count = len(seams.weight)
    if not count:
        return
    taps = [bilinear_taps(sizes, seams.atlas[:, side], seams.xy[:, side]) for side in (0, 1)]
    weights = np.hstack([taps[0][1], -taps[1][1]])
    row, column = np.nonzero(np.abs(weights) > 1e-4)
    pixels, unknown = np.unique(np.hstack([taps[0][0], taps[1][0]])[row, column], return_inverse=True)
    steps = csr_matrix((weights[row, column] * np.sqrt(_STIFFNESS * seams.weight[row]), (row, unknown)))
    system = (steps.T @ steps + identity(len(pixels))).tocsc()
    solver = factorised(system)

    for image in images:
        flat = image.reshape(len(image), -1)
        for channels in slices(flat.shape[1], 3):
            before = flat[pixels, channels].astype(np.float64)
            # A shadow's edge on a seam would ring, so a texel stays within the range of those it is tied to.
            tied = before[system.indices]
            low, high = (extreme.reduceat(tied, system.indptr[:-1]) for extreme in (np.minimum, np.maximum))
            flat[pixels, channels] = _solve_within(solver.solve, before, low, high)


def _solve_within(solve: Callable[[Array], Array], before: Array, low: Array, high: Array) -> Array:
    """Clipping alone would reopen the seam. Pushing back on the values that stray lets their partners make it up.

    This is Uzawa's method for bounds, with Nesterov's momentum.
    """
    push = last = np.zeros_like(before)
    for turn in range(_ROUNDS):
        after = solve(before + push)
        needed = np.clip(after - push, low, high) - (after - push)
        push, last = needed + (needed - last) * (turn + 1) / (turn + 4), needed
    return np.clip(after, low, high)
