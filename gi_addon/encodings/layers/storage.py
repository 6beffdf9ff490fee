"""The words in which a layer describes its textures, and its place among the others."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ...util.arrays import Array


class Texel(Enum):
    """What an exported texture holds, which decides its format."""

    LIGHT = auto()  # RGB, from 0 up
    FOUR = auto()  # four values from 0 to 1
    ONE = auto()  # one value from 0 to 1


@dataclass(frozen=True)
class Preference:
    """Of the layers that a bake has, the one with the highest number is used."""

    shading: int = 0  # to shade with, among layers of the same quantity
    linear_fit: int = 0  # to fit the linear term of Godot and Unity to; 0 for a layer that cannot give one


def unsigned(rgba: Array) -> Array:
    """Move the unit vector in the RGB of (..., 4) values to between 0 and 1. `gi_signed` undoes it."""
    return rgba * np.array([0.5, 0.5, 0.5, 1], np.float32) + np.array([0.5, 0.5, 0.5, 0], np.float32)
