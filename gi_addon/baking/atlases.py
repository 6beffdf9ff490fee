"""Bake the atlases of a plan."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..cycles.denoiser import open_image_denoise
from ..encodings.layers.field import Field
from ..lightmaps.adaptive import AdaptiveSampler
from ..lightmaps.adjustment import AdjustedSamples
from ..lightmaps.denoising import Denoiser
from ..lightmaps.pixels import first_pixels
from ..lightmaps.repair import fill_buried
from ..lightmaps.samples import SamplePoints
from ..lightmaps.seams import Seams, find_seams
from ..lightmaps.stitching import stitch
from ..lightmaps.texels import Texels, gather, open_links
from ..progress import Progress
from ..util.threads import ahead
from .plan import CHUNK, Plan
from .tracing import Tracer

_PLACING, _STITCHING = 1.2e-5, 5e-6  # guessed seconds per pixel
_TOUCHED = 0.7  # the usual share of an atlas that is traced


@dataclass
class AtlasLight:
    field: Field  # every pixel of every atlas
    texels: int = 0
    repaired: int = 0


def atlas_cost(plan: Plan, tracer: Tracer) -> float:
    pixels = int(first_pixels(plan.layout.sizes)[-1])
    return pixels * (_PLACING + _STITCHING) + tracer.cost(_TOUCHED * pixels, plan.denoiser != "none")


def bake_atlases(plan: Plan, tracer: Tracer, progress: Progress) -> AtlasLight:
    level, layout = plan.level, plan.layout
    starts = first_pixels(layout.sizes)
    result = AtlasLight({})
    used = {placement.atlas for placement in layout.placements}
    chunks = [atlases for atlases in _chunks(starts.tolist()) if used.intersection(atlases)]
    placed = ahead(partial(_placed, plan), chunks)
    for atlases in chunks:
        pixels = slice(starts[atlases.start], starts[atlases.stop])
        with progress.step("Placing samples", "place", _PLACING * (pixels.stop - pixels.start)):
            texels, sites, settled, denoiser, budget = next(placed)
        field = tracer.field(
            settled.patches, sites.instance, denoiser if plan.denoiser != "none" else None, budget=budget
        )
        result.texels += len(sites)
        traced = field["light"].copy()
        result.repaired += fill_buried(field, settled, texels.neighbours)
        field["repaired"] = (field["light"] != traced).any(axis=1)
        if any(need.endswith("_lateral") for need in plan.needs):
            field |= {"normal": sites.normal, "tangent": sites.tangent}
        for name, values in field.items():
            if name not in result.field:
                result.field[name] = np.zeros((starts[-1], *values.shape[1:]), np.float32)
            result.field[name][pixels] = values[texels.nearest]

    if layout.placements and plan.settings.lightmaps.stitch:
        with progress.step("Stitching seams", "stitch", _STITCHING * starts[-1]):
            light = [values for name, values in result.field.items() if name not in ("normal", "tangent", "repaired")]
            where = [(i.matrix.tolist(), i.lod_level, i.link_set) for i in level.instances if i.mode == "lightmap"]
            inputs = "seams", level.digest, layout.digest, where
            seams = Seams(**plan.cache(inputs, lambda: vars(find_seams(level, layout, plan.blockers))))
            stitch(light, layout.sizes, seams)
    return result


def _placed(plan: Plan, atlases: range) -> tuple[Texels, SamplePoints, AdjustedSamples, Denoiser, AdaptiveSampler]:
    texels, sites = gather(plan.level, plan.layout, atlases, plan.tangents)
    settled = plan.settle(sites)
    network = open_image_denoise if plan.denoiser == "oidn" else None
    denoiser = Denoiser(settled.patches, texels.xy, open_links(texels, settled), network)
    return texels, sites, settled, denoiser, AdaptiveSampler(denoiser.region, texels.xy)


def _chunks(starts: list[int]) -> Iterator[range]:
    first = 0
    for atlas in range(1, len(starts)):
        if atlas == len(starts) - 1 or starts[atlas + 1] - starts[first] > CHUNK:
            yield range(first, atlas)
            first = atlas
