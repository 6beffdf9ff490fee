"""What is known of the light at surface points, and the model that every directional layer encodes.

A field maps names to arrays with one row per point. Vectors are in world space.

    light          (n, 3)     B = irradiance / π at the surface's own normal
    light_lateral  (n, 3, 3)  per colour, the part of the light vector ∫ L ω dω / π along the surface
    light_ambient  (n, 3)     the radiance of the even sky that explains the rest
    ao, ao_lateral, ao_ambient   the same for visibility, with one channel
    mask           (n, 4)     shadowmask visibilities
    normal         (n, 3)
    tangent        (n, 4)     the normal map's tangent, and the bitangent's sign

The model is one distant light plus an even sky above the horizon, and is exact for those:

    B(m) = max(0, D·m) + ambient (1 + n·m) / 2,   D = lateral + (light − ambient) n
"""

from dataclasses import dataclass

import numpy as np

from ...util.arrays import Array, perpendicular, unit

Field = dict[str, Array]


@dataclass(frozen=True)
class Shading:
    """What a shader has at a pixel, besides the layer itself."""

    normal: Array  # (n, 3) unit shading normal, after any normal map
    frame: Array  # (n, 3, 3) rows of the surface's tangent, bitangent and normal
    irradiance: Array  # (n, 3) the plain lightmap


def side_lobes(normals: Array) -> Array:
    """(4, n, 3): the lobes +t, −t, +b and −b in the surface's plane. Any t serves."""
    tangent = perpendicular(normals)
    bitangent = np.cross(normals, tangent)
    return np.stack([tangent, -tangent, bitangent, -bitangent])


def from_side_lobes(readings: Array, lobes: Array) -> tuple[Array, Array]:
    """The (n, c, 3) lateral vector and (n, c) ambient radiance from (4, n, c) readings of `side_lobes`.

    B(+t) − B(−t) is the light vector's component along t. A distant light reaches only one lobe of
    such a pair, so the lesser of the two is half the ambient radiance.
    """
    lateral = np.einsum("knc,knx->ncx", readings, lobes)
    return lateral, np.minimum(readings[0], readings[1]) + np.minimum(readings[2], readings[3])


def model(field: Field, name: str) -> tuple[Array, Array, Array]:
    """D (n, c, 3), ambient (n, c) and the unit normal (n, 1, 3), for "light" or "ao"."""
    normal, flat = unit(field["normal"])[:, None], field[name]
    ambient = np.clip(field[f"{name}_ambient"], 0, flat)
    lateral = field[f"{name}_lateral"]
    lateral = lateral - (lateral * normal).sum(axis=-1, keepdims=True) * normal
    return lateral + (flat - ambient)[..., None] * normal, ambient, normal


def linear_terms(field: Field, name: str) -> tuple[Array, Array]:
    """The model without its clamp, as a constant (n, c) and a vector (n, c, 3)."""
    directed, ambient, normal = model(field, name)
    return ambient / 2, directed + ambient[..., None] / 2 * normal
