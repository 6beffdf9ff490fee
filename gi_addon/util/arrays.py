"""Small vector and grouping helpers. Vectors lie along the last axis."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # SciPy is slow to import
    from scipy.sparse import spmatrix
    from scipy.sparse.linalg import SuperLU

Array = NDArray[Any]


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def length(vectors: Array) -> Array:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Array) -> Array:
    """Vectors of length 1; zero stays zero."""
    return vectors / np.maximum(length(vectors), 1e-30)[..., None]


def flatten_onto(vectors: Array, normals: Array) -> Array:
    """The part of each vector that is perpendicular to its unit normal."""
    return vectors - dot(vectors, normals)[..., None] * normals


def perpendicular(normals: Array) -> Array:
    """Some unit vector at right angles to each unit normal."""
    axis = np.eye(3, dtype=normals.dtype)[np.abs(normals).argmin(axis=-1)]
    return unit(flatten_onto(axis, normals))


def combine(weights: Array, vectors: Array) -> Array:
    """(n, k, 3) sums of (n, m, 3) vectors by (k, m) weights.

    `weights @ vectors` calls BLAS once a row, and threads then queue for its lock.
    """
    table = np.kron(weights.T, np.eye(3)).astype(vectors.dtype)
    return np.einsum("nj,jk->nk", vectors.reshape(-1, len(table)), table).reshape(-1, len(weights), 3)


def cross2(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def luminance(colors: Array) -> Array:
    """Rec. 709 luminance of (..., 3) linear colours."""
    return colors @ np.array([0.2126, 0.7152, 0.0722], np.float32)


def ranks(counts: Array) -> Array:
    """0 … c − 1 for each count c, end to end."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def group_sum(group: Array, values: Array, count: int = 0) -> Array:
    """Sum the rows of (n, ...) values by their (n,) group numbers."""
    columns = values.reshape(len(values), int(np.prod(values.shape[1:]))).T
    sums = np.stack([np.bincount(group, column, count) for column in columns], axis=-1)
    return sums.reshape(-1, *values.shape[1:])


def group_bounds(group: Array, values: Array) -> tuple[Array, Array]:
    """Minimum and maximum of the rows of (n, ...) values, for groups numbered without gaps."""
    order = np.argsort(group, kind="stable")
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    return np.minimum.reduceat(values[order], starts), np.maximum.reduceat(values[order], starts)


def group_argmin(group: Array, values: Array) -> Array:
    """Index of the smallest value in each group that occurs, in group order."""
    order = np.lexsort((values, group))
    return order[np.diff(group[order], prepend=-1) != 0]


def members(group: Array) -> list[Array]:
    """The indices in each group that occurs, in group order."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if len(group) else []


def renumber(labels: Array) -> Array:
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)


def unique_rows(rows: Array) -> tuple[Array, Array]:
    """For (n, k) rows: where each distinct row first occurs, and every row's number among those."""
    packed = np.ascontiguousarray(rows + 0)  # adding 0 turns −0.0 into 0.0
    keys = packed.view(f"V{packed.shape[1] * packed.itemsize}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def components(count: int, a: Array, b: Array) -> Array:
    """Label `count` nodes by connected component, given edges from a[i] to b[i]."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    graph = coo_matrix((np.ones(len(a), bool), (a, b)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def factorised(system: "spmatrix") -> "SuperLU":
    """A solver for a sparse positive definite matrix, with too few neighbours a row to gain from dense blocks."""
    from scipy.sparse.linalg import splu

    pivots = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    return splu(system.tocsc(), relax=1, panel_size=1, **pivots)


def slices(count: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
