"""Which triangles touch. A half-edge is numbered 3 × triangle + corner, and starts at that corner."""

import numpy as np

from ..util.arrays import Array, components, dot, group_sum, unique_rows
from .triangles import area_vectors


def weld(corners: Array) -> Array:
    """(t, 3) vertex numbers, equal for corners within about a millionth of the mesh's size."""
    points = corners.reshape(-1, corners.shape[-1]).astype(np.float64)
    low = points.min(axis=0)
    cell = max(float((points - low).max()), 1e-30) * 2.0**-20
    # An odd shift keeps round coordinates away from the cells' borders.
    cells = np.floor((points - low) / cell + 0.37).astype(np.int64)
    keys = cells @ (1 << 21 * np.arange(cells.shape[1], dtype=np.int64))
    return np.unique(keys, return_inverse=True)[1].reshape(-1, 3)


def indexed(corners: Array) -> tuple[Array, Array]:
    """(v, 3) points and (t, 3) numbers of them, which give back exactly the (t, 3, 3) corners."""
    flat, number = corners.reshape(-1, 3), weld(corners).ravel()
    points = np.empty((number.max() + 1, 3), corners.dtype)
    points[number] = flat
    apart = np.flatnonzero((points[number] != flat).any(axis=1))
    number[apart] = len(points) + np.arange(len(apart))
    return np.vstack([points, flat[apart]]), number.reshape(-1, 3)


def following(half_edges: Array) -> Array:
    """The corner at which each half-edge ends."""
    return half_edges - half_edges % 3 + (half_edges + 1) % 3


def edge_numbers(vertices: Array) -> Array:
    """(3t,) numbers, equal for half-edges between the same two vertices."""
    start, end = vertices.ravel().astype(np.int64), np.roll(vertices, -1, axis=1).ravel()
    keys = np.minimum(start, end) * (int(vertices.max()) + 1) + np.maximum(start, end)
    return np.unique(keys, return_inverse=True)[1]


def edge_pairs(vertices: Array) -> tuple[Array, Array, Array]:
    """The half-edges a and b of each edge with exactly two triangles, and whether their windings agree."""
    edge = edge_numbers(vertices)
    paired = np.flatnonzero(np.bincount(edge)[edge] == 2)
    a, b = paired[np.argsort(edge[paired], kind="stable")].reshape(-1, 2).T
    return a, b, vertices.ravel()[a] != vertices.ravel()[b]


def uv_islands(corners: Array, uv: Array) -> Array:
    """(t,) island numbers: triangles joined by a corner with the same position and UV."""
    vertex = unique_rows(np.stack([weld(corners).ravel(), weld(uv).ravel()], axis=1))[1].reshape(-1, 3)
    labels = components(int(vertex.max()) + 1, vertex[:, :2].ravel(), vertex[:, 1:].ravel())
    return labels[vertex[:, 0]]


def borders(corners: Array, chart: Array, uv: Array) -> Array:
    """The half-edges at which a chart's UVs end."""
    keys = np.stack([weld(corners).ravel(), weld(uv).ravel(), np.repeat(chart, 3)], axis=1)
    edge = edge_numbers(unique_rows(keys)[1].reshape(-1, 3))
    return np.flatnonzero(np.bincount(edge)[edge] == 1)


def shells(corners: Array) -> tuple[Array, Array]:
    """(t,) shell numbers, and each shell's volume: negative if it faces inwards, 0 if it is not closed."""
    a, b, agree = edge_pairs(weld(corners))
    a, b = a[agree] // 3, b[agree] // 3
    shell = components(len(corners), a, b)
    count = int(shell.max()) + 1
    closed = 2 * np.bincount(shell[a], minlength=count) == 3 * np.bincount(shell)
    centred = corners.astype(np.float64) - corners.mean(axis=(0, 1), dtype=np.float64)
    # The divergence theorem: the signed tetrahedra from a point to each face add up to the volume.
    volume = group_sum(shell, dot(centred[:, 0], area_vectors(centred)) / 3)
    return shell, np.where(closed, volume, 0)
