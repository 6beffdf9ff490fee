"""A sky and a ground colour: B in RGB facing up (+Z), then facing down."""

import numpy as np

from ...util.arrays import Array
from ..colors import ColorChange
from .directions import AXES

SHADER_ID = 4
CHANNELS = 6
TEXEL_WIDTH = 3
SIGNED_TERMS = False
NORMALS = AXES[4:]


def encode(readings: Array) -> Array:
    return readings.reshape(-1, CHANNELS)


def decode(values: Array, normal: Array, sharpness: Array | float = 0) -> Array:
    sky = np.clip((1 + normal[:, 2:] * (1 + sharpness)) / 2, 0, 1)
    return values[:, :3] * sky + values[:, 3:] * (1 - sky)


def recolor(values: Array, change: ColorChange) -> Array:
    return change.light(values.reshape(-1, 3)).reshape(values.shape)
