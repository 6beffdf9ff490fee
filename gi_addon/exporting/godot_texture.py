"""Godot's own texture array file. Its DDS loader would serve, but makes no array of a single layer."""

import struct
from pathlib import Path

from .containers import Container, Encoded

_IMAGE_FORMATS = {"r8": 2, "rgba16f": 15, "rgb9e5": 16, "bc4": 20, "bc6h": 24}  # Image.Format


def _write(path: Path, texture: Encoded) -> None:
    """The depth counts layers."""
    (width, height, layers), data = texture.size, texture.levels[0]
    head, size = struct.pack("<I2H2I", 0, width, height, 0, _IMAGE_FORMATS[texture.format.name]), len(data) // layers
    body = (head + data[start : start + size] for start in range(0, len(data), size))
    path.write_bytes(b"".join([struct.pack("<4s2I24x", b"GSTL", 1, layers), *body]))


CTEXARRAY = Container(_write, tuple(_IMAGE_FORMATS), True)
