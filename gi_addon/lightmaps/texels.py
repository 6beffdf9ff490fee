"""The texels of a layout, as one list, and who their neighbours are."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..atlas.layout import Layout, Part, Placement
from ..atlas.raster import rasterise
from ..geometry.level import Level
from ..geometry.mesh import Mesh
from ..geometry.triangles import uv_gradients
from ..util.arrays import Array, length
from .adjustment import STEPS, AdjustedSamples
from .samples import SamplePoints, samples_on


@dataclass(frozen=True)
class Texels:
    """The texels that surfaces touch in some atlases."""

    xy: Array  # (n, 2) in its atlas
    neighbours: Array  # (8, n) the texel of the same chart at each of STEPS, or −1
    nearest: Array  # (pixels,) the nearest texel to every pixel of those atlases, row by row


def gather(
    level: Level, layout: Layout, atlases: range, tangents: Callable[[Mesh], Array | None]
) -> tuple[Texels, SamplePoints]:
    copies: dict[Part, list[Placement]] = defaultdict(list)
    for placement in layout.placements:
        if placement.atlas in atlases:
            copies[placement.part].append(placement)
    points, xys, sheets, charts, first_chart = [], [], [], [], 0
    for part, placements in copies.items():
        covered = rasterise(part.uv, part.size)
        matrices = [(placement.instance, placement.matrix) for placement in placements]
        axes = _texel_axes(part, placements[0].matrix)
        points.append(
            samples_on(level, part.mesh, matrices, covered.triangle, covered.weights, axes, tangents(part.mesh))
        )
        xys.append((covered.xy + np.array([p.offset for p in placements], np.int32)[:, None]).reshape(-1, 2))
        sheets.append(np.repeat([p.atlas for p in placements], len(covered.xy)))
        starts = first_chart + (part.chart.max() + 1) * np.arange(len(placements) + 1)
        charts.append((part.chart[covered.triangle] + starts[:-1, None]).ravel())
        first_chart = starts[-1]

    xy, sheet, chart = np.concatenate(xys), np.concatenate(sheets), np.concatenate(charts)
    neighbours, nearest = np.empty((8, len(xy)), np.int32), []
    for atlas in atlases:
        rows = np.flatnonzero(sheet == atlas)
        width, height = layout.sizes[atlas]
        x, y = xy[rows].T
        index = np.full((height + 1, width + 1), -1, np.int32)  # the spare row and column serve −1 too
        index[y, x] = rows
        for number, (dx, dy) in enumerate(STEPS.tolist()):
            other = index[y + dy, x + dx]
            neighbours[number, rows] = np.where(chart[other] == chart[rows], other, -1)
        nearest.append(dilate(index[:-1, :-1]).ravel())
    return Texels(xy, neighbours, np.concatenate(nearest)), SamplePoints.join(points)


def dilate(index: Array) -> Array:
    """Replace each −1 in an image by the nearest other value."""
    return index[tuple(distance_transform_edt(index < 0, return_distances=False, return_indices=True))]


def open_links(texels: Texels, samples: AdjustedSamples) -> Array:
    """(4, n) the neighbour at each of the first four STEPS, or −1 where a wall or burial lies between."""
    links = texels.neighbours[:4].copy()
    position = samples.patches.position
    for step, link in enumerate(links):
        a = np.flatnonzero(link >= 0)
        b = link[a]
        gap = length(position[a] - position[b])
        closed = np.minimum(samples.walls[a, step], samples.walls[b, step + 4]) < gap
        link[a[closed | (samples.invalid[a] != samples.invalid[b])]] = -1
    return links


def _texel_axes(part: Part, matrix: Array) -> Array:
    """(t, 2, 3) a texel's sides in the mesh's space; a triangle crushed in UV gets ordinary ones."""
    axes = uv_gradients(part.mesh.positions.astype(np.float64), part.uv)
    sizes = length(axes @ matrix[:3, :3].T)
    return axes * np.minimum(3 * np.median(sizes.max(axis=1)) / np.maximum(sizes, 1e-30), 1)[..., None]
