"""Measure a world and its suns in an empty scene, for radiance transfer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ..basis.volumes.directions import AXES
from ..dynamic.atmosphere import SHARES, WAYS, Sky, Sun, suns_of
from ..geometry.arrays import Array, length, luminance, perpendicular, unit
from ..geometry.level import Lamp
from ..geometry.patches import Patches
from ..scene import nodes
from ..scene.context import switched_to
from .devices import Device
from .meter import Meter
from .render_settings import neutralise
from .shading import own_trees

_GLARE = np.cos(np.radians(7))  # around the brightest way, where the world may have a sun of its own


def measure_sky(world: Any) -> Sky:
    """What a matte surface receives of a world, which may not be what a camera sees."""
    if world is None or not world.cycles_visibility.diffuse:
        return Sky.even(0)
    if (color := nodes.even_color(world)) is not None:
        return Sky.even(color)
    with _alone(_seen_by_matte(world)) as meter:
        across = perpendicular(WAYS) * np.sqrt(np.pi * SHARES.min())
        cells = Patches(WAYS, WAYS, np.stack([across, np.cross(WAYS, across)], axis=1))
        radiance = meter.measure(cells, WAYS, "environment", 128)
        light = _facing(meter, AXES, 8192)
    # Paths at random miss a sun's disc, or overrate it. Cycles' own lighting aims for it, and so tells the rest.
    brightness = luminance(radiance)
    near = WAYS @ WAYS[brightness.argmax()]
    flattened = radiance.copy()
    flattened[near > _GLARE] = np.minimum(radiance[near > _GLARE], np.median(radiance[near > _GLARE], axis=0))
    rest = (AXES.T @ light - (WAYS * SHARES[:, None]).T @ flattened).T
    direction = unit(luminance(rest.T))
    if length(luminance(rest.T)) < 0.05 * luminance(light).mean():
        return Sky(radiance, np.zeros(6))
    return Sky(flattened, np.concatenate([direction, np.maximum(rest @ direction, 0)]))


def measure_suns(lamps: list[Lamp], objects: dict[str, Any]) -> list[Sun]:
    """As bright as Cycles makes them, whatever their nodes do."""
    suns = []
    for lamp in lamps:
        for sun in suns_of([lamp.described()]):
            obj = objects[lamp.source]
            if nodes.node_tree(obj.data):
                copy = bpy.data.objects.new("GI Baker sun", obj.data.copy())
                with _alone(None, copy) as meter:
                    sun = replace(sun, light=tuple(_facing(meter, AXES[4:5], 64)[0].tolist()))
            suns += [sun] * obj.visible_diffuse
    return suns


def _facing(meter: Meter, normals: Array, samples: int) -> Array:
    return meter.measure(Patches(0 * normals, normals, np.zeros((len(normals), 2, 3))), normals, "direct", samples)


def _seen_by_matte(world: Any) -> Any:
    world = world.copy()
    world.cycles_visibility.camera = True
    for tree in own_trees(world.node_tree):
        for link in [link for link in tree.links if link.from_node.type == "LIGHT_PATH"]:
            value = tree.nodes.new("ShaderNodeValue").outputs[0]
            value.default_value = link.from_socket.name in ("Is Diffuse Ray", "Is Reflection Ray", "Ray Depth")
            tree.links.new(value, link.to_socket)
    return world


@contextmanager
def _alone(world: Any, *objects: Any) -> Iterator[Meter]:
    """The world and objects are copies, and are removed afterwards."""
    scene = bpy.data.scenes.new("GI Baker atmosphere")
    scene.render.engine, scene.world = "CYCLES", world
    for obj in objects:
        scene.collection.objects.link(obj)
    neutralise(scene, scene.view_layers[0], Device(False, "CPU"))
    try:
        with switched_to(scene):
            yield Meter(scene)
    finally:
        bpy.data.batch_remove(list(filter(None, (scene, world, *objects))))
