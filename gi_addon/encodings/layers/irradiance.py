"""B = irradiance / π at the surface's own normal: three numbers."""

from ...util.arrays import Array
from ..colors import ColorChange
from .field import LightField, Need, Shading
from .storage import Preference, Texel

LABEL = "Irradiance"
DESCRIPTION = "The plain lightmap"
CHANNELS: tuple[str, ...] = ("R", "G", "B")
NEEDS = frozenset({Need.IRRADIANCE})
PREFERENCE = Preference()
TEXTURES = {"irradiance": Texel.LIGHT}
PLANES: tuple[slice, ...] = ()
GLSL = "diffuse = plain.rgb;"


def encode(field: LightField) -> Array:
    return field.irradiance


def decode(values: Array, shading: Shading) -> Array:
    return values


def pack(values: Array) -> list[Array]:
    return [values]


def recolor(values: Array, change: ColorChange) -> Array:
    return change.light(values)
