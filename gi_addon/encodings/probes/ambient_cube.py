"""The ambient cube: B in RGB along +X, −X, +Y, −Y, +Z and −Z.

Mitchell, McTaggart and Green, "Shading in Valve's Source Engine", 2006.
"""

import numpy as np

from ...util.arrays import Array
from ..colors import ColorChange
from .directions import AXES

SHADER_ID = 2
CHANNELS = 18
TEXEL_WIDTH = 3
SIGNED_TERMS = False
NORMALS = AXES


def encode(readings: Array) -> Array:
    return readings.reshape(-1, CHANNELS)


def face_weights(normal: Array) -> Array:
    """(n, 6) shares of the faces; they sum to 1."""
    return np.maximum(normal @ AXES.T, 0) ** 2


def decode(values: Array, normal: Array, sharpness: Array | float = 0) -> Array:
    return np.einsum("nk,nkc->nc", face_weights(normal), values.reshape(-1, 6, 3))


def recolor(values: Array, change: ColorChange) -> Array:
    return change.light(values.reshape(-1, 3)).reshape(values.shape)
