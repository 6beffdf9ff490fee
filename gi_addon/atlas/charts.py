"""Flatten a mesh into charts: flat regions by projection, and curved ones with xatlas."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import xatlas

from ..geometry.topology import borders, edge_pairs, following, uv_islands, weld
from ..geometry.triangles import area_vectors, areas, edges, signed_areas, uv_gradients
from ..util.arrays import (
    Array,
    components,
    dot,
    group_bounds,
    group_sum,
    length,
    members,
    perpendicular,
    renumber,
    unique_rows,
    unit,
)

# A crease splits charts, unless it is under so many degrees and both its sides are under so many texels.
# Larger numbers give fewer charts and waste less on padding, but blur light across more edges.
_CREASES = ((15, 32), (180, 1))
SMOOTH = np.cos(np.radians(3))  # shading normals closer than this belong to one smooth surface
_FLAT = np.cos(np.radians(1))  # a region within this of its mean normal is projected, which is far faster than xatlas
# xatlas slows down faster than a mesh grows, and cannot be interrupted. Smaller pieces are faster, and add seams.
_PIECE_TRIANGLES = 4000
_CALL_TRIANGLES = 4 * _PIECE_TRIANGLES  # it shares one call's pieces among its threads; progress moves between calls


@dataclass(frozen=True)
class Charts:
    uv: Array  # (t, 3, 2), each chart in a frame of its own
    chart: Array  # (t,) numbered without gaps

    def bounds(self) -> tuple[Array, Array]:
        """(charts, 2) low and high corners."""
        return group_bounds(np.repeat(self.chart, 3), self.uv.reshape(-1, 2))


def unwrap(
    corners: Array,
    normals: Array,
    texel: float,
    faces: Array | None = None,
    advance: Callable[[int], None] = lambda triangles: None,
) -> Charts:
    """Charts for (t, 3, 3) corners, in the corners' own units of length, lying along u.

    `texel` is roughly a texel's size. Triangles with the same number in `faces` stay together.
    """
    corners = corners.astype(np.float64)
    corners -= corners.mean(axis=(0, 1))
    vertices = weld(corners)
    region = _smooth_regions(corners, normals, vertices, texel)
    uv, flat = _project(corners, region)
    chart = region.astype(np.int64)
    advance(int(flat.sum()))

    curved = np.flatnonzero(~flat)
    pieces = [piece for rows in members(region[curved]) for piece in _pieces(corners, curved[rows])]
    pieces, copies = _distinct(corners, vertices, pieces)
    for batch in members(np.cumsum([len(piece) for piece in pieces], dtype=int) // _CALL_TRIANGLES):
        rows = np.concatenate([pieces[i] for i in batch])
        uv[rows], labels = _xatlas(corners, vertices, [pieces[i] for i in batch])
        chart[rows] = chart.max() + 1 + labels
        advance(len(rows))
    count = int(chart.max()) + 1
    for rows, original in copies:
        own = renumber(chart[original])
        uv[rows], chart[rows], count = uv[original], count + own, count + int(own.max()) + 1
    advance(sum(len(rows) for rows, _ in copies))

    # xatlas passes over faces that are too small for it, and knows nothing of polygons.
    chart = renumber(chart)
    faces = np.arange(len(corners)) if faces is None else renumber(faces)
    island = uv_islands(corners, uv).astype(np.int64) * (chart.max() + 1) + chart
    lost = ~flat & ~(np.abs(signed_areas(uv)) > 0)
    redo = (np.not_equal(*group_bounds(faces, island)) | (np.bincount(faces, lost) > 0))[faces]
    if redo.any():
        uv[redo] = _project(corners[redo], renumber(faces[redo]))[0]
        chart[redo] = chart.max() + 1 + faces[redo]
    return _squared_up(corners, Charts(uv, renumber(chart)))


def _smooth_regions(corners: Array, normals: Array, vertices: Array, texel: float) -> Array:
    """Split at hard edges, so that filtering never blends across one that a texel could show."""
    a, b, agree = edge_pairs(vertices)
    a, b = a[agree], b[agree]
    normals = normals.reshape(-1, 3)
    cosine = np.minimum(dot(normals[a], normals[following(b)]), dot(normals[following(a)], normals[b]))
    a, b = a // 3, b // 3
    joined = cosine > SMOOTH
    area = areas(corners) / texel**2
    for sharp, small in _CREASES:
        region = components(len(corners), a[joined], b[joined])
        tiny = (np.bincount(region, area) < small)[region]
        joined |= tiny[a] & tiny[b] & (cosine >= np.cos(np.radians(sharp)))
    return components(len(corners), a[joined], b[joined])


def _project(corners: Array, region: Array) -> tuple[Array, Array]:
    """Each region seen along its mean normal, and which triangles lie in a flat region."""
    vectors = area_vectors(corners)
    mean = unit(group_sum(region, vectors))[region]
    tangent = perpendicular(mean)
    uv = corners @ np.stack([tangent, np.cross(tangent, mean)], axis=-1)
    return uv, (group_bounds(region, dot(unit(vectors), mean))[0] > _FLAT)[region]


def _pieces(corners: Array, rows: Array) -> Iterator[Array]:
    """Halve a region's triangles along its longest axis, until each part is small enough."""
    if len(rows) <= _PIECE_TRIANGLES:
        yield rows
        return
    centres = corners[rows].mean(axis=1)
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()], kind="stable")
    for half in np.array_split(order, 2):
        yield from _pieces(corners, rows[np.sort(half)])


