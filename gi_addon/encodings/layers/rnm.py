"""Radiosity normal maps: B along the three Half-Life 2 directions, in tangent space. Nine numbers.

The three are scaled together so that their mean, which a flat normal reads, is the plain lightmap.
Mitchell, McTaggart and Green, "Shading in Valve's Source Engine", 2006.
"""

import numpy as np

from ...geometry.tangents import frames
from ...util.arrays import Array
from ..colors import ColorChange
from .field import LightField, Need, Shading, model
from .storage import Preference, Texel

LABEL = "RNM"
DESCRIPTION = "Three maps in the Half-Life 2 basis, for normal maps"
CHANNELS: tuple[str, ...] = tuple(f"{term}{color}" for term in ("", "b1.", "b2.") for color in "RGB")
NEEDS = frozenset({Need.IRRADIANCE, Need.DIRECTIONAL, Need.TANGENT})
PREFERENCE = Preference(shading=1, linear_fit=1)
TEXTURES = dict.fromkeys(("rnm_0", "rnm_1", "rnm_2"), Texel.LIGHT)
PLANES: tuple[slice, ...] = (slice(0, 3), slice(3, 6), slice(6, 9))
GLSL = "diffuse = gi_rnm(a.rgb, b.rgb, c.rgb, gi_tangent_space(normal, surface, tangent));"

BASIS = np.array(
    [(2 / 6**0.5, 0, 1 / 3**0.5), (-1 / 6**0.5, 1 / 2**0.5, 1 / 3**0.5), (-1 / 6**0.5, -1 / 2**0.5, 1 / 3**0.5)],
    np.float32,
)


def encode(field: LightField) -> Array:
    assert field.frame
    directed, ambient, normal = model(field.irradiance, field.directional, field.frame)
    directions = BASIS @ frames(normal[:, 0], field.frame.tangent)
    maps = np.maximum(directions @ directed.transpose(0, 2, 1), 0) + ambient[:, None] * (1 + BASIS[0, 2]) / 2
    return (maps / np.maximum(maps.mean(axis=1, keepdims=True), 1e-20) * field.irradiance[:, None]).reshape(-1, 9)


def decode(values: Array, shading: Shading) -> Array:
    weights = np.maximum(np.einsum("ij,njx,nx->ni", BASIS, shading.frame, shading.normal), 0) ** 2
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    return np.einsum("ni,nic->nc", weights, values.reshape(-1, 3, 3))


def pack(values: Array) -> list[Array]:
    return np.split(values, 3, axis=-1)


def recolor(values: Array, change: ColorChange) -> Array:
    # After clipping, the mean of the maps must still be the plain lightmap.
    maps = change.linear(values).reshape(-1, 3, 3)
    plain, maps = np.maximum(maps.mean(axis=1, keepdims=True), 0), np.maximum(maps, 0)
    return (maps * (plain / np.maximum(maps.mean(axis=1, keepdims=True), 1e-20))).reshape(values.shape)
