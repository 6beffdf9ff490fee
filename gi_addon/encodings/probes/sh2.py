"""Quadratic spherical harmonics: all nine RGB coefficients of `harmonics`."""

from ...util.arrays import Array
from .directions import LEBEDEV_26
from .harmonics import decode, fit, window

__all__ = ["CHANNELS", "NORMALS", "decode", "encode"]

CHANNELS = 27
NORMALS = LEBEDEV_26[0]


def encode(readings: Array) -> Array:
    return window(fit(readings, LEBEDEV_26, 9)).reshape(-1, CHANNELS)
