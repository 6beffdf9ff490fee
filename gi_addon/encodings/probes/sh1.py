"""Linear spherical harmonics: the first four RGB coefficients of `harmonics`."""

from ...util.arrays import Array
from .directions import LEBEDEV_14
from .harmonics import decode, fit, window

__all__ = ["CHANNELS", "NORMALS", "decode", "encode"]

CHANNELS = 12
NORMALS = LEBEDEV_14[0]


def encode(readings: Array) -> Array:
    return window(fit(readings, LEBEDEV_14, 4)).reshape(-1, CHANNELS)
