"""A bilateral filter over linked texels, guided by position, normal and radiance.

Linked texels trade equal amounts, so the sum over each linked region never changes, and nothing
passes between charts or through walls.
"""

import numpy as np
from scipy.sparse import coo_matrix

from ..geometry.arrays import Array, dot, unit
from ..geometry.patches import Patches

# Rounds reach 1, 2, 4 and 8 texels. In each, differences of so many standard deviations pass for noise.
_TOLERANCES = (2.0, 1.5, 1.2, 1.0)
_SLOPE, _BEND = 4, 16  # how much leaving the plane, and turning the normal, weaken a link
_DECAY = 0.6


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
    values = np.concatenate([guide, others], axis=1, dtype=np.float32)
    links = links.copy()
    for tolerance in _TOLERANCES:
        for link in links:
            a = np.flatnonzero(link >= 0)
            b = link[a]
            here, there = values[a, :channels], values[b, :channels]
            noise = variance[a] + variance[b] + 1e-6 * dot(here, there) + 1e-30
            slope = dot(unit(patches.position[a] - patches.position[b]), patches.normal[a] + patches.normal[b])
            bend = 1 - dot(patches.normal[a], patches.normal[b])
            with np.errstate(over="ignore"):  # light beside noiseless black is infinitely unlike it
                unlike = dot(here - there, here - there) / (tolerance**2 * noise)
            share = np.exp(-unlike - _SLOPE * slope**2 - _BEND * bend) / 3
            kept = 1 - np.bincount(a, share, count) - np.bincount(b, share, count)
            every = np.arange(count)
            mixing = coo_matrix(
                (np.concatenate([share, share, kept], dtype=np.float32), (np.r_[a, b, every], np.r_[b, a, every]))
            )
            values = mixing @ values
            mixing.data **= 2
            # Texels that have been mixed are no longer independent, so noise falls more slowly than this.
            variance = (mixing @ variance) ** _DECAY * variance ** (1 - _DECAY)
            link[a] = link[b]
    return values[:, :channels], values[:, channels:]


def linked_pairs(links: Array) -> tuple[Array, Array]:
    step, a = np.nonzero(links >= 0)
    return a, links[step, a]
