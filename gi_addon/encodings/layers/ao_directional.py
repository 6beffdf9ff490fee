"""Ambient occlusion as linear SH in world space: AO(m) = clamp(A + RGB·m, 0, 1). Four numbers."""

import numpy as np

from ...util.arrays import Array, dot
from ..colors import ColorChange
from .field import LightField, Need, Shading, linear_terms
from .storage import Preference, Texel, unsigned

LABEL = "Directional AO"
DESCRIPTION = "Ambient occlusion that responds to normal maps"
CHANNELS: tuple[str, ...] = ("R", "G", "B", "A")
NEEDS = frozenset({Need.AO, Need.AO_DIRECTIONAL})
PREFERENCE = Preference(shading=1)
TEXTURES = {"ao_directional": Texel.FOUR}
PLANES: tuple[slice, ...] = (slice(0, 4),)
GLSL = "diffuse = vec3(gi_ao_directional(a, normal));"


def encode(field: LightField) -> Array:
    constant, vector = linear_terms(field.ao, field.ao_directional, field.frame)
    return np.hstack([vector[:, 0], constant])


def decode(values: Array, shading: Shading) -> Array:
    return np.repeat(np.clip(values[:, 3] + dot(values[:, :3], shading.normal), 0, 1)[:, None], 3, axis=1)


def pack(values: Array) -> list[Array]:
    return [unsigned(values)]


def recolor(values: Array, change: ColorChange) -> Array:
    return values
