"""Give each shadowmask lamp one of four channels."""

import numpy as np

from ..errors import Notice
from ..geometry.level import Lamp, Level
from ..geometry.mesh import transform_normals, transform_points
from ..geometry.triangles import areas, interpolate
from ..util.arrays import Array, dot, length, unit

_POINTS = 50_000  # on the level's surfaces, to find where lamps overlap; more find smaller overlaps, more slowly
_FAINT = 0.02  # a lamp reaches as far as it gives this much light, or this share of its peak if that is less


def assign_channels(level: Level) -> tuple[dict[str, int], list[Notice]]:
    """Lamp object → channel. Lamps that reach the same surface get different ones; those left over get none."""
    lamps = [lamp for lamp in level.lamps if lamp.mode == "shadowmask"]
    names = list(dict.fromkeys(lamp.source for lamp in lamps))
    if len(names) <= 4:
        return {name: channel for channel, name in enumerate(names)}, []

    points, normals = _surface_points(level)
    reach, total = np.zeros((len(names), len(points)), np.float32), np.zeros(len(names))
    for lamp in lamps:
        light, row = _unshadowed(lamp, points, normals), names.index(lamp.source)
        reach[row, light > _FAINT * min(light.max(), 1)] = 1
        total[row] += light.sum()
    overlap = reach @ reach.T > 0

    channel, notices = np.full(len(names), -1), []
    for row in np.argsort(-total, kind="stable").tolist():
        rivals = np.flatnonzero(overlap[row] & (channel >= 0))
        if free := sorted(set(range(4)) - set(channel[rivals]), key=lambda c: ((channel == c).sum(), c)):
            channel[row] = free[0]
            continue
        others = ", ".join(repr(names[rival]) for rival in rivals)
        message = (
            f"The shadowmask has no channel left for {names[row]!r}, which overlaps {others}, so it is fully "
            "baked instead. Move or dim some of them, or give them another mode."
        )
        notices.append(Notice("shadowmask-overflow", names[row], message))
    return {name: int(c) for name, c in zip(names, channel, strict=True) if c >= 0}, notices


def _unshadowed(lamp: Lamp, points: Array, normals: Array) -> Array:
    """(n,) B from a lamp, taken as a point, at world-space points."""
    power, back = abs(lamp.power) * max(lamp.color), unit(lamp.matrix[:3, 2])
    if lamp.kind == "SUN":
        return power / np.pi * np.maximum(normals @ back, 0)
    offset = lamp.matrix[:3, 3] - points
    towards = unit(offset)
    spread = 4 * np.maximum(towards @ back, 0) if lamp.kind == "AREA" else towards @ back >= np.cos(lamp.spot_angle / 2)
    return power * spread * np.maximum(dot(normals, towards), 0) / (2 * np.pi * np.maximum(length(offset), 1e-3)) ** 2


def _surface_points(level: Level) -> tuple[Array, Array]:
    """World-space points and normals, spread over the baked surfaces by area."""
    random = np.random.default_rng(0)
    baked = [(level.meshes[instance.mesh], instance.matrix) for instance in level.instances if instance.baked]
    total = sum(areas(transform_points(mesh.positions, matrix)).sum() for mesh, matrix in baked)
    points, normals = [], []
    for mesh, matrix in baked:
        corners = transform_points(mesh.positions, matrix)
        area = areas(corners)
        triangle = random.choice(len(area), int(np.ceil(_POINTS * area.sum() / total)), p=area / area.sum())
        weights = random.dirichlet((1, 1, 1), len(triangle))
        points.append(interpolate(corners[triangle], weights))
        normals.append(transform_normals(interpolate(mesh.normals[triangle], weights), matrix))
    return np.concatenate(points), np.concatenate(normals)
