"""Probe encodings. Each is a module with the interface of `Encoding`, and uses Blender's world axes."""

from typing import Protocol

import numpy as np

from ...util.arrays import Array
from ..colors import ColorChange
from . import ambient_cube, hemisphere, luminance_cube, occlusion, sh1, sh2


class Encoding(Protocol):
    SHADER_ID: int  # its number in runtime/shaders/probes.glsl; exports hold it, so it never changes
    CHANNELS: int  # 27 at most, which a GiProbe holds
    TEXEL_WIDTH: int  # how many of the channels make one term, which is one texel
    SIGNED_TERMS: bool  # whether terms after the first go negative, so that unsigned formats need a bias
    NORMALS: Array  # (k, 3) where B must be measured

    def encode(self, readings: Array) -> Array:
        """(n, channels) values to store, from (n, k, 3) B at `NORMALS`."""

    def decode(self, values: Array, normal: Array, sharpness: Array | float = 0) -> Array:
        """(n, 3) B at unit normals, from blended values. Never negative.

        A `sharpness` (n, 1) towards 1 undoes as much of the cosine's blur as the encoding can, for reflections.
        """

    def recolor(self, values: Array, change: ColorChange) -> Array:
        """(n, channels) values, with the channels that are colours converted."""


ENCODINGS: dict[str, Encoding] = {
    "sh1": sh1,
    "sh2": sh2,
    "ambient_cube": ambient_cube,
    "luminance_cube": luminance_cube,
    "hemisphere": hemisphere,
}
STORED: dict[str, Encoding] = ENCODINGS | {"occlusion": occlusion}  # with those that a volume's kind decides


def readings(encoding: str, values: Array, normals: Array) -> Array:
    """(n, k, 3) B that (n, channels) values give at (k, 3) unit normals."""
    decode = STORED[encoding].decode
    return np.stack([decode(values, np.broadcast_to(normal, (len(values), 3))) for normal in normals], axis=1)
