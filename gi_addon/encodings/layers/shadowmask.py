"""Per channel, the unshadowed share of the lamps that the manifest assigns to it: four numbers."""

import numpy as np

from ...util.arrays import Array
from .field import Field, Shading

CHANNELS: tuple[str, ...] = ("R", "G", "B", "A")
NEEDS: tuple[str, ...] = ("mask",)


def encode(field: Field) -> Array:
    return np.clip(field["mask"], 0, 1)


def decode(values: Array, shading: Shading) -> Array:
    return values
