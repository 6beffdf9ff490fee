"""B = irradiance / π at the surface's own normal: three numbers."""

from ...util.arrays import Array
from .field import Field, Shading

CHANNELS: tuple[str, ...] = ("R", "G", "B")
NEEDS: tuple[str, ...] = ("light",)


def encode(field: Field) -> Array:
    return field["light"]


def decode(values: Array, shading: Shading) -> Array:
    return values
