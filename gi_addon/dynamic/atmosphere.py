"""A sky and its suns, and the two sets of directions in which radiance transfer takes them in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..util.arrays import Array, unit

# Shadows are resolved in these many directions above and below the horizon.
ABOVE, BELOW = 1792, 256
# Bounces change slowly with the light's direction, so they are traced from a few beams. Each ring has an
# elevation, a number of beams, and the angle that each fills, in degrees. A low sun needs the most.
RINGS = ((-90, 1, 70), (-30, 4, 50), (0, 8, 8), (12, 14, 16), (30, 12, 24), (55, 7, 32), (90, 1, 40))
_BLUR = np.radians(1.4)  # of the sharpest shadow


def _spread(z: Array) -> Array:
    angle = np.arange(len(z)) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])


SKY_DIRECTIONS = _spread(np.concatenate([1 - (np.arange(ABOVE) + 0.5) / ABOVE, -(np.arange(BELOW) + 0.5) / BELOW]))
SOLID_ANGLES = np.repeat([2 / ABOVE, 2 / BELOW], [ABOVE, BELOW])  # solid angle / π


def beams() -> list[tuple[float, ...]]:
    """Each beam's unit direction towards the light, and the angle that it fills, in radians."""
    found = []
    for elevation, count, angle in RINGS:
        up = np.radians(elevation)
        for turn in 2 * np.pi * np.arange(count) / count:
            row = np.cos(up) * np.cos(turn), np.cos(up) * np.sin(turn), np.sin(up), np.radians(angle)
            found.append(tuple(np.round(row, 9).tolist()))
    return found


def beam_weights(directions: Array) -> Array:
    """(n, beams) shares of (n, 3) unit directions: linear in elevation between rings, and in azimuth along one."""
    elevation = np.degrees(np.arcsin(np.clip(directions[:, 2], -1, 1)))
    turn = np.arctan2(directions[:, 1], directions[:, 0])[:, None] / (2 * np.pi)
    columns = []
    for own, (_, count, _) in zip(np.eye(len(RINGS)), RINGS, strict=True):
        apart = np.abs((turn - np.arange(count) / count + 0.5) % 1 - 0.5) * count
        along = np.maximum(1 - apart, 0) if count > 1 else np.ones_like(apart)
        columns.append(np.interp(elevation, [ring[0] for ring in RINGS], own)[:, None] * along)
    return np.hstack(columns)


@dataclass(frozen=True)
class Sun:
    direction: tuple[float, ...]  # towards it
    light: tuple[float, ...]  # B on a surface that faces it
    angle: float = 0.0  # that its disc fills, in radians
    direct: bool = True  # whether probes hold its direct light
    bounce: float = 1.0

    def disc(self) -> Array:
        """(ways,) weights that sum to 1, over which its shadow is averaged."""
        away = np.arccos(np.clip(SKY_DIRECTIONS @ unit(np.array(self.direction)), -1, 1)) ** 2
        weights = SOLID_ANGLES * np.exp((away.min() - away) / (2 * (_BLUR**2 + (self.angle / 4) ** 2)))
        return weights / weights.sum()


@dataclass(frozen=True, eq=False)
class Sky:
    radiance: Array  # (ways, 3)
    glare: Array  # (6,) direction and B of a sun that is part of the world; zeros without one

    @staticmethod
    def even(color: Any) -> "Sky":
        return Sky(np.broadcast_to(np.asarray(color, np.float32), SKY_DIRECTIONS.shape), np.zeros(6))

    @property
    def suns(self) -> list[Sun]:
        return [Sun(tuple(self.glare[:3]), tuple(self.glare[3:]))] if self.glare.any() else []


def suns_of(lamps: Iterable[Mapping[str, Any]]) -> list[Sun]:
    """From lamps as the manifest describes them."""
    return [
        Sun(
            tuple(-np.array(lamp["direction"])),
            tuple(np.multiply(lamp["color"], lamp["power"] / np.pi)),
            lamp["angle"],
            lamp["mode"] == "baked",
            lamp["bounce_multiplier"],
        )
        for lamp in lamps
        if lamp["type"] == "sun" and lamp["mode"] != "ignore"
    ]
