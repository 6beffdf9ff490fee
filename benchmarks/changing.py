"""Radiance transfer and light propagation on Sponza: `python -m benchmarks.changing [transfer] [propagation]`."""

import sys
import time
from typing import Any

import bpy
import numpy as np

import gi_addon
from gi_addon.decode.decoder import Bake
from gi_addon.dynamic.propagation import propagated
from gi_addon.encodings.probes.directions import spiral
from gi_addon.exporting.engine_probes import readings
from gi_addon.probes.volume import State
from gi_addon.store.probes import blockers_of, read_volume
from gi_addon.store.scenery import read_albedo_scene
from gi_addon.util.arrays import Array

from .common import OUT, scene_path, table, timed_bake
from .generated import save

ALONE = {"lightmaps.enabled": False}


def light(name: str, rows: Array | None = None) -> tuple[Array, Array]:
    """(probes, 20, 3) B of a bake's volume, and which probes were measured where they belong."""
    volume = Bake(OUT / name).volumes["v"]
    rows = volume.state == State.VALID if rows is None else rows
    return readings("sh2", volume.values[rows], spiral(20)), rows


def error(found: Array, wanted: Array) -> str:
    return f"{np.abs(found - wanted).sum() / wanted.sum():.1%}"


def weather(name: str, sky: Any, sun: tuple[float, float] | None) -> Any:
    """Sponza under a colour or a physical sky, with a sun at an elevation and an azimuth in degrees."""
    bpy.ops.wm.open_mainfile(filepath=str(scene_path("sponza")))
    tree = bpy.context.scene.world.node_tree
    background = next(node for node in tree.nodes if node.type == "BACKGROUND")
    background.inputs[1].default_value = 1
    if sky:
        background.inputs[0].default_value = *sky, 1
    else:
        node = tree.nodes.new("ShaderNodeTexSky")
        node.sun_disc, node.sun_elevation = False, 0.15
        tree.links.new(node.outputs[0], background.inputs[0])
    lamp = next(obj for obj in bpy.data.objects if obj.type == "LIGHT")
    lamp.hide_render = not sun
    lamp.rotation_euler = np.radians([90 - sun[0], 0, sun[1]] if sun else [0, 0, 0])
    return save(OUT / f"{name}.blend")


def transfer() -> None:
    box = {"name": "v", "resolution": [50, 35, 20]}
    draft, shared = ALONE | {"bake.quality": "draft"}, np.arange(35_000).reshape(20, 35, 50)[2::5, 2::5, 2::5].ravel()
    _, baking = timed_bake(scene_path("sponza"), "transfer", draft | {"volumes": [box | {"kind": "transfer"}]})
    cases = {"White sky": ((1, 1, 1), None), "Dusk sky": (None, None), "Sun at 10°": ((0, 0, 0), (10, 70))}
    cases["Sun at 25° and sky"], rows = ((0.2, 0.3, 0.6), (25, 200)), []
    for label, case in cases.items():
        blend, began = weather("weather", *case), time.perf_counter()
        gi_addon.relight(OUT / "transfer", blend, OUT / "relit")
        seconds = time.perf_counter() - began
        own = Bake(OUT / "relit").manifest["stats"]["seconds"]["relight"]
        # Every fifth probe along each axis, which leaves time for paths enough.
        timed_bake(blend, "fresh", draft | {"volumes": [box | {"resolution": [10, 7, 4]}], "bake.samples": 1024})
        wanted, measured = light("fresh")
        shares = f"{own:.2f} ({own / baking:.2%})", f"{seconds:.2f} ({seconds / baking:.2%})"
        rows.append((label, error(light("relit", shared[measured])[0], wanted), *shares))
    title = f"35,000 transfer probes, baked at draft in {baking:.0f} s"
    table(title, ("Atmosphere", "Error", "Relighting, s", "Whole command, s"), rows)
    packed = gi_addon.export(OUT / "transfer", OUT / "transfer_export")["files"]["volumes/v_transfer.bin"]
    row = packed["master_bytes"] / 2**20, packed["bytes"] / 2**20, f"{packed['error']:.1%}"
    table("Its export", ("In the bake, MiB", "Exported, MiB", "Error"), [row])


def propagation() -> None:
    blend, box = weather("weather", (0, 0, 0), (65, 30)), {"name": "v", "resolution": [32, 32, 32], "direct": False}
    manifest, _ = timed_bake(blend, "propagation", ALONE | {"volumes": [box | {"kind": "propagation"}]})
    volume, rows = read_volume(manifest["volumes"][0], OUT / "propagation", whole=True), []
    scenery, times = read_albedo_scene(OUT / "propagation", manifest), []
    for _ in range(5):
        began = time.perf_counter()
        propagated(volume, blockers_of(volume)[0], scenery, manifest["lamps"])
        times.append(time.perf_counter() - began)
    for bounces in (1, 4):
        _, baking = timed_bake(blend, "fresh", ALONE | {"volumes": [box], "bake": {"bounces": bounces, "samples": 16}})
        wanted, measured = light("fresh")
        found = light("propagation", measured)[0]
        rows.append((bounces, baking, error(found, wanted), found.sum() / wanted.sum()))
    title = f"A 32³ propagation volume, updated in {np.median(times):.2f} s"
    table(title, ("Against a baked volume's bounces", "Its bake, s", "Error", "Share of its light"), rows)


if __name__ == "__main__":
    for part in [part for part in (transfer, propagation) if part.__name__ in sys.argv] or (transfer, propagation):
        part()
