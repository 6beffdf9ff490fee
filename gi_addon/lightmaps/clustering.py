"""Order vertex light so that each 4×4 block of a texture holds similar values, as Saber's engine does."""

from functools import partial
from itertools import chain

import numpy as np

from ..geometry.arrays import Array, dot, group_sum, unit
from ..geometry.threads import in_threads

_APART = 2**16  # smaller groups go on by themselves


def cluster_order(features: Array) -> Array:
    """A permutation of (n, k) features in which each run of 16 is alike.

    Groups are halved along their principal axis, at a multiple of 16, until one block is left.
    """
    parts = [np.arange(len(features))]
    while len(parts[0]) > _APART:
        parts = list(chain.from_iterable(in_threads(partial(_halves, features), parts)))
    return np.concatenate(in_threads(lambda rows: rows[_ordered(features[rows])], parts))


def _halves(features: Array, rows: Array) -> list[Array]:
    """One large group's two halves, of which the first is the larger. Neither needs to be sorted."""
    values = features[rows].astype(float)
    values -= values.mean(axis=0)
    axis = np.linalg.eigh(values.T @ values)[1][:, -1]
    cut = 16 * -(-len(rows) // 32)
    return np.split(rows[np.argpartition(values @ axis, cut)], [cut])


def _ordered(features: Array) -> Array:
    """The same for the many small groups within a part, all at once."""
    order, group = np.arange(len(features)), np.zeros(len(features), int)
    while (sizes := np.bincount(group)).max() > 16:
        values = features[order]
        values = values - (group_sum(group, values) / sizes[:, None])[group]
        axis = unit(group_sum(group, values * values))
        for _ in range(3):
            axis = unit(group_sum(group, values * dot(values, axis[group])[:, None]))
        order = order[np.lexsort((dot(values, axis[group]), group))]
        rank = np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group]
        halves = 2 * group + (rank >= 16 * -(-sizes // 32)[group])
        group = np.cumsum(np.diff(halves, prepend=0) > 0)
    return order


def block_layout(order: Array) -> tuple[tuple[int, int], Array, Array]:
    """A near-square (width, height), each vertex's texel in row order, and each texel's vertex."""
    blocks = -(-len(order) // 16)
    across = int(np.ceil(np.sqrt(blocks)))
    down = -(-blocks // across)
    slots = np.arange(16 * across * down).reshape(down, across, 4, 4).transpose(0, 2, 1, 3).ravel()
    texel = np.empty(len(order), int)
    texel[order] = np.argsort(slots)[: len(order)]
    return (4 * across, 4 * down), texel, order[np.minimum(slots, len(order) - 1)]
