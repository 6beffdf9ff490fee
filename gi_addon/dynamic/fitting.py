"""Fit capsules to a skinned mesh."""

import numpy as np

from ..geometry.triangles import areas, interpolate
from ..util.arrays import Array, dot, length, unit

MOST = 16  # to a figure; a shader visits each at every pixel
_POINTS = 8192
_LEAST_SHARE = 0.012  # of the surface; fingers and eyes go to their neighbours


def fit_capsules(corners: Array, bones: Array) -> dict[int, Array]:
    """For the (b, 2, 3) bones that hold enough of (t, 3, 3) triangles: (7,) two centres and a radius.

    Surface goes to the nearest bone, and then to the nearest capsule, so that an arm takes none of the chest.
    """
    random, area = np.random.default_rng(0), areas(corners)
    points = interpolate(
        corners[random.choice(len(area), _POINTS, p=area / area.sum())], random.dirichlet((1, 1, 1), _POINTS)
    )
    shapes = {number: np.append(bone, 0) for number, bone in enumerate(bones)}
    for _ in range(4):
        numbers = np.array(list(shapes))
        gaps = np.stack([np.abs(_distance(points, shape) - shape[6]) for shape in shapes.values()])
        counts = np.bincount(gaps.argmin(axis=0), minlength=len(numbers))
        kept = np.sort(np.argsort(-counts, kind="stable")[: np.clip((counts > _LEAST_SHARE * _POINTS).sum(), 1, MOST)])
        owner = numbers[kept][gaps[kept].argmin(axis=0)]
        shapes = {n: _around(points[owner == n], bones[n]) for n in numbers[kept].tolist()}
    return shapes


def _distance(points: Array, shape: Array) -> Array:
    way = shape[3:6] - shape[:3]
    share = np.clip((points - shape[:3]) @ way / max(way @ way, 1e-20), 0, 1)
    return length(points - shape[:3] - share[:, None] * way)


def _around(points: Array, bone: Array) -> Array:
    axis, centre = unit(bone[1] - bone[0]), points.mean(axis=0)
    along = dot(points - centre, axis)
    radius = np.median(length(points - centre - along[:, None] * axis))
    low, high = np.quantile(along, (0.01, 0.99))
    # The caps reach a little past the ends, where limbs meet or end flat.
    inset = min(0.6 * radius, (high - low) / 2)
    return np.concatenate([centre + (low + inset) * axis, centre + (high - inset) * axis, [radius]])
