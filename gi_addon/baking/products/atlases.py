"""The lightmap atlases, and the instances that they light."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...atlas.layout import Layout
from ...cycles.denoiser import open_image_denoise
from ...encodings.layers import LAYERS
from ...encodings.layers.field import Frame, LightField
from ...lightmaps.adaptive import LEAST_SAMPLES, adaptive_schedule
from ...lightmaps.film import Film
from ...lightmaps.pipeline import Pipeline, uniform_schedule
from ...lightmaps.pixels import first_pixels
from ...lightmaps.stitching import stitch
from ...lightmaps.texel_set import TexelSet
from ...store.folder import image_name
from ...store.records import Manifest
from ...transport.tracer import Tracer
from ...util.arrays import Array, slices
from ...util.threads import ahead
from ..plan import CHUNK, Plan
from .base import Product

_PLACING, _STITCHING = 1.2e-5, 5e-6  # guessed seconds per pixel
_TOUCHED = 0.7  # the usual share of an atlas that is traced


class Atlases(Product):
    @staticmethod
    def files(plan: Plan) -> list[str]:
        return [image_name(n, layer) for n in range(len(plan.layout.sizes)) for layer in (*plan.layers, "repaired")]

    @staticmethod
    def disk_bytes(plan: Plan) -> int:
        return 2 * (1 + plan.channel_count) * plan.pixel_count

    def seconds(self, tracer: Tracer) -> float:
        pixels = self.plan.pixel_count
        return pixels * (_PLACING + _STITCHING) + self._pipeline(tracer).seconds(_TOUCHED * pixels, self._refined)

    def bake(self, tracer: Tracer, manifest: Manifest) -> Manifest:
        plan, progress = self.plan, self.context.progress
        fresh = [placement for placement in plan.layout.placements if not self.context.is_kept(placement.instance)]
        if not fresh:
            return self.write(manifest)
        layout = replace(plan.layout, placements=fresh)
        light, repaired, texels, filled = self._traced(tracer, layout)
        if plan.settings.lightmaps.stitch:
            with progress.step("Stitching seams", "stitch", _STITCHING * plan.pixel_count):
                stitch(light.light_arrays(), layout.sizes, self.context.sampler.seams(layout))
        stats = replace(manifest.stats, texels=texels, repaired_texels=filled)
        with progress.step("Writing", "write"):
            return self.write(replace(manifest, stats=stats), light, repaired)

    def write(self, manifest: Manifest, light: LightField | None = None, repaired: Array | None = None) -> Manifest:
        """`light` and `repaired` have every pixel of every atlas. Without them, what is not kept is black."""
        context, layout, scene = self.context, self.plan.layout, self.context.scene_file
        starts, sheets = first_pixels(layout.sizes), []
        for number, size in enumerate(layout.sizes):
            rows = slice(starts[number], starts[number + 1])
            encoded = partial(self._encoded, number, light and light.take(rows), size[0] * size[1])
            mask = None if repaired is None else repaired[rows]
            sheets.append(context.out.sheet(number, size, self.plan.layers, encoded, mask))
        parts = dict.fromkeys(placement.part for placement in layout.placements)
        meshes = {part: scene.add_mesh(scene.add_geometry(part.mesh, part.uv / part.size)) for part in parts}
        instances = []
        for place in layout.placements:
            rectangle = np.array([place.part.size, place.offset]) / layout.sizes[place.atlas]
            instance = self.plan.level.instances[place.instance]
            instances.append(scene.add_lightmapped(instance, meshes[place.part], place.matrix, place.atlas, rectangle))
        return replace(manifest, atlases=tuple(sheets), instances=tuple(instances))

    @property
    def _refined(self) -> bool:
        return self.plan.denoiser == "oidn"

    def _pipeline(self, tracer: Tracer) -> Pipeline:
        return Pipeline(tracer, self.plan.passes(), self.plan.denoiser != "none")

    def _traced(self, tracer: Tracer, layout: Layout) -> tuple[LightField, Array, int, int]:
        """Every pixel's light and whether it was repaired, then how many texels were traced and how many filled."""
        starts, used = first_pixels(layout.sizes), {placement.atlas for placement in layout.placements}
        chunks = [atlases for atlases in _chunks(starts.tolist()) if used.intersection(atlases)]
        schedule = adaptive_schedule if self.plan.settings.samples >= LEAST_SAMPLES else uniform_schedule
        pipeline, placed = self._pipeline(tracer), ahead(partial(self._placed, layout), chunks)
        image, repaired, count, filled = None, np.zeros(starts[-1], np.float32), 0, 0
        for atlases in chunks:
            pixels = slice(starts[atlases.start], starts[atlases.stop])
            with self.context.progress.step("Placing samples", "place", _PLACING * (pixels.stop - pixels.start)):
                texels = next(placed)
            (resolved,) = filter(None, pipeline.run(schedule, texels, Film(len(texels))))
            light, nearest = resolved.light, texels.texels.nearest
            if light.directional or light.ao_directional:
                light = replace(light, frame=Frame(texels.points.normal, texels.points.tangent))
            image = image or light.zeros(starts[-1])
            for rows in slices(len(nearest), 2**20):
                image.take(pixels).put(rows, light.take(nearest[rows]))
            repaired[pixels], count, filled = resolved.repaired[nearest], count + len(texels), filled + resolved.filled
        assert image
        return image, repaired, count, filled

    def _placed(self, layout: Layout, atlases: range) -> TexelSet:
        """It runs in a thread while the last chunk is traced, so it does all that it can ahead."""
        texels = TexelSet(self.context.sampler, layout, atlases, open_image_denoise if self._refined else None)
        _ = texels.denoiser.region
        return texels

    def _encoded(self, atlas: int, light: LightField | None, count: int, layer: str) -> Array:
        pixels = LAYERS[layer].encode(light) if light else np.zeros((count, len(LAYERS[layer].CHANNELS)), np.float32)
        previous, placements = self.context.previous, self.plan.layout.placements
        if previous and any(p.atlas == atlas and p.instance in previous.instances for p in placements):
            previous.restore(atlas, layer, pixels := pixels.copy())
        return pixels


def _chunks(starts: list[int]) -> Iterator[range]:
    first = 0
    for atlas in range(1, len(starts)):
        if atlas == len(starts) - 1 or starts[atlas + 1] - starts[first] > CHUNK:
            yield range(first, atlas)
            first = atlas
