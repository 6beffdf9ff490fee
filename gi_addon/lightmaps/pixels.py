"""Atlases kept end to end in one list of pixels."""

import numpy as np

from ..util.arrays import Array


def first_pixels(sizes: list[tuple[int, int]]) -> Array:
    """Where each atlas starts, and where the last one ends."""
    return np.cumsum([0, *(width * height for width, height in sizes)], dtype=np.int64)


def bilinear_taps(sizes: list[tuple[int, int]], atlas: Array, xy: Array) -> tuple[Array, Array]:
    """The (n, 4) pixels and weights that a GPU blends at (n, 2) texel coordinates, clamping at the edges."""
    size = np.array(sizes)[atlas][:, None]
    base = np.floor(xy - 0.5)
    fraction = (xy - 0.5 - base)[:, None]
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    taps = np.clip(base.astype(np.int64)[:, None] + corners, 0, size - 1)
    pixels = first_pixels(sizes)[atlas, None] + taps[..., 1] * size[..., 0] + taps[..., 0]
    return pixels, np.where(corners, fraction, 1 - fraction).prod(axis=2)
