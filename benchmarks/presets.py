"""Sponza at the draft and preview presets, and its atlas coverage and peak memory at 16 texels a metre."""

import sys

from .common import peak_gib, scene_path, table, timed_bake

RUNS = {
    "draft": {"bake.quality": "draft"},
    "preview": {"bake.quality": "preview"},
    "dense": {"bake.quality": "draft", "lightmaps.texels_per_meter": 16, "lightmaps.padding": 1},
}


def main() -> None:
    rows = []
    for name in [name for name in RUNS if name in sys.argv[1:]] or RUNS:
        manifest, seconds = timed_bake(scene_path("sponza"), f"sponza_{name}", RUNS[name] | {"bake.device": "cpu"})
        stats, lightmaps = manifest["stats"], manifest["settings"]["lightmaps"]
        figures = lightmaps["texels_per_meter"], lightmaps["padding"], stats["texels"], f"{stats['coverage']:.1%}"
        rows.append((name, *figures, stats["seconds"]["trace"], seconds, peak_gib()))
        print(name, stats["seconds"], file=sys.stderr)
    table("Sponza", ("Run", "Texels/m", "Padding", "Texels", "Coverage", "Tracing, s", "Whole, s", "Peak, GiB"), rows)


if __name__ == "__main__":
    main()
