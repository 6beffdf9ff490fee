"""A sky and its suns, as radiance transfer takes them in."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.level import LampRecord
from ..util.arrays import Array, unit

# Shadows are resolved in these many directions above and below the horizon. Each costs a ray and a bit per probe.
ABOVE, BELOW = 1792, 256
_BLUR = np.radians(1.4)  # of the sharpest shadow; with less, it would flicker as the sun moves


def _spread(z: Array) -> Array:
    """(n, 3) unit directions at these heights, each turned by the golden angle from the last."""
    angle = np.arange(len(z)) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])


SKY_DIRECTIONS = _spread(np.concatenate([1 - (np.arange(ABOVE) + 0.5) / ABOVE, -(np.arange(BELOW) + 0.5) / BELOW]))
SOLID_ANGLES = np.repeat([2 / ABOVE, 2 / BELOW], [ABOVE, BELOW])  # solid angle / π


@dataclass(frozen=True)
class Sun:
    direction: tuple[float, ...]  # towards it
    light: tuple[float, ...]  # B on a surface that faces it
    angle: float = 0.0  # that its disc fills, in radians
    direct: bool = True  # whether probes hold its direct light
    bounce: float = 1.0

    def disc(self) -> Array:
        """(directions,) weights that sum to 1, over which its shadow is averaged."""
        away = np.arccos(np.clip(SKY_DIRECTIONS @ unit(np.array(self.direction)), -1, 1)) ** 2
        weights = SOLID_ANGLES * np.exp((away.min() - away) / (2 * (_BLUR**2 + (self.angle / 4) ** 2)))
        return weights / weights.sum()


@dataclass(frozen=True, eq=False)
class Sky:
    radiance: Array  # (directions, 3)
    extracted_sun: Array  # (6,) direction and B of a sun that is part of the world; zeros without one

    @staticmethod
    def even(color: ArrayLike) -> "Sky":
        return Sky(np.broadcast_to(np.asarray(color, np.float32), SKY_DIRECTIONS.shape), np.zeros(6))

    @property
    def suns(self) -> list[Sun]:
        return [Sun(tuple(self.extracted_sun[:3]), tuple(self.extracted_sun[3:]))] if self.extracted_sun.any() else []


def suns_of(lamps: Iterable[LampRecord]) -> list[Sun]:
    return [
        Sun(
            tuple(-np.array(lamp.direction)),
            tuple(np.multiply(lamp.color, lamp.power / np.pi)),
            lamp.angle,
            lamp.mode == "baked",
            lamp.bounce_multiplier,
        )
        for lamp in lamps
        if lamp.type == "sun" and lamp.mode != "ignore"
    ]
