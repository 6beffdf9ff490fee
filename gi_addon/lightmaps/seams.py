"""Find where smooth surface runs on from one chart into another, in the same object or the next."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial import cKDTree

from ..atlas.charts import SMOOTH
from ..atlas.layout import Layout, Part, Placement
from ..geometry.level import Level
from ..geometry.mesh import transform_normals, transform_points
from ..geometry.rays import RayScene
from ..geometry.topology import borders, following
from ..geometry.triangles import areas, signed_areas
from ..util.arrays import Array, dot, flatten_onto, group_argmin, length, members, ranks, slices, unit

_GAP = 0.1  # texels between edges that still meet
_PER_TEXEL = 2  # points at which a seam is tied; fewer let it open between them


@dataclass(frozen=True)
class Seams:
    """Pairs of places in the atlases that are one place in the level."""

    atlas: Array  # (n, 2)
    xy: Array  # (n, 2, 2) texel coordinates
    weight: Array  # (n,) the length of seam, in texels, that each stands for


@dataclass(frozen=True)
class _Edges:
    ends: Array  # (e, 2, 3) centred space
    normals: Array  # (e, 2, 3)
    xy: Array  # (e, 2, 2)
    inwards: Array  # (e, 3) unit, in the triangle's plane
    texel: Array  # (e,) a texel's size
    atlas: Array
    instance: Array


def find_seams(level: Level, layout: Layout, rays_at: Callable[[int], RayScene]) -> Seams:
    rims = {part: borders(part.mesh.positions, part.chart, part.uv) for part in {p.part for p in layout.placements}}
    parts = [_edges(level, placement, placement.part, rims[placement.part]) for placement in layout.placements]
    edges = _Edges(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(_Edges)))
    texels = length(edges.xy[:, 1] - edges.xy[:, 0])
    count = np.maximum(np.ceil(texels * _PER_TEXEL), 1).astype(int)
    edge = np.repeat(np.arange(len(count)), count)
    along = (ranks(count) + 0.5) / count[edge]

    # Surfaces that are never seen together, or that different lamps light, have no seam.
    kinds = np.array([(instance.lod_level, instance.link_set) for instance in level.instances])[edges.instance]
    found = []
    for rows in members((kinds[:, 0] * (kinds[:, 1].max() + 1) + kinds[:, 1])[edge]):
        rays = rays_at(int(kinds[edge[rows[0]], 0]))
        points = _at(edges.ends, edge[rows], along[rows])
        tree = cKDTree(points)
        for batch in slices(len(rows), 2**16):
            near = tree.query(points[batch], k=range(1, min(8, len(rows)) + 1), workers=-1)[1]
            a, t, b, s = _partners(edges, edge[rows[batch]], along[rows[batch]], edge[rows[near]])
            clear = _unobstructed(edges, level.clearances, rays, a, t, b)
            found.append((a[clear], t[clear], b[clear], s[clear]))
    a, t, b, s = (np.concatenate(column) for column in zip(*found, strict=True))
    xy = np.stack([_at(edges.xy, a, t), _at(edges.xy, b, s)], axis=1)
    return Seams(np.stack([edges.atlas[a], edges.atlas[b]], axis=1), xy, texels[a] / count[a])


def _edges(level: Level, placement: Placement, part: Part, rim: Array) -> _Edges:
    corners = np.stack([rim, following(rim), following(following(rim))], axis=1)
    points = transform_points(part.mesh.positions.reshape(-1, 3)[corners], placement.matrix) - level.origin
    xy = part.uv.reshape(-1, 2)[corners] + placement.offset
    triangles, chart = rim // 3, part.chart[rim // 3]
    texel = np.sqrt(np.bincount(chart, areas(points)) / (np.bincount(chart, np.abs(signed_areas(xy))) + 1e-20))
    return _Edges(
        points[:, :2],
        transform_normals(part.mesh.normals.reshape(-1, 3)[corners[:, :2]], placement.matrix),
        xy[:, :2],
        unit(flatten_onto(points[:, 2] - points[:, 0], unit(points[:, 1] - points[:, 0]))),
        texel[chart],
        np.full(len(triangles), placement.atlas),
        np.full(len(triangles), placement.instance),
    )


def _at(ends: Array, edge: Array, along: Array) -> Array:
    return ends[edge, 0] * (1 - along[:, None]) + ends[edge, 1] * along[:, None]


def _partners(edges: _Edges, edge: Array, along: Array, near: Array) -> tuple[Array, Array, Array, Array]:
    """For points on edges, the nearest place on one of (n, k) nearby edges where the surface runs on."""
    point, column = np.nonzero(dot(edges.inwards[edge, None], edges.inwards[near]) < 0.3)
    a, t, b = edge[point], along[point], near[point, column]
    here, span = _at(edges.ends, a, t), edges.ends[b, 1] - edges.ends[b, 0]
    s = dot(here - edges.ends[b, 0], span) / np.maximum(dot(span, span), 1e-30)
    gap = length(_at(edges.ends, b, s) - here)
    meets = (s >= 0) & (s <= 1) & (gap <= _GAP * np.minimum(edges.texel[a], edges.texel[b]))
    meets &= np.abs(dot(unit(span), unit(edges.ends[a, 1] - edges.ends[a, 0]))) > 0.95
    meets &= dot(unit(_at(edges.normals, a, t)), unit(_at(edges.normals, b, s))) > SMOOTH
    rows = np.flatnonzero(meets)
    rows = rows[group_argmin(point[rows], gap[rows])]
    return a[rows], t[rows], b[rows], s[rows]


def _unobstructed(edges: _Edges, clearances: Array, rays: RayScene, a: Array, t: Array, b: Array) -> Array:
    """Tiles that meet under a wall must not share their light."""
    normal = unit(_at(edges.normals, a, t))
    height = clearances[edges.instance[a]] + 0.2 * np.minimum(edges.texel[a], edges.texel[b])
    above = _at(edges.ends, a, t) + normal * height[:, None]
    clear = np.ones(len(a), bool)
    for side in (a, b):
        texel = edges.texel[side]
        hits = rays.cast(above + edges.inwards[side] * texel[:, None], -edges.inwards[side], 1.05 * texel)
        clear &= (np.abs(hits.facing) < 0.7) | rays.see_through[hits.triangle]
    return clear
