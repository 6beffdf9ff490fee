"""L1 spherical harmonics in world space, per colour: B(m) = max(0, c + x mₓ + y m_y + z m_z). Twelve numbers.

They are polynomial coefficients, fitted to the hemisphere that a normal map can reach: value and
slope are exact at the surface's own normal. A projection over the whole sphere would miss a sun
overhead by 25 %.

On a curved surface, filtering blends texels that were fitted about different normals. The decoder
therefore takes the constant from the plain lightmap: c = irradiance − (x, y, z)·n.
"""

import numpy as np

from ...util.arrays import Array
from ..colors import ColorChange
from .field import LightField, Need, Shading, linear_terms
from .storage import Preference, Texel

LABEL = "SH"
DESCRIPTION = "Linear spherical harmonics in world space, for normal maps"
CHANNELS: tuple[str, ...] = tuple(f"{term}{color}" for term in ("", "x.", "y.", "z.") for color in "RGB")
NEEDS = frozenset({Need.IRRADIANCE, Need.DIRECTIONAL})
PREFERENCE = Preference(shading=2, linear_fit=3)
TEXTURES = dict.fromkeys(("sh_offset", "sh_x", "sh_y", "sh_z"), Texel.LIGHT)
PLANES: tuple[slice, ...] = (slice(3, 6), slice(6, 9), slice(9, 12))
GLSL = "diffuse = gi_sh(plain.rgb, a.rgb, b.rgb, c.rgb, surface, normal);"


def encode(field: LightField) -> Array:
    constant, vector = linear_terms(field.irradiance, field.directional, field.frame)
    return np.hstack([constant, vector.transpose(0, 2, 1).reshape(-1, 9)])


def decode(values: Array, shading: Shading) -> Array:
    tilt = shading.normal - shading.frame[:, 2]
    return np.maximum(shading.irradiance + np.einsum("nxc,nx->nc", values[:, 3:].reshape(-1, 3, 3), tilt), 0)


def pack(values: Array) -> list[Array]:
    # Formats for light have no sign. An offset of the slopes' own size keeps their error relative.
    slopes = np.split(values[..., 3:], 3, axis=-1)
    offset = np.sqrt(sum(slope * slope for slope in slopes))
    return [offset, *(slope + offset for slope in slopes)]


def recolor(values: Array, change: ColorChange) -> Array:
    return change.linear(values)  # not clipped, since the decoder clamps the sum
