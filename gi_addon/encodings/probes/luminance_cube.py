"""One colour and six luminances, after Monolith's lighting volumes. Nine numbers.

    R, G, B   the probe's mean hue, at the luminance of its brightest face
    six more  each face's share of that luminance, from 0 to 1, in the ambient cube's order

Divided by its volume's `scale`, the colour lies from 0 to 1 too, so all nine suit 8-bit textures.
"""

import numpy as np

from ...util.arrays import Array, dot, luminance
from ..colors import ColorChange
from .ambient_cube import face_weights
from .directions import AXES

SHADER_ID = 3
CHANNELS = 9
TEXEL_WIDTH = 3
SIGNED_TERMS = False
NORMALS = AXES


def encode(readings: Array) -> Array:
    faces = luminance(readings)
    peak, total = faces.max(axis=1, keepdims=True), faces.sum(axis=1, keepdims=True)
    hue = readings.sum(axis=1) / np.maximum(total, 1e-30)
    # A black probe has even shares, so that it does not turn its neighbours' light when they blend.
    return np.hstack([hue * peak, (faces + 1e-20) / (peak + 1e-20)])


def scale(values: Array) -> float:
    return float(values[:, :3].max()) or 1.0


def decode(values: Array, normal: Array, sharpness: Array | float = 0) -> Array:
    return values[:, :3] * dot(face_weights(normal), values[:, 3:])[:, None]


def recolor(values: Array, change: ColorChange) -> Array:
    return np.hstack([change.light(values[:, :3]), values[:, 3:]])
