"""Radiosity normal maps: B along the three Half-Life 2 directions, in tangent space. Nine numbers.

The three are scaled together so that their mean, which a flat normal reads, is the plain lightmap.
"""

import numpy as np

from ...geometry.tangents import frames
from ...util.arrays import Array
from .field import Field, Shading, model

CHANNELS: tuple[str, ...] = tuple(f"{term}{color}" for term in ("", "b1.", "b2.") for color in "RGB")
NEEDS: tuple[str, ...] = ("light", "light_lateral", "tangent")

BASIS = np.array(
    [(2 / 6**0.5, 0, 1 / 3**0.5), (-1 / 6**0.5, 1 / 2**0.5, 1 / 3**0.5), (-1 / 6**0.5, -1 / 2**0.5, 1 / 3**0.5)],
    np.float32,
)


def encode(field: Field) -> Array:
    directed, ambient, normal = model(field, "light")
    directions = BASIS @ frames(normal[:, 0], field["tangent"])
    maps = np.maximum(directions @ directed.transpose(0, 2, 1), 0) + ambient[:, None] * (1 + BASIS[0, 2]) / 2
    return (maps / np.maximum(maps.mean(axis=1, keepdims=True), 1e-20) * field["light"][:, None]).reshape(-1, 9)


def decode(values: Array, shading: Shading) -> Array:
    weights = np.maximum(np.einsum("ij,njx,nx->ni", BASIS, shading.frame, shading.normal), 0) ** 2
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    return np.einsum("ni,nic->nc", weights, values.reshape(-1, 3, 3))
