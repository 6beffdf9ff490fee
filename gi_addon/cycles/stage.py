"""Arrange the worker's scene for each kind of measurement."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ..scene import nodes
from ..scene.freezing import freeze_drivers
from ..scene.snapshot import Snapshot
from ..settings.loading import ruled
from ..settings.schema import Settings
from . import shading
from .linking import RAYS
from .recentring import recentre
from .render_settings import set_bounces


class Stage:
    """Applies roles, multipliers and lamp modes. What casts no shadow blocks nothing, but still glows."""

    def __init__(self, scene: bpy.types.Scene, snapshot: Snapshot, settings: Settings) -> None:
        self.scene, self.snapshot, self._settings = scene, snapshot, settings
        level = snapshot.level
        freeze_drivers(scene, bpy.context.view_layer)
        self._world = scene.world or _black_world()
        self._darkness = _black_world()
        self._stand_ins: dict[Any, Any] = {}
        self._beam: Any = None
        self.ao_distance = settings.lightmaps.ao_distance / level.meters_per_unit

        self._ghosts = self._apply_roles()
        self._visibility = {obj: [getattr(obj, ray) for ray in RAYS] for obj in snapshot.lod_ranks}
        self._gains: dict[str, list[tuple[Any, float]]] = {}
        for name, material in snapshot.materials.items():
            self.rewrite(name, material, level.surfaces[name].emits)

        self._lights: dict[str, tuple[Any, float, bool]] = {}
        for lamp in level.lamps:
            obj = snapshot.objects[lamp.source]
            if lamp.source not in self._lights:
                obj.data = obj.data.copy()  # lamps that share data may differ in mode
                self.adopt_lamp(lamp.source)
        if level.origin.any():
            self._stand_ins = recentre(scene, snapshot)

    def adopt_lamp(self, name: str) -> None:
        """Take a lamp object's present values as its own."""
        light = self.snapshot.objects[name].data
        self._lights[name] = light, light.energy, light.use_shadow

    def light(
        self,
        lamps: Mapping[str, float],
        bounces: int,
        alone: bool = False,
        shadows: bool = True,
        sky: bool = True,
        beam: tuple[float, ...] = (),
    ) -> None:
        """Turn on the given lamp objects, each scaled; unless they are `alone`, emitters and the `sky` too.

        A `beam` adds a white sun that gives B = 1. It is the direction towards that, and the angle that it fills.
        """
        for name, (light, energy, use_shadow) in self._lights.items():
            light.energy = energy * lamps.get(name, 0)
            light.use_shadow = use_shadow and shadows
        for socket, gain in chain.from_iterable(self._gains.values()):
            socket.default_value = 0 if alone else gain
        world = self._world if sky and not alone else self._darkness
        if self.scene.world != world:  # even setting the same one makes Blender relate all objects anew
            self.scene.world = world
        world.light_settings.distance = self.ao_distance
        self._aim(beam)
        set_bounces(self.scene, bounces)
        # With one sun at most there is nothing to choose between, and the tree only takes time.
        kinds = [light.type for light, _, _ in self._lights.values() if light.energy]
        self.scene.cycles.use_light_tree = kinds not in ([], ["SUN"]) or (any(self._gains.values()) and not alone)

    def links(self, link_set: int | None) -> list[tuple[Any, str]]:
        """The light-linking collections that the instances of a set are in, and their state in each."""
        states = () if link_set is None else self.snapshot.link_sets[link_set]
        return [(where, state) for where, state in zip(self.snapshot.link_collections, states, strict=False) if state]

    def _aim(self, beam: tuple[float, ...]) -> None:
        if self._beam:
            bpy.data.batch_remove([self._beam, self._beam.data])
        self._beam = beam and bpy.data.objects.new("GI Baker beam", bpy.data.lights.new("GI Baker beam", "SUN"))
        if beam:
            # A wide sun's strength is what it gives head-on, which is less than all that it sends.
            self._beam.data.angle, self._beam.data.energy = beam[3], np.pi * (1 + np.cos(beam[3] / 2)) / 2
            self._beam.rotation_euler = Vector(beam[:3]).to_track_quat("Z", "Y").to_euler()
            self.scene.collection.objects.link(self._beam)

    def show_lod(self, lod: int) -> None:
        for obj, (rank, last) in self.snapshot.lod_ranks.items():
            present = rank == lod or (last and rank < lod)
            for target in filter(None, (obj, self._stand_ins.get(obj))):
                for ray, visible in zip(RAYS, self._visibility[obj], strict=True):
                    setattr(target, ray, visible and present)

    def _apply_roles(self) -> set[str]:
        """Set ray visibility, and return the materials that are worn by something that glows without casting."""
        snapshot, level = self.snapshot, self.snapshot.level
        worn: dict[str, set[str]] = defaultdict(set)
        for instance in level.instances:
            for name in (instance.owner, instance.source):
                worn[name].update(level.meshes[instance.mesh].materials)
        lamp_holders = {lamp.owner for lamp in level.lamps}
        ghosts = set()
        for name, obj in snapshot.objects.items():
            if obj.type == "LIGHT":
                continue
            role = snapshot.roles[obj]
            obj.is_shadow_catcher = False
            obj.visible_shadow = role.cast and role.mode != "ignore"
            if obj.visible_shadow:
                continue
            if role.mode != "ignore" and (name in lamp_holders or any(level.surfaces[m].emits for m in worn[name])):
                obj[shading.GHOST] = 1.0
                ghosts |= worn[name]
                for slot in obj.material_slots:
                    slot.material = slot.material or _clear_material()
            else:
                for ray in RAYS:
                    setattr(obj, ray, False)
        return ghosts

    def rewrite(self, name: str, material: bpy.types.Material, emits: bool) -> None:
        """Prepare a material that is as the artist made it, and that stands for the snapshot's of this name."""
        saved, ghost = material.gi_baker, name in self._ghosts
        self._gains[name] = []
        chosen = {"bounce_multiplier": saved.bounce_multiplier, "emission_multiplier": saved.emission_multiplier}
        bounce, emission = (chosen | ruled(self._settings.materials, material.name)).values()
        if ghost and not nodes.node_tree(material):
            material.use_nodes = True
        if ghost or emits or bounce != 1 or any(map(nodes.transmits, nodes.used_nodes(material))):
            self._gains[name] = [(socket, emission) for socket in shading.rewrite(material, bounce, emission, ghost)]


def _black_world() -> Any:
    world = bpy.data.worlds.new("GI Baker darkness")
    world.use_nodes = True
    world.node_tree.nodes.clear()
    return world


def _clear_material() -> Any:
    material = bpy.data.materials.new("GI Baker clear")
    material.use_nodes = True
    tree = material.node_tree
    tree.links.new(tree.nodes.new("ShaderNodeBsdfTransparent").outputs[0], tree.get_output_node("ALL").inputs[0])
    return material
