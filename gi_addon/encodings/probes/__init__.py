"""Probe encodings. Each is a module with the interface of `Encoding`, and uses Blender's world axes."""

from typing import Protocol

from ...util.arrays import Array
from . import ambient_cube, hemisphere, luminance_cube, occlusion, sh1, sh2


class Encoding(Protocol):
    CHANNELS: int
    NORMALS: Array  # (k, 3) where B must be measured

    def encode(self, readings: Array) -> Array:
        """(n, channels) values to store, from (n, k, 3) B at `NORMALS`."""

    def decode(self, values: Array, normal: Array, sharpness: Array | float = 0) -> Array:
        """(n, 3) B at unit normals, from blended values. Never negative.

        A `sharpness` (n, 1) towards 1 undoes as much of the cosine's blur as the encoding can, for reflections.
        """


ENCODINGS: dict[str, Encoding] = {
    "sh1": sh1,
    "sh2": sh2,
    "ambient_cube": ambient_cube,
    "luminance_cube": luminance_cube,
    "hemisphere": hemisphere,
}
STORED: dict[str, Encoding] = ENCODINGS | {"occlusion": occlusion}  # shaders know each by its place here


def term_width(encoding: str) -> int:
    """How many of a probe's numbers go into one texel."""
    return 4 if encoding == "occlusion" else 3
