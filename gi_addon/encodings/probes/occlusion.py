"""Directional AO in a volume: AO(n) = clamp(w + xyz·n, 0, 1). Four numbers."""

import numpy as np

from ...util.arrays import Array, dot
from ..colors import ColorChange
from .directions import LEBEDEV_14
from .harmonics import fit

SHADER_ID = 5
CHANNELS = 4
TEXEL_WIDTH = 4
SIGNED_TERMS = False
NORMALS = LEBEDEV_14[0]


def encode(readings: Array) -> Array:
    return fit(readings, LEBEDEV_14, 4).mean(axis=2)[:, [1, 2, 3, 0]]


def decode(values: Array, normal: Array, sharpness: Array | float = 0) -> Array:
    return np.repeat(np.clip(values[:, 3] + dot(values[:, :3], normal), 0, 1)[:, None], 3, axis=1)


def recolor(values: Array, change: ColorChange) -> Array:
    return values
