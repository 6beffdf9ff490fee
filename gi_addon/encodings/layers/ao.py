"""The cosine-weighted share of directions that are open within the AO distance: one number."""

import numpy as np

from ...util.arrays import Array
from ..colors import ColorChange
from .field import LightField, Need, Shading
from .storage import Preference, Texel

LABEL = "AO"
DESCRIPTION = "Ambient occlusion"
CHANNELS: tuple[str, ...] = ("Y",)
NEEDS = frozenset({Need.AO})
PREFERENCE = Preference()
TEXTURES = {"ao": Texel.ONE}
PLANES: tuple[slice, ...] = (slice(0, 1),)
GLSL = "diffuse = a.rrr;"


def encode(field: LightField) -> Array:
    assert field.ao is not None
    return np.clip(field.ao, 0, 1)


def decode(values: Array, shading: Shading) -> Array:
    return np.repeat(values, 3, axis=1)


def pack(values: Array) -> list[Array]:
    return [values]


def recolor(values: Array, change: ColorChange) -> Array:
    return values
