"""Per channel, the unshadowed share of the lamps that the manifest assigns to it: four numbers."""

import numpy as np

from ...util.arrays import Array
from ..colors import ColorChange
from .field import LightField, Need, Shading
from .storage import Preference, Texel

LABEL = "Shadowmask"
DESCRIPTION = "Baked shadows for up to four overlapping real-time lamps"
CHANNELS: tuple[str, ...] = ("R", "G", "B", "A")
NEEDS = frozenset({Need.SHADOWMASK})
PREFERENCE = Preference()
TEXTURES = {"shadowmask": Texel.FOUR}
PLANES: tuple[slice, ...] = (slice(0, 4),)
GLSL = "diffuse = channel < 0.0 ? a.rgb : vec3(gi_shadowmask(a, vec4(equal(vec4(channel), vec4(0.0, 1.0, 2.0, 3.0)))));"


def encode(field: LightField) -> Array:
    assert field.shadowmask is not None
    return np.clip(field.shadowmask, 0, 1)


def decode(values: Array, shading: Shading) -> Array:
    return values


def pack(values: Array) -> list[Array]:
    return [values]


def recolor(values: Array, change: ColorChange) -> Array:
    return values
