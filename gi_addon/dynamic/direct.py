"""The direct light of lamps at probes, for a propagation volume that must stand beside probes that hold it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..util.arrays import Array, length
from .scenery import AlbedoScene


def direct_light(scenery: AlbedoScene, lamps: Sequence[Mapping[str, Any]], points: Array, normals: Array) -> Array:
    """(n, k, 3) B at (n, 3) world points and (k, 3) normals, with sharp shadows. Lamps are as in the manifest."""
    total = np.zeros((len(points), len(normals), 3), np.float32)
    for lamp in lamps:
        towards, reach, strength = _arriving(lamp, points)
        rows = np.flatnonzero(strength)
        if len(rows):
            rows = rows[scenery.cast(points[rows], towards[rows], reach[rows], dither=False).triangle < 0]
            facing = np.maximum(towards[rows] @ normals.T, 0) * strength[rows, None]
            total[rows] += facing[..., None] * lamp["color"]
    return total


def _arriving(lamp: Mapping[str, Any], points: Array) -> tuple[Array, Array, Array]:
    """(n, 3) unit vectors to the lamp, (n,) distances, and the (n,) B of a surface that faces it."""
    axis, count = np.array(lamp["direction"]), len(points)
    if lamp["type"] == "sun":
        return np.tile(-axis, (count, 1)), np.full(count, 1e30), np.full(count, lamp["power"] / np.pi)
    apart = lamp["position"] - points
    distance = np.maximum(length(apart), 1e-6)
    towards = apart / distance[:, None]
    strength = lamp["power"] / (4 * np.pi**2 * np.maximum(distance, max(lamp["radius"], 0.01)) ** 2)
    cosine = -towards @ axis
    if lamp["type"] == "area":
        strength *= 4 * area_fade(lamp, cosine)
    elif lamp["type"] == "spot":
        strength *= spot_fade(lamp, cosine)
    # A lamp may lie in a ceiling.
    return towards, 0.999 * distance, strength


def area_fade(lamp: Mapping[str, Any], cosine: Array) -> Array:
    """An area lamp's share of its light at these cosines to its axis. At full spread, that is the cosine."""
    edge = max(np.cos(lamp["spot_angle"] / 2), 0)
    return np.maximum(cosine - edge, 0) / (1 - edge)


def spot_fade(lamp: Mapping[str, Any], cosine: Array) -> Array:
    """A spot's share of its light at these cosines to its axis."""
    edge = np.cos(lamp["spot_angle"] / 2)
    within = np.clip((cosine - edge) / max((1 - edge) * lamp["spot_blend"], 1e-9), 0, 1)
    return within * within * (3 - 2 * within)
