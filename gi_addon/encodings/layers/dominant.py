"""One light per texel, read together with the plain lightmap. Seven numbers.

    R, G, B        its radiance: the B that it gives a surface facing it
    direction.XYZ  the unit vector towards it, in world space
    direction.A    the reflection correction coefficient

The coefficient is the dominant light's share of all light that arrives, |D| / (|D| + 2 ambient):
1 under one lamp, and 0 under an even sky, where a highlight would be false.
"""

import numpy as np

from ...util.arrays import Array, dot, length, luminance, unit
from ..colors import ColorChange
from .field import LightField, Need, Shading, model
from .storage import Preference, Texel, unsigned

LABEL = "Dominant Light"
DESCRIPTION = "One light per texel, for normal maps and highlights"
CHANNELS: tuple[str, ...] = ("R", "G", "B", "direction.X", "direction.Y", "direction.Z", "direction.A")
NEEDS = frozenset({Need.IRRADIANCE, Need.DIRECTIONAL})
PREFERENCE = Preference(shading=3, linear_fit=2)
TEXTURES = {"dominant_radiance": Texel.LIGHT, "dominant_direction": Texel.FOUR}
PLANES: tuple[slice, ...] = (slice(0, 3), slice(3, 7))
GLSL = (
    "diffuse = gi_dominant(plain.rgb, a.rgb, b.xyz, surface, normal); "
    "specular = gi_dominant_specular(a.rgb, b, normal, view, roughness, f0); "
    "reflected = b.a;"
)


def encode(field: LightField) -> Array:
    directed, ambient, normal = model(field.irradiance, field.directional, field.frame)
    vector, even = luminance(directed.transpose(0, 2, 1)), luminance(ambient)
    # Where no light stands out, the direction settles on the normal instead of following noise.
    direction = unit(vector + normal[:, 0] * (0.02 * even[:, None] + 1e-12))
    radiance = np.maximum(dot(directed, direction[:, None]), 0)
    share = length(vector) / np.maximum(length(vector) + 2 * even, 1e-20)
    return np.column_stack([radiance, direction, share])


def decode(values: Array, shading: Shading) -> Array:
    radiance, direction, surface = values[:, :3], unit(values[:, 3:6]), shading.frame[:, 2]
    direct = np.minimum(radiance * np.maximum(dot(direction, surface), 0)[:, None], shading.irradiance)
    turned = (
        radiance * (np.maximum(dot(direction, shading.normal), 0) - np.maximum(dot(direction, surface), 0))[:, None]
    )
    sky = (shading.irradiance - direct) * ((1 + dot(surface, shading.normal)) / 2)[:, None]
    return np.maximum(direct + turned, 0) + sky


def pack(values: Array) -> list[Array]:
    return [values[..., :3], unsigned(values[..., 3:])]


def recolor(values: Array, change: ColorChange) -> Array:
    return np.concatenate([np.maximum(change.linear(values[..., :3]), 0), values[..., 3:]], axis=-1)


def specular(values: Array, shading: Shading, view: Array, roughness: Array, f0: Array) -> Array:
    """(n, 3) radiance of the baked highlight towards the unit vectors `view`."""
    return (
        values[:, :3] * (highlight(unit(values[:, 3:6]), shading.normal, view, roughness, f0) * values[:, 6])[:, None]
    )


def highlight(light: Array, normal: Array, view: Array, roughness: Array, f0: Array) -> Array:
    """(n,) radiance reflected towards `view` from a distant light that gives B = 1 head-on.

    `roughness` (n,) is perceptual and `f0` (n,) is the reflectance head-on. GGX is from Walter et al., "Microfacet
    Models for Refraction through Rough Surfaces", 2007; the height-correlated shadowing from Heitz, "Understanding the
    Masking-Shadowing Function in Microfacet-Based BRDFs", 2014; Fresnel from Schlick, "An Inexpensive BRDF Model for
    Physically-based Rendering", 1994.
    """
    half = unit(light + view)
    nl, nv, nh = (np.clip(dot(normal, vector), 0, 1) for vector in (light, view, half))
    a2 = np.maximum(roughness, 0.045) ** 4
    distribution = a2 / (np.pi * (nh**2 * (a2 - 1) + 1) ** 2)
    visibility = 0.5 / np.maximum(nl * np.sqrt(nv**2 * (1 - a2) + a2) + nv * np.sqrt(nl**2 * (1 - a2) + a2), 1e-9)
    fresnel = f0 + (1 - f0) * (1 - np.clip(dot(view, half), 0, 1)) ** 5
    return np.pi * distribution * visibility * fresnel * nl * (nv > 0)
