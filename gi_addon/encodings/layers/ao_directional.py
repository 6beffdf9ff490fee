"""Ambient occlusion as linear SH in world space: AO(m) = clamp(A + RGB·m, 0, 1). Four numbers."""

import numpy as np

from ...util.arrays import Array, dot
from .field import Field, Shading, linear_terms

CHANNELS: tuple[str, ...] = ("R", "G", "B", "A")
NEEDS: tuple[str, ...] = ("ao", "ao_lateral")


def encode(field: Field) -> Array:
    constant, vector = linear_terms(field, "ao")
    return np.hstack([vector[:, 0], constant])


def decode(values: Array, shading: Shading) -> Array:
    return np.repeat(np.clip(values[:, 3] + dot(values[:, :3], shading.normal), 0, 1)[:, None], 3, axis=1)
