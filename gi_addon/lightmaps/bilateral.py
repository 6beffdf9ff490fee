"""A bilateral filter over linked texels, guided by position, normal and radiance.

Linked texels trade equal amounts, so the sum over each linked region never changes, and nothing
passes between charts or through walls. Its growing reach and its use of variance follow Dammertz et al.,
"Edge-Avoiding À-Trous Wavelet Transform for Fast Global Illumination Filtering" (2010), and Schied et al.,
"Spatiotemporal Variance-Guided Filtering" (2017).
"""

import numpy as np

from ..geometry.patches import Patches
from ..util.arrays import Array, dot

# Rounds reach 1, 2, 4 and 8 texels. In each, differences of so many standard deviations pass for noise:
# more is smoother, and blurs faint shadows.
_TOLERANCES = (2.0, 1.5, 1.2, 1.0)
_SLOPE, _BEND = 4, 16  # how much leaving the plane, and turning the normal, weaken a link
_DECAY = 0.6  # how far the variance is taken to fall as texels mix; at 1, later rounds would stop too soon


def local_mean(values: Array, links: Array) -> Array:
    """Each of (n,) values averaged with its linked neighbours."""
    a, b = linked_pairs(links)
    count = len(values)
    total = values + np.bincount(a, values[b], count) + np.bincount(b, values[a], count)
    return (total / (1 + np.bincount(a, minlength=count) + np.bincount(b, minlength=count))).astype(np.float32)


def variance_of_halves(halves: Array, links: Array) -> Array:
    """(n,) variance of the mean of (2, n, c) independent estimates, summed over channels."""
    return local_mean(dot(halves[0] - halves[1], halves[0] - halves[1]) / 4, links)


def variance_of_neighbours(values: Array, links: Array) -> Array:
    """(n,) variance of smooth (n, c) values, from how far each is from the mean of two opposite neighbours."""
    count = len(values)
    total, terms = np.zeros(count), np.zeros(count)
    for link in links:
        before = np.flatnonzero(link >= 0)
        middle = link[before]
        # At a chart's edge there is only a slope to go by.
        after = np.where(link[middle] >= 0, link[middle], before)
        bend = values[middle] - (values[before] + values[after]) / 2
        square = dot(bend, bend) / np.where(after == before, 2, 1.5)
        for rows in (before, middle):
            total[rows] += square
            terms[rows] += 1
    return (total / np.maximum(terms, 1)).astype(np.float32)


def bilateral(guide: Array, variance: Array, others: Array, patches: Patches, links: Array) -> tuple[Array, Array]:
    """Filter (n, c) values with (n,) noise variance, and (n, k) others with the very same weights."""
    count, channels = guide.shape
    # Texels lie along the last axis, where NumPy is several times as fast. A spare one stands for no link.
    values, variance = _spared(np.hstack([guide, others])), _spared(variance)
    position, normal = _spared(patches.position), _spared(patches.normal)
    onwards = np.pad(np.where(links < 0, count, links).astype(np.intp), ((0, 0), (0, 1)), constant_values=count)
    every = np.arange(count + 1)
    for tolerance in _TOLERANCES:
        for link in onwards:
            back = np.full(count + 1, count)
            back[link], back[count] = every, count
            ahead, turned, beyond = values.take(link, axis=1), normal.take(link, axis=1), variance[link]
            flow, step = ahead - values, position.take(link, axis=1) - position
            noise = variance + beyond + 1e-6 * _dot(values[:channels], ahead[:channels]) + 1e-30
            slope = _dot(step, normal + turned) ** 2 / np.maximum(_dot(step, step), 1e-30)
            with np.errstate(over="ignore"):  # light beside noiseless black is infinitely unlike it
                unlike = _dot(flow[:channels], flow[:channels]) / (tolerance**2 * noise)
            share = np.exp(-unlike - _SLOPE * slope - _BEND * (1 - _dot(normal, turned))) / 3 * (link < count)
            flow *= share
            values += flow - flow.take(back, axis=1)
            mixed = (1 - share - share[back]) ** 2 * variance + share**2 * beyond + (share**2 * variance)[back]
            # Texels that have been mixed are no longer independent, so noise falls more slowly than this.
            variance = mixed**_DECAY * variance ** (1 - _DECAY)
            link[:] = link[link]
    return values[:channels, :-1].T, values[channels:, :-1].T


def _spared(values: Array) -> Array:
    """(n, ...) values as (..., n + 1), ending in zeros."""
    spared = np.zeros((*values.shape[1:], len(values) + 1), np.float32)
    spared[..., :-1] = values.T
    return spared


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("kn,kn->n", a, b)


def linked_pairs(links: Array) -> tuple[Array, Array]:
    step, a = np.nonzero(links >= 0)
    return a, links[step, a]
