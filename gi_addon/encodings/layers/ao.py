"""The cosine-weighted share of directions that are open within the AO distance: one number."""

import numpy as np

from ...util.arrays import Array
from .field import Field, Shading

CHANNELS: tuple[str, ...] = ("Y",)
NEEDS: tuple[str, ...] = ("ao",)


def encode(field: Field) -> Array:
    return np.clip(field["ao"], 0, 1)


def decode(values: Array, shading: Shading) -> Array:
    return np.repeat(values, 3, axis=1)
