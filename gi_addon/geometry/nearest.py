"""The nearest point on a set of triangles."""

import numpy as np

from ..util.arrays import Array, dot, group_argmin, length, members, slices
from .triangles import closest_weights, interpolate


def nearest_points(corners: Array, normals: Array, points: Array, facing: Array) -> tuple[Array, Array]:
    """For (n, 3) points, the nearest of (t, 3, 3) triangles and the (n, 3) weights on it.

    Where surfaces coincide, the one whose (t, 3) normal best agrees with `facing` (n, 3) wins.
    """
    from scipy.spatial import cKDTree

    centres = corners.mean(axis=1)
    radii = length(corners - centres[:, None]).max(axis=1)
    tie = 1e-6 * max(float(np.ptp(centres, axis=0).max()), float(radii.max()))
    # A search must reach as far as its largest triangle, so like sizes share a tree.
    bands = members(np.ceil(np.log2(radii / radii.min())).astype(int))
    trees = [(band, cKDTree(centres[band]), radii[band].max()) for band in bands]

    def distances(triangle: Array, at: Array) -> Array:
        return length(interpolate(corners[triangle], closest_weights(corners[triangle], at)) - at)

    best = np.empty(len(points), int)
    for rows in slices(len(points), 1024):
        at = points[rows]
        bound = np.min([distances(band[tree.query(at)[1]], at) for band, tree, _ in trees], axis=0) + 2 * tie
        found = [(band, tree.query_ball_point(at, bound + radius)) for band, tree, radius in trees]
        triangle = np.concatenate([band[np.concatenate(near).astype(int)] for band, near in found])
        query = np.concatenate([np.repeat(np.arange(len(at)), list(map(len, near))) for _, near in found])
        score = distances(triangle, at[query]) - tie * dot(normals[triangle], facing[rows][query])
        best[rows] = triangle[group_argmin(query, score)]
    return best, closest_weights(corners[best], points)
