"""The vertex lightmap, and the instances that it lights."""

from dataclasses import replace
from functools import cache

import numpy as np

from ...encodings.layers import LAYERS
from ...encodings.layers.field import LightField, Need
from ...lightmaps.sampler import LevelSampler
from ...lightmaps.vertex_set import VertexOrder, VertexSet, clustered_order
from ...store.folder import image_name
from ...store.records import Manifest
from ...transport.tracer import Tracer
from ...util.arrays import Array
from ..context import BakeContext
from ..plan import Plan
from .base import Product

_INSET = 1e-3  # of a triangle, from a vertex to where its kept light is read, clear of its neighbours' triangles


class Vertices(Product):
    def __init__(self, context: BakeContext) -> None:
        super().__init__(context)
        enabled, sampler, density = self.plan.settings.lightmaps.enabled, context.sampler, self.plan.layout.density
        self.fresh = VertexSet.of(sampler, density, lambda number: enabled and not context.is_kept(number))
        self._kept = VertexSet.of(sampler, density, lambda number: enabled and context.is_kept(number))
        self._all = VertexSet(sampler, self.fresh.groups + self._kept.groups)

    @staticmethod
    def files(plan: Plan) -> list[str]:
        lit = plan.settings.lightmaps.enabled and any(instance.mode == "vertex" for instance in plan.level.instances)
        return [image_name("vertex", layer) for layer in plan.layers if lit]

    @staticmethod
    def disk_bytes(plan: Plan) -> int:
        return 2 * (1 + plan.channel_count) * 3 * plan.vertex_lit_triangles

    def seconds(self, tracer: Tracer) -> float:
        return self.fresh.seconds(tracer, self.plan.passes())

    def bake(self, tracer: Tracer, manifest: Manifest) -> Manifest:
        if not self._all.groups:
            return manifest
        light = self.fresh.trace(tracer, self.plan.passes()) if self.fresh.groups else None
        manifest = replace(manifest, stats=replace(manifest.stats, vertices=len(self.fresh)))
        with self.context.progress.step("Writing", "write"):
            return self.write(manifest, light, self.fixed_order() if self.plan.shared else None)

    def fixed_order(self) -> VertexOrder:
        """It does not depend on light, and each vertex has the same texel in every variant."""
        if not (shared := self.plan.shared):
            return self._all.fixed_order()
        whole = LevelSampler(shared.level, Need.TANGENT in self.plan.needs)
        return self._all.fixed_order(VertexSet.of(whole, self.plan.layout.density))

    def write(self, manifest: Manifest, light: LightField | None, order: VertexOrder | None) -> Manifest:
        """`light` has the rows of the `fresh` vertices. Without an `order`, they are clustered by their light."""
        scene, previous = self.context.scene_file, self.context.previous
        kept = self._kept.points(_INSET) if self._kept.groups else None

        @cache
        def encoded(layer: str) -> Array:
            values = LAYERS[layer].encode(light) if light else np.zeros((0, len(LAYERS[layer].CHANNELS)), np.float32)
            if previous and kept:
                return np.vstack([values, previous.read(layer, kept, np.ones(len(kept), bool), "vertices")])
            return values

        irradiance = encoded("irradiance")
        size, texel, vertex = order or clustered_order(irradiance, None if kept else light)
        geometries = {mesh: scene.add_geometry(mesh) for mesh in dict.fromkeys(g.mesh for g in self._all.groups)}
        instances, own = [], self._all.rows()
        for group in self._all.groups:
            for number, matrix in group.copies:
                rows = own[number].start + group.vertex.ravel()
                mesh = scene.add_vertex_lit_mesh(geometries[group.mesh], irradiance[rows], texel[rows])
                instances.append(scene.add_instance(self.plan.level.instances[number], mesh, matrix))
        sheet = self.context.out.sheet("vertex", size, self.plan.layers, lambda layer: encoded(layer)[vertex])
        return replace(manifest, vertex_lightmap=sheet, vertex_instances=tuple(instances))
