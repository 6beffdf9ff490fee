"""Order vertex light so that each 4×4 block of a texture holds similar values.

BC6H gives a block only a line or two of colours, which cannot hold sixteen unrelated vertices.

The idea is from Kozlov and Gridnev, "Enabling Real-Time Light Baking Workflows in Saber Engine with AMD Radeon Rays
Library", 2019, a talk by AMD and the game studio Saber Interactive.
"""

from collections import defaultdict
from functools import partial

import numpy as np

from ..util.arrays import Array, dot, slices, unit
from ..util.threads import in_threads

_TOGETHER = 2**17  # vertices that a thread takes at once; more spend less time in Python, and more memory


def cluster_order(features: Array) -> Array:
    """A permutation of (n, k) features in which each run of 16 is alike.

    Groups are halved along their principal axis, at a multiple of 16, until one block is left.
    Equal features keep their order.
    """
    order, groups = np.arange(len(features)), {len(features): [np.zeros(1, int)]}
    # Each round has groups of only a few sizes, and those of one size are halved together.
    while starts := {size: np.concatenate(parts) for size, parts in groups.items() if size > 16}:
        groups = defaultdict(list)
        for size, first in starts.items():
            cut = 16 * -(-size // 32)
            chunks = (first[rows] for rows in slices(len(first), -(-_TOGETHER // size)))
            in_threads(partial(_halve, features, order, size, cut), chunks)
            groups[cut].append(first)
            groups[size - cut].append(first + cut)
    return order


def _halve(features: Array, order: Array, size: int, cut: int, first: Array) -> None:
    """In each run of `size` from (g,) `first` places of the order, bring the `cut` lowest to the front."""
    places = first[:, None] + np.arange(size)
    rows = order[places]
    values = features.take(rows, axis=0).transpose(0, 2, 1).astype(float, order="C")
    values -= values.mean(axis=2, keepdims=True)
    spread = np.einsum("gis,gjs->gij", values, values)
    axis = spread[np.arange(len(first)), np.einsum("gii->gi", spread).argmax(axis=1)]
    for _ in range(4):
        axis = dot(spread, unit(axis)[:, None])
    along = np.einsum("gis,gi->gs", values, axis)
    side = np.sign(along - np.partition(along, cut)[:, cut, None]).astype(np.int8)
    order[places] = np.take_along_axis(rows, np.argsort(side, kind="stable"), axis=1)


def block_layout(order: Array) -> tuple[tuple[int, int], Array, Array]:
    """A near-square (width, height), each vertex's texel in row order, and each texel's vertex."""
    blocks = -(-len(order) // 16)
    across = int(np.ceil(np.sqrt(blocks)))
    down = -(-blocks // across)
    slots = np.arange(16 * across * down).reshape(down, across, 4, 4).transpose(0, 2, 1, 3).ravel()
    texel = np.empty(len(order), int)
    texel[order] = np.argsort(slots)[: len(order)]
    return (4 * across, 4 * down), texel, order[np.minimum(slots, len(order) - 1)]
