"""A sky and a ground colour: B in RGB facing up (+Z), then facing down."""

import numpy as np

from ...util.arrays import Array
from .directions import AXES

CHANNELS = 6
NORMALS = AXES[4:]


def encode(readings: Array) -> Array:
    return readings.reshape(-1, CHANNELS)


def decode(values: Array, normal: Array, sharpness: Array | float = 0) -> Array:
    sky = np.clip((1 + normal[:, 2:] * (1 + sharpness)) / 2, 0, 1)
    return values[:, :3] * sky + values[:, 3:] * (1 - sky)
