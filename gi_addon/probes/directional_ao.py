"""Directional AO off the level's surfaces. Four numbers, as in the `ao_directional` layer: AO(n) = w + xyz·n.

runtime/shaders/occlusion.glsl has the same functions, and those of `occluders`.
"""

import numpy as np

from ..encodings.probes.directions import spiral
from ..util.arrays import Array, dot
from .albedo_scene import AlbedoScene, open_sums

OPEN = np.array([0, 0, 0, 1.0])
# In opposite pairs, so that open air is exactly open. More give smoother AO, for a ray each.
_DIRECTIONS = np.concatenate([spiral(96), -spiral(96)])


def measure(scene: AlbedoScene, points: Array, distance: float) -> Array:
    """(n, 4) at world points, counting surfaces within a distance in Blender units."""
    weights = np.column_stack([2 * _DIRECTIONS, np.ones(len(_DIRECTIONS))]) / len(_DIRECTIONS)
    return open_sums(scene.open_directions(points, _DIRECTIONS, distance), weights)


def combine(a: Array, b: Array) -> Array:
    """The product of two (n, 4) visibilities. It takes them as independent, so an overlap is a little dark."""
    mean = a[:, 3] * b[:, 3] + 0.75 * dot(a[:, :3], b[:, :3])
    return np.column_stack([a[:, 3:] * b[:, :3] + b[:, 3:] * a[:, :3], mean])
