"""Two volumes in Sponza, each encoding's error, and how cost grows: `python -m benchmarks.volumes [PART…]`."""

import sys

import bpy
import numpy as np

from gi_addon.baking.plan import make_plan
from gi_addon.baking.tracing import Tracer
from gi_addon.cycles.stage import Stage
from gi_addon.encodings.probes import ENCODINGS
from gi_addon.encodings.probes.directions import spiral
from gi_addon.geometry.rays import RayScene
from gi_addon.probes.validity import survey
from gi_addon.progress import Progress
from gi_addon.scene import properties
from gi_addon.settings.loading import resolve

from .common import peak_gib, scene_path, table, timed_bake

ALONE = {"lightmaps.enabled": False, "bake.device": "cpu"}
ATRIUM = {"name": "atrium", "center": [-0.5, 0.3, 2], "size": [19, 4, 4], "resolution": [32, 8, 8]}
POINTS, NORMALS, SAMPLES = 200, 40, 256


def timings(runs: dict[str, dict]) -> None:
    rows = []
    for name, settings in runs.items():
        manifest, seconds = timed_bake(scene_path("sponza"), "sponza_volumes", ALONE | settings)
        stats = manifest["stats"]
        share = f"{stats['seconds']['trace'] / seconds:.0%}"
        rows.append((name, stats["probes"], stats["paths"] / 1e6, seconds, share, peak_gib()))
        print(name, stats["seconds"], file=sys.stderr)
    table("Sponza, probes alone", ("Run", "Probes", "Million paths", "Whole, s", "Tracing", "Peak, GiB"), rows)


def pair() -> None:
    volumes = [{"name": "level", "resolution": [64, 32, 17]}, ATRIUM]
    cubes = [volume | {"encoding": "luminance_cube"} for volume in volumes]
    timings({"SH L2": {"volumes": volumes}, "Luminance cubes": {"volumes": cubes}})


def growth() -> None:
    sides = ([50, 25, 16], [100, 50, 40])
    timings({f"draft, {s}": {"bake.quality": "draft", "volumes": [{"name": "all", "resolution": s}]} for s in sides})


def errors() -> None:
    """The summed absolute error over the summed truth, at normals that no encoding measured."""
    properties.register()
    bpy.ops.wm.open_mainfile(filepath=str(scene_path("sponza")))
    settings, progress = resolve([{"lightmaps.enabled": False, "volumes": [{"name": "all"}]}]), Progress(lambda _: None)
    plan = make_plan(bpy.context.scene, bpy.context.view_layer, settings, progress)
    tracer, grid = (
        Tracer(plan, Stage(bpy.context.scene, plan.snapshot, settings), progress),
        plan.sources.volumes[0].grid,
    )
    found = survey(RayScene(plan.level, opaque=True), grid.positions(), grid.axes, grid.cell, 0.02)
    points, normals = np.random.default_rng(0).choice(found.position[~found.inside], POINTS), spiral(NORMALS)
    truth, rows = tracer.probes(points, normals, SAMPLES, tracer.probe_passes(True)), []
    for name, encoding in ENCODINGS.items():
        values = encoding.encode(tracer.probes(points, encoding.NORMALS, SAMPLES, tracer.probe_passes(True)))
        light = encoding.decode(np.repeat(values, NORMALS, axis=0), np.tile(normals, (POINTS, 1)))
        error = np.abs(light.reshape(truth.shape) - truth).sum() / truth.sum()
        rows.append((name, len(encoding.NORMALS), 2 * encoding.CHANNELS, f"{error:.1%}"))
    table("Encodings in Sponza", ("Encoding", "Normals measured", "Bytes as half floats", "Mean error"), rows)


if __name__ == "__main__":
    for part in (pair, growth, errors):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