def _distinct(corners: Array, vertices: Array, pieces: list[Array]) -> tuple[list[Array], list[tuple[Array, Array]]]:
    """The pieces to unwrap, and each of the others with its twin among those. A joined level repeats its columns."""
    known: dict[bytes, list[tuple[Array, Array]]] = defaultdict(list)
    originals, copies = [], []
    for rows in pieces:
        sides = length(edges(corners[rows]))
        sides /= sides.mean()
        # Only the latest are tried, since a level may have thousands of unlike pieces that are joined up alike.
        alike = known[unique_rows(vertices[rows].reshape(-1, 1))[1].tobytes()]
        twin = next((other for other, its in alike[:-9:-1] if np.abs(sides / its - 1).max() < 0.01), None)
        if twin is None:
            alike.append((rows, sides))
            originals.append(rows)
        else:
            copies.append((rows, twin))
    return originals, copies


def _xatlas(corners: Array, vertices: Array, pieces: list[Array]) -> tuple[Array, Array]:
    """UVs and chart labels for the pieces' triangles, end to end. Only the charts' shapes are used.

    Young, xatlas, 2018, a fork of Castaño's thekla_atlas. It flattens as in Lévy, Petitjean, Ray and Maillot,
    "Least Squares Conformal Maps for Automatic Texture Atlas Generation", 2002.
    """
    atlas = xatlas.Atlas()
    for rows in pieces:
        _, first, indices = np.unique(vertices[rows], return_index=True, return_inverse=True)
        points = corners[rows].reshape(-1, 3)[first]
        # Its tolerances are absolute, so every piece is handed over at the same size.
        points = (points - points.mean(axis=0)) * 32 / np.sqrt(areas(corners[rows]).sum())
        atlas.add_mesh(points.astype(np.float32), indices.reshape(-1, 3).astype(np.uint32))
    packing = xatlas.PackOptions()
    packing.texels_per_unit, packing.bilinear = 0.25, False
    atlas.generate(xatlas.ChartOptions(), packing)

    uvs, labels, count = [], [], 0
    for number in range(len(pieces)):
        _, indices, uv = atlas[number]
        label = components(len(uv), indices[:, :2].ravel(), indices[:, 1:].ravel())[indices[:, 0]]
        uvs.append(np.nan_to_num(uv[indices]))
        labels.append(label + count)
        count += int(label.max()) + 1
    return np.concatenate(uvs), np.concatenate(labels)


def _squared_up(corners: Array, charts: Charts) -> Charts:
    """Give each chart its true size, and turn it so that its borders follow the texel grid."""
    uv, chart = charts.uv, charts.chart
    area = areas(corners)
    # Harmonic mean by area: one crushed sliver cannot blow up its chart.
    squeeze = 1 / np.maximum(length(uv_gradients(corners, uv)), 1e-30)
    squeeze[signed_areas(uv) == 0] = 0
    stretch = np.bincount(chart, area)[:, None] / np.maximum(group_sum(chart, squeeze * area[:, None]), 1e-30)
    uv = uv * stretch[chart, None]
    ratio = np.bincount(chart, area) / np.maximum(np.bincount(chart, np.abs(signed_areas(uv))), 1e-30)
    uv *= np.sqrt(np.minimum(ratio, 4))[chart, None, None]

    rim = borders(corners, chart, uv)
    sides = edges(uv).reshape(-1, 2)[rim]
    # Four times the angle is the same for all four grid directions, so the border's sides can be averaged.
    angle = 4 * np.arctan2(sides[:, 1], sides[:, 0])
    votes = np.stack([np.cos(angle), np.sin(angle)], axis=1) * dot(sides, sides)[:, None]
    total = group_sum(chart[rim // 3], votes, len(stretch))
    uv = _turned(uv, -np.arctan2(total[:, 1], total[:, 0])[chart] / 4)
    low, high = Charts(uv, chart).bounds()
    upright = (high - low)[:, 1] > (high - low)[:, 0] * 1.001
    return Charts(_turned(uv - low[chart, None], upright[chart] * np.pi / 2), chart)


def _turned(uv: Array, angle: Array) -> Array:
    cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
    return np.stack([uv[..., 0] * cos - uv[..., 1] * sin, uv[..., 0] * sin + uv[..., 1] * cos], axis=-1)
