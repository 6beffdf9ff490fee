"""Quadratic spherical harmonics: all nine RGB coefficients of `harmonics`."""

from ...util.arrays import Array
from . import harmonics
from .directions import LEBEDEV_26
from .harmonics import fit, window

SHADER_ID = 1
CHANNELS = 27
TEXEL_WIDTH = 3
SIGNED_TERMS = True
NORMALS = LEBEDEV_26[0]


def encode(readings: Array) -> Array:
    return window(fit(readings, LEBEDEV_26, 9)).reshape(-1, CHANNELS)


decode = harmonics.decode
recolor = harmonics.recolor
