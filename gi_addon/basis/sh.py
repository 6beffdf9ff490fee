"""L1 spherical harmonics in world space, per colour: B(m) = max(0, c + x mₓ + y m_y + z m_z). Twelve numbers.

They are polynomial coefficients, fitted to the hemisphere that a normal map can reach: value and
slope are exact at the surface's own normal. A projection over the whole sphere would miss a sun
overhead by 25 %.
"""

import numpy as np

from ..geometry.arrays import Array
from .field import Field, Shading, linear_terms

CHANNELS: tuple[str, ...] = tuple(f"{term}{color}" for term in ("", "x.", "y.", "z.") for color in "RGB")
NEEDS: tuple[str, ...] = ("light", "light_lateral")


def encode(field: Field) -> Array:
    constant, vector = linear_terms(field, "light")
    return np.hstack([constant, vector.transpose(0, 2, 1).reshape(-1, 9)])


def decode(values: Array, shading: Shading) -> Array:
    return np.maximum(values[:, :3] + np.einsum("nxc,nx->nc", values[:, 3:].reshape(-1, 3, 3), shading.normal), 0)
