"""The live bake: a scene, the edits and views that it has been sent, and the work that follows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
import numpy as np

from ..baking.context import BakeContext
from ..baking.manifest import blank_manifest
from ..baking.plan import Plan
from ..baking.products.atlases import Atlases
from ..baking.products.scene import Scene
from ..baking.products.vertices import Vertices
from ..encodings.layers.field import LightField
from ..errors import InputError
from ..geometry.patches import Patches
from ..jobs.live import View
from ..lightmaps.pipeline import Pipeline
from ..lightmaps.sampler import LevelSampler
from ..progress import Progress
from ..scene.values import Changes
from ..transport.tracer import BatchLimits, Tracer, Work
from ..util.arrays import Array
from .coarse import VisibleTexels, coarse_pass
from .edits import SceneEditor
from .lightmap import FINER, LiveLightmap, Pixels
from .pacing import PacedBackend
from .schedule import ProgressiveSchedule
from .vertices import RUN, LiveVertices
from .visibility import ViewHits, ViewRays

_FIRST_RAYS, _LATER_RAYS = 2**16, 2**19  # few answer an edit soon, and more then find the small things in view


@dataclass(frozen=True)
class Update:
    stage: str
    fraction: float
    light: Pixels | None = None


class LiveBake:
    def __init__(self, scene: bpy.types.Scene, plan: Plan, folder: Path, progress: Progress) -> None:
        """Writes a bake with no light in it into `folder`. The updates then fill its images."""
        if not plan.settings.lightmaps.enabled or not any(instance.baked for instance in plan.level.instances):
            raise InputError("The live bake relights lightmaps and vertices, and this scene bakes neither")
        plan = replace(plan, layers=("irradiance",))
        with progress.step("Converting materials", "materials"):
            folder.mkdir()
            context = BakeContext.open(plan, folder, progress)
            self.sizes, self._vertices = _write_unlit(context)
        self.editor = SceneEditor(scene, plan)
        with progress.step("Placing samples", "place"):
            stitched = plan.settings.lightmaps.stitch
            self.lightmap = LiveLightmap(context.sampler, plan.layout, stitched) if plan.layout.sizes else None
            context.sampler.rays()
        self._pace, quiet = PacedBackend(self.editor.session), Progress(lambda step: None)
        # The schedule keeps each step short, so none is cut into more requests than memory demands.
        limits = replace(BatchLimits.of(plan.level), least_paths=2**40)
        self._tracer = Tracer(self._pace, plan.level, plan.settings.bake.seed, quiet, plan.device.gpu, limits)
        with progress.step("Starting Cycles", "trace"):
            # The first call loads kernels and textures, and the second times an empty one.
            point = Patches(np.zeros((1, 3)), np.eye(3)[2:], np.zeros((1, 2, 3)))
            self._tracer.measure([Work(item, 1) for item, _ in plan.passes().light("")] * 2, point, np.zeros(1, int))
        self._views: list[View] = []
        self._whole = False
        self._rays: ViewRays | None = None
        self._seen: dict[int, tuple[ViewHits, VisibleTexels | None]] = {}  # by the number of rays

    def receive(
        self, changes: Changes | None = None, views: list[View] | None = None, whole: bool | None = None
    ) -> None:
        """Take in edits, new views, and whether to light the `whole` level in the end."""
        relit, motions = self.editor.apply(changes or {})
        sampler = LevelSampler(self.editor.plan.level)
        parts: tuple[LiveVertices | LiveLightmap | None, ...] = self._vertices, self.lightmap
        for part in filter(None, parts):
            if motions:
                part.move(motions, sampler)
            if relit:
                part.restart()
        if motions:
            self._rays = None
        if motions or views is not None:
            self._seen.clear()
        self._views = self._views if views is None else views
        self._whole = self._whole if whole is None else whole

    def work(self) -> Iterator[Update]:
        """All that is left to do, a short step at a time. Abandon it to `receive`; finished steps are not repeated."""
        plan, lightmap = self.editor.plan, self.lightmap
        pipeline = Pipeline(self._tracer, plan.passes(), plan.denoiser != "none")
        hits, visible = self._look(_FIRST_RAYS)
        if lightmap and visible:
            yield from (Update("Rough", 0, light) for light in coarse_pass(pipeline, self._pace, lightmap, visible))
        yield from self._light_vertices(hits.vertex_lit, converge=False)
        yield Update("Refining", 0)
        more_hits, more_visible = self._look(_LATER_RAYS)
        if lightmap and visible and more_visible:
            yield from self._refine(pipeline, lightmap, np.union1d(visible.rows, more_visible.rows))
        yield from self._light_vertices(hits.vertex_lit | more_hits.vertex_lit, converge=True)
        if self._whole and lightmap:
            yield from self._refine(pipeline, lightmap, np.arange(len(lightmap.texels)))
        if self._whole and self._vertices:
            yield from self._light_vertices(self._vertices.instances, converge=True)

    def _refine(self, pipeline: Pipeline, lightmap: LiveLightmap, rows: Array) -> Iterator[Update]:
        plan = self.editor.plan
        schedule = ProgressiveSchedule(lightmap, self._pace, rows, plan.settings.samples, plan.denoiser == "oidn")
        for resolved in pipeline.run(schedule, lightmap.texels, lightmap.film):
            light = None
            if resolved and resolved.rows is not None:
                light = lightmap.show(resolved.rows, resolved.light.irradiance, FINER + schedule.total)
            yield Update(f"Refining to {schedule.total} samples", schedule.fraction, light)
        if lightmap.unstitched:
            yield Update("Stitching seams", 1, lightmap.stitched(FINER + schedule.totals[-1]))

    def _light_vertices(self, instances: set[int], converge: bool) -> Iterator[Update]:
        """One run of paths, or the bake's whole number."""
        if self._vertices:
            plan = self.editor.plan
            samples = min(plan.settings.samples, RUN)
            runs, passes = -(-plan.settings.samples // samples), plan.passes(samples)
            for run, light in self._vertices.refine(
                self._tracer, passes, self._pace, instances, runs if converge else 1
            ):
                yield Update("Lighting vertices", run / runs, light)

    def _look(self, rays: int) -> tuple[ViewHits, VisibleTexels | None]:
        if rays not in self._seen:
            self._rays = self._rays or ViewRays(self.editor.plan.level, self.editor.plan.layout)
            hits = self._rays.cast(self._views, rays)
            self._seen[rays] = hits, VisibleTexels(self.lightmap, hits) if self.lightmap else None
        return self._seen[rays]


def _write_unlit(context: BakeContext) -> tuple[list[tuple[int, int]], LiveVertices | None]:
    """Returns the (width, height) of each sheet, and the vertices if there are any."""
    manifest = Atlases(context).write(blank_manifest(context.plan))
    vertices, live = Vertices(context), None
    if vertices.fresh.groups:
        order = vertices.fixed_order()
        manifest = vertices.write(manifest, LightField(np.zeros((len(vertices.fresh), 3), np.float32)), order)
        live = LiveVertices(vertices.fresh, order, context.plan.pixel_count)
    context.out.finish(Scene(context).write(manifest))
    return [sheet.size for sheet in manifest.sheets], live
