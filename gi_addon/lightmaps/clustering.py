"""Order vertex light so that each 4×4 block of a texture holds similar values, as Saber's engine does."""

import numpy as np

from ..geometry.arrays import Array, dot, group_sum, members, unit
from ..geometry.threads import in_threads

_APART = 2**16  # smaller groups go on by themselves


def cluster_order(features: Array) -> Array:
    """A permutation of (n, k) features in which each run of 16 is alike.

    Groups are halved along their principal axis, at a multiple of 16, until one block is left.
    """
    order, group = np.arange(len(features)), np.zeros(len(features), int)
    while (sizes := np.bincount(group)).max() > 16:
        if sizes.max() <= _APART < len(features):
            parts = [order[rows] for rows in members(group)]
            return np.concatenate(in_threads(lambda rows: rows[cluster_order(features[rows])], parts))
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
