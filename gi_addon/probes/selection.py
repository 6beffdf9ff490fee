"""Choose probes on the screen, and reshape a selection on a grid. A selection is a (probes,) array of booleans."""

from collections.abc import Callable

import numpy as np

from ..util.arrays import Array, dot, ranks

Resolution = tuple[int, int, int]


def project(points: Array, view_projection: Array, size: tuple[int, int]) -> Array:
    """(n, 2) pixel positions of world points in a view of this size; NaN for what its clipping planes cut off."""
    x, y, z, w = view_projection[:, :3] @ points.T + view_projection[:, 3:]
    w = np.where(np.abs(z) < w, w, np.nan)
    return np.stack([(x / w + 1) * (size[0] / 2), (y / w + 1) * (size[1] / 2)]).T


def in_box(points: Array, corner: Array, opposite: Array) -> Array:
    """Which (n, k) points lie between two corners, given in any order."""
    inside = np.ones(len(points), bool)
    for values, a, b in zip(points.T, corner, opposite, strict=True):
        inside &= (values >= min(a, b)) & (values <= max(a, b))
    return inside


def in_lasso(pixels: Array, path: Array) -> Array:
    """Which (n, 2) pixel positions a closed (m, 2) path surrounds, by the even-odd rule.

    The path is cut once along the middle of each pixel row, so the cost does not grow as points × corners.
    """
    low, high = path.min(axis=0), path.max(axis=0)
    inside = in_box(pixels, low, high)
    start, end = path, np.roll(path, -1, axis=0)
    first, last = np.sort(np.ceil(np.stack([start[:, 1], end[:, 1]]) - 0.5).astype(int), axis=0)
    edge = np.repeat(np.arange(len(path)), last - first)
    row, (x, y), (across, up) = first[edge] + ranks(last - first), start[edge].T, (end - start)[edge].T
    # With the rows laid end to end, the even number of cuts in each earlier row changes nothing.
    width = high[0] - low[0] + 1
    cuts = np.sort(row * width + x + (row + 0.5 - y) * across / up)
    inside[inside] = np.searchsorted(cuts, np.floor(pixels[inside, 1]) * width + pixels[inside, 0]) % 2
    return inside


def along_ray(points: Array, origin: Array, direction: Array, radius: float, spread: float = 0.0) -> Array:
    """(n,) how far along a ray each world point is; infinite for those that it misses.

    It misses by more than `radius`, plus `spread` for each unit of distance. `direction` is a unit vector.
    """
    offset = points - origin
    distance = offset @ direction
    hit = (distance > 0) & (dot(offset, offset) - distance**2 <= (radius + spread * distance) ** 2)
    return np.where(hit, distance, np.inf)


def combine(selected: Array, chosen: Array, mode: str) -> Array:
    """`mode` is one of Blender's: SET, ADD, SUB or XOR."""
    return {"SET": chosen, "ADD": selected | chosen, "SUB": selected & ~chosen, "XOR": selected ^ chosen}[mode]


# These take (z, y, x) arrays and work within each horizontal slab, where a probe has eight neighbours.


def _grow(slabs: Array) -> Array:
    from scipy import ndimage

    return ndimage.maximum_filter(slabs, (1, 3, 3), mode="constant")


def _shrink(slabs: Array) -> Array:
    from scipy import ndimage

    return ndimage.minimum_filter(slabs, (1, 3, 3), mode="constant")


def _fill(slabs: Array) -> Array:
    """The outside cannot slip between two diagonal neighbours, so a ring that was drawn as a slanted line holds."""
    from scipy import ndimage

    sides = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
    regions = ndimage.label(np.pad(~slabs, ((0, 0), (1, 1), (1, 1)), constant_values=True), sides)[0]
    return (regions != regions[:, :1, :1])[:, 1:-1, 1:-1]


SHAPES: dict[str, Callable[[Array], Array]] = {
    "grow": _grow,
    "shrink": _shrink,
    "fill": _fill,
    "border": lambda slabs: _grow(slabs) & ~_shrink(slabs),
    "inner_border": lambda slabs: slabs & ~_shrink(slabs),
    "outer_border": lambda slabs: _grow(slabs) & ~slabs,
}


def reshape(selected: Array, resolution: Resolution, shape: str) -> Array:
    """Apply one of `SHAPES` to the selection of a grid."""
    return SHAPES[shape](selected.reshape(resolution[::-1])).ravel()
