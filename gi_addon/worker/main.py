"""The worker process: load a scene, bake or check it, and report through a file of JSON lines."""

import json
import traceback
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import bpy

from ..baking import pipeline
from ..baking.plan import Plan, make_plan
from ..cycles.versions import programs
from ..errors import BakeError, InputError
from ..jobs.request import Request
from ..progress import Progress
from ..scene import loading, properties
from ..settings.loading import resolve
from ..settings.schema import is_remote
from ..store.folder import target_folder
from ..util.cache import Cache


def serve(run: Callable[[Request, Callable[..., None]], dict[str, Any]], request: Request, events: Path) -> None:
    with events.open("a", encoding="utf-8") as file:

        def send(**event: Any) -> None:
            print(json.dumps(event), file=file, flush=True)

        try:
            send(result=run(request, send))
        except BakeError as error:
            send(error=str(error), input=isinstance(error, InputError))
        except OSError as error:
            send(error=f"Cannot write the bake: {error.strerror or error}", input=False)
        except MemoryError:
            send(error="The bake ran out of memory; lower the density or the atlas size", input=False)
        except Exception as error:
            send(error=f"Internal error: {error!r}", input=False, details=traceback.format_exc())


def load(request: Request, progress: Progress) -> Plan:
    """Open the request's scene, and plan its bake."""
    with progress.step("Loading", "load"):
        properties.register()
        notices = loading.load(Path(request.scene), request.allow_scripts, resolve(request.overrides).bake.gltf_lights)
        if request.active:
            loading.restore_paint(Path(request.scene).parent)
            window = bpy.context.window
            scenes = {scene.name_full: scene for scene in bpy.data.scenes}
            if request.active[0] not in scenes:
                raise InputError(f"The scene {request.active[0]!r} has no user, so Blender does not save it")
            window.scene = scenes[request.active[0]]
            window.view_layer = window.scene.view_layers[request.active[1]]
    scene = bpy.context.scene
    settings = resolve([properties.saved_settings(scene), properties.saved_variants(scene), *request.overrides])
    # A farm gets the scene and can run code here, so a stranger's file must not choose one unseen.
    chosen = (
        request.allow_scripts or request.active or settings.bake.scheduler == resolve(request.overrides).bake.scheduler
    )
    if request.staging and is_remote(settings.bake.scheduler) and not chosen:
        advice = "if that is yours, repeat it with --set bake.scheduler=…, and otherwise set it to nothing"
        raise InputError(f"The file names the Dask scheduler {settings.bake.scheduler}; {advice}")
    cache = Cache(Path(request.cache), settings.bake.cache_size * 2**30, programs()) if request.cache else Cache()
    folder = target_folder(Path(request.staging)) if request.staging else None
    wishes: dict[str, Any] = {"only": request.only, "folder": folder, "ticked_gpus": request.ticked_gpus}
    plan = make_plan(scene, bpy.context.view_layer, settings, progress, cache, request.variant, **wishes)
    return replace(plan, allow_scripts=request.allow_scripts, notices=[*notices, *plan.notices])


def run(request: Request, send: Callable[..., None]) -> dict[str, Any]:
    progress = Progress(lambda step: send(step=asdict(step)))
    plan = load(request, progress)
    report = plan.report()
    send(report=report)
    if request.staging:
        pipeline.bake(bpy.context.scene, plan, Path(request.staging), progress)
    return report
