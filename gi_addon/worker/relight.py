"""The worker's side of `relight`, and of measuring a world for the viewport."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy

from ..cycles.atmosphere import measure_sky
from ..cycles.lamps import measured
from ..dynamic.atmosphere import suns_of
from ..errors import Notice
from ..jobs.request import Request
from ..progress import Progress
from ..scene import loading, properties
from ..scene.colors import working_space
from ..scene.freezing import drop_animation, freeze_values
from ..scene.snapshot import take_snapshot
from ..settings.loading import resolve
from ..store.folder import seal
from ..store.relighting import relight


def run(request: Request, send: Callable[..., None]) -> dict[str, Any]:
    """Without a bake, the file holds one world, and the result is its sky."""
    progress = Progress(lambda step: send(step=asdict(step)))
    with progress.step("Loading", "load"):
        properties.register()
        notices = loading.load(Path(request.scene), request.allow_scripts, resolve(request.overrides).bake.gltf_lights)
    if not request.bake:
        drop_animation()
        sky = measure_sky(next(world for world in bpy.data.worlds if world.use_fake_user or world.library))
        return {"radiance": sky.radiance.tolist(), "glare": sky.glare.tolist()}
    relight_open_scene(request, progress, notices)
    return {}


def relight_open_scene(request: Request, progress: Progress | None = None, notices: Sequence[Notice] = ()) -> None:
    progress = progress or Progress(lambda step: None)
    scene, staging = bpy.context.scene, Path(request.staging)
    with progress.step("Measuring the sky", "sky"):
        freeze_values(scene, bpy.context.view_layer)
        snapshot = take_snapshot(scene, bpy.context.view_layer, resolve(request.overrides), lamps_only=True)
        lamps = measured([lamp for lamp in snapshot.level.lamps if lamp.kind == "SUN"], snapshot.objects, 1)
        sky, suns = measure_sky(scene.world), suns_of(lamp.described() for lamp in lamps)
    with progress.step("Relighting", "relight"):
        manifest = relight(Path(request.bake), staging, sky, suns, working_space())
    manifest["warnings"] += [row for row in map(asdict, notices) if row not in manifest["warnings"]]
    seal(staging, manifest | {"stats": manifest["stats"] | {"paths": 0, "seconds": progress.seconds}})
