"""What runs in a Dask worker. It keeps the scene of the latest bake loaded."""

import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import get_worker

from ..errors import BakeError, InputError

# Blender must be imported and used by one thread, and Dask has several.
_BLENDER = ThreadPoolExecutor(1)
_loaded: dict[str, Any] = {}


def trace(job: str, blender: str, code: str, scene: bytes, batch: bytes) -> tuple[str, str, Any]:
    """The worker's name, its device, and the batch's values or else what is wrong. Without a device it is unfit."""
    worker = get_worker()
    return str(worker.name), *_BLENDER.submit(_trace, job, blender, code, scene, batch, worker.state.nthreads).result()


def _trace(job: str, blender: str, code: str, scene: bytes, batch: bytes, threads: int) -> tuple[str, Any]:
    import bpy

    from ..cycles.versions import own_code

    if bpy.app.version_string != blender:
        return "", f"has Blender {bpy.app.version_string}, but this bake has {blender}; install one version on both"
    if own_code() != code:
        return "", "has another version of GI Baker; install one version on both"
    try:
        if _loaded.get("job") != job:
            _load(job, scene, threads)
        return _loaded["device"], pickle.loads(batch).trace(*_loaded["rig"])
    except BakeError as error:
        return "" if isinstance(error, InputError) else "failed", f"stopped: {error}"


def _load(job: str, scene: bytes, threads: int) -> None:
    import bpy

    from ..cycles.meter import Meter
    from ..cycles.render_settings import prepare_scene
    from ..cycles.stage import Stage
    from ..scene import properties
    from ..scene.snapshot import take_snapshot
    from . import packing

    if not hasattr(bpy.types.Scene, "gi_baker"):
        properties.register()
    _loaded.clear()
    _loaded["folder"] = folder = tempfile.TemporaryDirectory(prefix="gi-farm-", ignore_cleanup_errors=True)
    archive, settings, layer, instances, allow_scripts = pickle.loads(scene)
    packing.unpack(archive, Path(folder.name), allow_scripts)
    level = bpy.context.scene
    bpy.context.window.view_layer = view_layer = level.view_layers[layer]
    # The backend and the GPUs that the settings name are those of another machine.
    device = prepare_scene(level, view_layer, replace(settings.bake, backend="auto", gpus=()))
    if not device.gpu:
        level.render.threads_mode, level.render.threads = "FIXED", threads
    snapshot = take_snapshot(level, view_layer, settings)
    if len(snapshot.level.instances) != instances:
        raise BakeError("it sees other objects than this machine does; apply what needs a simulation's cache")
    _loaded.update(job=job, device=device.name, rig=(Stage(level, snapshot, settings), Meter(level)))
