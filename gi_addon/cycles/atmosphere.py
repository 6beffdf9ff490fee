"""Measure a world in an empty scene, for radiance transfer."""

from typing import Any

import bpy
import numpy as np

from ..dynamic.atmosphere import SKY_DIRECTIONS, SOLID_ANGLES, Sky
from ..encodings.probes.directions import AXES
from ..geometry.patches import Patches
from ..scene import nodes
from ..util.arrays import Array, length, luminance, perpendicular, unit
from .alone import alone
from .meter import Meter
from .shading import own_trees

_GLARE = np.cos(np.radians(7))  # around the brightest way, where the world may have a sun of its own


def measure_sky(world: bpy.types.World) -> Sky:
    """What a matte surface receives of a world, which may not be what a camera sees."""
    if world is None or not world.cycles_visibility.diffuse:
        return Sky.even(0)
    if (color := nodes.even_color(world)) is not None:
        return Sky.even(color)
    with alone(_seen_by_matte(world)) as meter:
        across = perpendicular(SKY_DIRECTIONS) * np.sqrt(np.pi * SOLID_ANGLES.min())
        cells = Patches(SKY_DIRECTIONS, SKY_DIRECTIONS, np.stack([across, np.cross(SKY_DIRECTIONS, across)], axis=1))
        radiance = meter.measure(cells, SKY_DIRECTIONS, "environment", 128)
        light = _facing(meter, AXES, 8192)
    # Paths at random miss a sun's disc, or overrate it. Cycles' own lighting aims for it, and so tells the rest.
    brightness = luminance(radiance)
    near = SKY_DIRECTIONS @ SKY_DIRECTIONS[brightness.argmax()]
    flattened = radiance.copy()
    flattened[near > _GLARE] = np.minimum(radiance[near > _GLARE], np.median(radiance[near > _GLARE], axis=0))
    rest = (AXES.T @ light - (SKY_DIRECTIONS * SOLID_ANGLES[:, None]).T @ flattened).T
    direction = unit(luminance(rest.T))
    if length(luminance(rest.T)) < 0.05 * luminance(light).mean():
        return Sky(radiance, np.zeros(6))
    return Sky(flattened, np.concatenate([direction, np.maximum(rest @ direction, 0)]))


def _facing(meter: Meter, normals: Array, samples: int) -> Array:
    return meter.measure(Patches(0 * normals, normals, np.zeros((len(normals), 2, 3))), normals, "direct", samples)


def _seen_by_matte(world: bpy.types.World) -> Any:
    world = world.copy()
    world.cycles_visibility.camera = True
    for tree in own_trees(world.node_tree):
        for link in [link for link in tree.links if link.from_node.type == "LIGHT_PATH"]:
            value = tree.nodes.new("ShaderNodeValue").outputs[0]
            value.default_value = link.from_socket.name in ("Is Diffuse Ray", "Is Reflection Ray", "Ray Depth")
            tree.links.new(value, link.to_socket)
    return world
