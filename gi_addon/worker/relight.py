"""The worker's side of `relight`, and of measuring a world for the viewport."""

from collections.abc import Sequence
from dataclasses import replace

import bpy

from ..cycles.atmosphere import measure_sky
from ..cycles.lamps import measured
from ..errors import Notice
from ..jobs.events import Send, SkySamples
from ..jobs.tasks import RelightTask, SceneFile, SkyTask
from ..probes.sky import suns_of
from ..progress import Progress
from ..scene.colors import read_working_space
from ..scene.freezing import drop_animation, freeze_values
from ..scene.snapshot import take_snapshot
from ..settings.loading import resolve
from ..store.reader import BakeFolder
from ..store.relighting import relight_bake
from ..store.writer import BakeWriter
from .bake import open_scene


def sky(task: SkyTask, send: Send) -> SkySamples:
    open_scene(SceneFile(task.path), Progress(send))
    drop_animation()
    found = measure_sky(next(world for world in bpy.data.worlds if world.use_fake_user or world.library))
    return SkySamples(found.radiance.tolist(), found.extracted_sun.tolist())


def relight(task: RelightTask, send: Send) -> None:
    progress = Progress(send)
    relight_open_scene(task, progress, open_scene(task.scene, progress))


def relight_open_scene(task: RelightTask, progress: Progress | None = None, notices: Sequence[Notice] = ()) -> None:
    progress = progress or Progress(lambda step: None)
    scene, writer = bpy.context.scene, BakeWriter(task.staging)
    with progress.step("Measuring the sky", "sky"):
        freeze_values(scene, bpy.context.view_layer)
        snapshot = take_snapshot(scene, bpy.context.view_layer, resolve(task.scene.overrides), lamps_only=True)
        lamps = measured([lamp for lamp in snapshot.level.lamps if lamp.kind == "SUN"], snapshot.objects, 1)
        sky, suns = measure_sky(scene.world), suns_of(lamp.record() for lamp in lamps)
    with progress.step("Relighting", "relight"):
        manifest = relight_bake(BakeFolder(task.bake), writer, sky, suns, read_working_space())
    warnings = (*manifest.warnings, *(notice for notice in notices if notice not in manifest.warnings))
    writer.seal(replace(manifest, warnings=warnings, stats=replace(manifest.stats, paths=0, seconds=progress.seconds)))
