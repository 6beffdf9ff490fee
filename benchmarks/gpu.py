"""Sponza on the GPU beside the CPU."""

from gi_addon.store.exr import read_exr

from .common import OUT, scene_path, table, timed_bake


def main() -> None:
    # The first use of a GPU loads or compiles its kernels.
    timed_bake(scene_path("race_track"), "warm_up", {"bake": {"quality": "draft", "device": "gpu", "samples": 1}})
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
        print(name, stats)
    table("Sponza at preview", ("Device", "Mean of atlas 0", "Million paths/s", "Whole, s", "Tracing"), rows)


if __name__ == "__main__":
    main()
