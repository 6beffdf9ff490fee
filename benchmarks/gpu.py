"""Sponza on the GPU: beside the CPU, and at final quality. `python -m benchmarks.gpu [preview] [final]`."""

import sys

from gi_addon.store.exr import read_exr

from .common import OUT, scene_path, stages, table, timed_bake


def preview() -> None:
    rows = []
    for device in ("cpu", "gpu"):
        name = f"sponza_{device}"
        manifest, seconds = timed_bake(scene_path("sponza"), name, {"bake.device": device})
        stats, tracing = manifest["stats"], manifest["stats"]["seconds"]["trace"]
        mean = read_exr(OUT / name / manifest["atlases"][0]["layers"]["irradiance"], ("R", "G", "B")).mean(dtype=float)
        rows.append(
            (
                stats["device"],
                f"{mean:.5f}",
                stats["paths"] / tracing / 1e6,
                seconds,
                f"{tracing / seconds:.0%}",
            )
        )
    table("Sponza at preview", ("Device", "Mean of atlas 0", "Million paths/s", "Whole, s", "Tracing"), rows)


def final() -> None:
    rows = []
    # Another seed leaves the UVs and the sample points in the cache, as a lamp's change does, and none of the light.
    for seed, label in enumerate(("Nothing", "UVs and sample points")):
        settings = {"bake": {"quality": "final", "device": "gpu", "seed": seed}}
        manifest, seconds = timed_bake(scene_path("sponza"), "sponza_final", settings, cached=bool(seed))
        rows.append((label, seconds, f"{manifest['stats']['seconds']['trace'] / seconds:.0%}", stages(manifest)))
    title = f"Sponza at final, {manifest['stats']['texels']:,} texels, on {manifest['stats']['device']}"
    table(title, ("Cached", "Whole, s", "Tracing", "Stages, s"), rows)


if __name__ == "__main__":
    # The first use of a GPU loads or compiles its kernels.
    timed_bake(scene_path("race_track"), "warm_up", {"bake": {"quality": "draft", "device": "gpu", "samples": 1}})
    for part in [part for part in (preview, final) if part.__name__ in sys.argv] or (preview, final):
        part()
