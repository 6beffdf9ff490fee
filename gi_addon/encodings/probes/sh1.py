"""Linear spherical harmonics: the first four RGB coefficients of `harmonics`."""

from ...util.arrays import Array
from . import harmonics
from .directions import LEBEDEV_14
from .harmonics import fit, window

SHADER_ID = 0
CHANNELS = 12
TEXEL_WIDTH = 3
SIGNED_TERMS = True
NORMALS = LEBEDEV_14[0]


def encode(readings: Array) -> Array:
    return window(fit(readings, LEBEDEV_14, 4)).reshape(-1, CHANNELS)


decode = harmonics.decode
recolor = harmonics.recolor
