"""Valve's ambient cube: B in RGB along +X, −X, +Y, −Y, +Z and −Z."""

import numpy as np

from ...util.arrays import Array
from .directions import AXES

CHANNELS = 18
NORMALS = AXES


def encode(readings: Array) -> Array:
    return readings.reshape(-1, CHANNELS)


def face_weights(normal: Array) -> Array:
    """(n, 6) shares of the faces; they sum to 1."""
    return np.maximum(normal @ AXES.T, 0) ** 2


def decode(values: Array, normal: Array, sharpness: Array | float = 0) -> Array:
    return np.einsum("nk,nkc->nc", face_weights(normal), values.reshape(-1, 6, 3))
