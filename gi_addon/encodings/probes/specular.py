"""Reflections from a probe."""

import numpy as np

from ...util.arrays import Array, dot, luminance, unit
from ..layers.dominant import highlight
from . import Encoding, sh2
from .directions import LEBEDEV_26
from .harmonics import fit, of_a_light, terms


def ambient(encoding: Encoding, values: Array, normal: Array, view: Array, roughness: Array, f0: Array) -> Array:
    """(n, 3) radiance reflected towards the unit vectors `view`; `roughness` (n,) is perceptual.

    The light is read between the mirror direction and the normal, and weighted by a fit to GGX's
    directional albedo, which includes Fresnel (Karis, "Physically Based Shading on Mobile", 2014).
    """
    alpha, facing = roughness[:, None] ** 2, dot(normal, view)
    mirror = 2 * facing[:, None] * normal - view
    light = encoding.decode(values, unit(mirror + (normal - mirror) * alpha), 1 - alpha)
    x, y, z, w = (roughness[:, None] * (-1, -0.0275, -0.572, 0.022) + (1, 0.0425, 1.04, -0.04)).T
    edge = 1.04 * (np.minimum(x * x, 2 ** (-9.28 * np.clip(facing, 0, 1))) * x + y)
    return light * np.maximum(f0 * (z - edge) + w + edge, 0)[:, None]


def dominant_light(readings: Array) -> Array:
    """(n, 6) unit direction and RGB radiance of the light that stands out in (n, 26, 3) readings for SH L2.

    It is found in the second band, where an even sky or a lit floor leaves no trace but a lamp does.
    """
    coefficients = fit(readings, LEBEDEV_26, 9).astype(float)
    grey = luminance(coefficients)
    linear, (xy, yz, zx, across, up) = grey[:, 1:4], grey[:, 4:].T
    form = np.array([(across - up, xy / 2, zx / 2), (xy / 2, -across - up, yz / 2), (zx / 2, yz / 2, 2 * up)]).T
    form = form + 0.05 * linear[:, :, None] * unit(linear)[:, None]
    direction = np.linalg.eigh(form)[1][..., -1]
    direction = direction * np.where(dot(direction, linear) < 0, -1, 1)[:, None]
    along = terms(direction)[..., None] * coefficients
    radiance = np.minimum(16 / 5 * along[:, 4:].sum(axis=1), along.sum(axis=1) * 16 / 17)
    return np.hstack([direction, np.maximum(radiance, 0)])


def with_highlight(values: Array, normal: Array, view: Array, roughness: Array, f0: Array) -> Array:
    """As `ambient`, for (n, 33) SH L2 and a dominant light, which gives a GGX highlight in place of its blur."""
    direction, radiance = unit(values[:, 27:30]), values[:, 30:]
    rest = values[:, :27] - (of_a_light(direction)[..., None] * radiance[:, None]).reshape(-1, 27)
    sharp = radiance * highlight(direction, normal, view, roughness, f0)[:, None]
    return ambient(sh2, rest, normal, view, roughness, f0) + sharp
