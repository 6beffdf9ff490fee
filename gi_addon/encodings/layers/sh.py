"""L1 spherical harmonics in world space, per colour: B(m) = max(0, c + x mₓ + y m_y + z m_z). Twelve numbers.

They are polynomial coefficients, fitted to the hemisphere that a normal map can reach: value and
slope are exact at the surface's own normal. A projection over the whole sphere would miss a sun
overhead by 25 %.

On a curved surface, filtering blends texels that were fitted about different normals. The decoder
therefore takes the constant from the plain lightmap: c = irradiance − (x, y, z)·n.
"""

import numpy as np

from ...util.arrays import Array
from .field import Field, Shading, linear_terms

CHANNELS: tuple[str, ...] = tuple(f"{term}{color}" for term in ("", "x.", "y.", "z.") for color in "RGB")
NEEDS: tuple[str, ...] = ("light", "light_lateral")


def encode(field: Field) -> Array:
    constant, vector = linear_terms(field, "light")
    return np.hstack([constant, vector.transpose(0, 2, 1).reshape(-1, 9)])


def decode(values: Array, shading: Shading) -> Array:
    tilt = shading.normal - shading.frame[:, 2]
    return np.maximum(shading.irradiance + np.einsum("nxc,nx->nc", values[:, 3:].reshape(-1, 3, 3), tilt), 0)
