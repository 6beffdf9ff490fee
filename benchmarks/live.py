"""How soon the live bake answers an edit, and how long Bake holds up the window.

python -m benchmarks.live [--device cpu|gpu] [--quality preview] [--scene FILE.blend] [--no-bake]
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from gi_addon.decode.decoder import Bake
from gi_addon.editing.link import Link
from gi_addon.geometry.rays import Rays
from gi_addon.geometry.triangles import interpolate
from gi_addon.jobs.process import Job
from gi_addon.jobs.request import Request
from gi_addon.lightmaps.pixels import bilinear_taps
from gi_addon.scene import loading, properties
from gi_addon.settings.schema import PRESETS
from gi_addon.store.exr import read_exr
from gi_addon.util.arrays import Array, unit

from .common import OUT, scene_path, table, timed_bake

_SIZE = 1600, 900
_TICK = 0.05  # as in the window


class Copier:
    """Saves the worker's copy, and times that."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings, self.seconds = settings, 0.0

    def __call__(self, folder: Path) -> Request:
        began = time.perf_counter()
        request = Request(str(loading.save_copy(folder)), [self._settings])
        self.seconds = time.perf_counter() - began
        return request


def timed(action: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return action(), time.perf_counter() - began


def camera_view() -> dict[str, Any]:
    camera, depsgraph = bpy.context.scene.camera, bpy.context.evaluated_depsgraph_get()
    projection = camera.calc_matrix_camera(depsgraph, x=_SIZE[0], y=_SIZE[1])
    matrices = {"view": np.array(camera.matrix_world.inverted()).tolist(), "projection": np.array(projection).tolist()}
    return matrices | {"size": list(_SIZE), "hidden": []}


def bake(settings: dict[str, Any]) -> tuple[dict[str, Any], list[tuple[str, float]]]:
    """Make the calls that the Bake button makes, and time each."""
    copier, polls = Copier(settings), []
    job, starting = timed(lambda: Job(copier, OUT / "live"))
    with job:
        while not (polls and polls[-1][0]):
            time.sleep(0.2)
            polls.append(timed(job.poll))
        manifest, finishing = timed(job.finish)
        closing = timed(job.close)[1]
    rows = [("Saving the copy", copier.seconds), ("Starting the worker", starting - copier.seconds)]
    rows += [("Longest look at its progress", max(seconds for _, seconds in polls))]
    return manifest, [*rows, ("Swapping the bake in, and clearing up", finishing + closing)]


def relight(settings: dict[str, Any], moves: int, manifest: dict[str, Any] | None) -> list[tuple[str, Any]]:
    """With the `manifest` of an ordinary bake, also wait for the light to converge, and compare."""
    sun = next(obj for obj in bpy.context.scene.objects if obj.type == "LIGHT")
    wishes, holds = {"views": [camera_view()]}, []
    link, starting = timed(lambda: Link(Copier(settings), bpy.context.evaluated_depsgraph_get()))
    bpy.app.handlers.depsgraph_update_post.append(lambda scene, depsgraph: link.notice(depsgraph))

    def until(condition: Callable[[], Any]) -> float:
        began = time.perf_counter()
        while True:
            time.sleep(_TICK)
            holds.append(timed(lambda: link.exchange(bpy.context.evaluated_depsgraph_get(), wishes))[1])
            if condition():
                return time.perf_counter() - began

    def pause(seconds: float) -> None:
        end = time.perf_counter() + seconds
        until(lambda: time.perf_counter() > end)

    def turn(angle: float) -> float:
        sun.rotation_euler.x += angle
        return until(lambda: link.session.answered == link.session.sent)

    try:
        rows: list[tuple[str, Any]] = [("Start to first light, s", starting + until(lambda: link.shown))]
        if manifest:
            rows += [("Then to convergence, s", until(lambda: link.session.converged))]
            rows += [("Mean difference from the bake, in view", difference(link.session.sheets, wishes["views"][0]))]
            rows += [("Sun moved after convergence: first update, s", turn(0.1))]
        seconds = []
        for number, wait in enumerate(np.random.default_rng(0).uniform(0, 10, moves)):
            pause(wait)
            seconds.append(turn(0.1 if number % 2 else -0.1))
        rows += [(f"Sun moved while refining: first update, median of {moves}, s", float(np.median(seconds)))]
        rows += [("The same, longest, s", max(seconds))]
        return [*rows, ("Longest exchange with the worker, s", max(holds))]
    finally:
        link.close()


def difference(sheets: list[Array], view: dict[str, Any]) -> str:
    """Over the picture: the mean absolute difference of lightmaps from the bake, as a share of the mean light."""
    baked = Bake(OUT / "live")
    to_world = np.linalg.inv(np.array(view["projection"]) @ view["view"])
    screen = np.random.default_rng(0).uniform(-1, 1, (100_000, 2)) @ to_world[:, :2].T + to_world[:, 3]
    near, beyond = (point[:, :3] / point[:, 3:] for point in (screen - to_world[:, 2], screen))
    hits = Rays(baked.surfaces.corners).cast(near, unit(beyond - near))
    met = (hits.triangle >= 0) & (baked.surfaces.atlas[hits.triangle] >= 0)
    triangle, weights = hits.triangle[met], np.c_[1 - hits.weights[met].sum(axis=1), hits.weights[met]]
    sizes, xy = (
        [atlas["size"] for atlas in baked.manifest["atlases"]],
        interpolate(baked.surfaces.lookup[triangle], weights),
    )
    taps, shares = bilinear_taps(sizes, baked.surfaces.atlas[triangle], xy)
    pixels = np.concatenate([sheet.reshape(-1, 3) for sheet in sheets])
    ours, theirs = np.einsum("nk,nkc->nc", shares, pixels[taps]), baked.read("irradiance", triangle, weights)
    return f"{np.abs(ours - theirs).mean() / theirs.mean():.2%} (of the means: {ours.mean() / theirs.mean() - 1:+.2%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu", choices=("cpu", "gpu"))
    parser.add_argument("--quality", default="preview", choices=list(PRESETS))
    parser.add_argument("--scene", type=Path, help="a .blend with a camera and a lamp; the default is Sponza")
    parser.add_argument("--moves", type=int, default=10, help="how often the sun is moved")
    parser.add_argument("--no-bake", action="store_true", help="skip the full bake, and the wait for convergence")
    options = parser.parse_args()
    path, settings = options.scene or scene_path("sponza"), {"bake.quality": options.quality}
    settings["bake.device"] = options.device
    title = f"{path.stem}, {options.quality}, {options.device}"
    properties.register()
    loading.load(path, allow_scripts=False)
    manifest = None
    if not options.no_bake:
        manifest, rows = bake(settings)
        table(f"The window's share of Bake: {title}", ("Call", "Seconds"), rows)
    results = relight(settings, options.moves, manifest)
    if manifest:
        atlases = timed_bake(path, "reseeded", settings | {"bake.seed": 1})[0]["atlases"]
        sheets = [read_exr(OUT / "reseeded" / atlas["layers"]["irradiance"], ("R", "G", "B")) for atlas in atlases]
        results.append(("Mean difference of a bake with another seed", difference(sheets, camera_view())))
    table(f"Live bake: {title}", ("Measure", "Result"), results)


if __name__ == "__main__":
    main()
