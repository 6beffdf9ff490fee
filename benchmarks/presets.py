"""Sponza at the draft and preview presets, and its atlas coverage and peak memory at 16 texels a metre."""

import resource
import sys

from .common import scene_path, table, timed_bake

RUNS = {
    "draft": {"bake.quality": "draft"},
    "preview": {"bake.quality": "preview"},
    "dense": {"bake.quality": "draft", "lightmaps.texels_per_meter": 16, "lightmaps.padding": 1},
}


def main() -> None:
    rows = []
    # The system keeps the highest peak of any worker so far, so the runs go from small to large.
    for name in [name for name in RUNS if name in sys.argv[1:]] or RUNS:
        manifest, seconds = timed_bake(scene_path("sponza"), f"sponza_{name}", RUNS[name] | {"bake.device": "cpu"})
        stats, lightmaps = manifest["stats"], manifest["settings"]["lightmaps"]
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
        figures = lightmaps["texels_per_meter"], lightmaps["padding"], stats["texels"], f"{stats['coverage']:.1%}"
        rows.append((name, *figures, stats["seconds"]["trace"], seconds, peak))
        print(name, stats["seconds"], file=sys.stderr)
    table("Sponza", ("Run", "Texels/m", "Padding", "Texels", "Coverage", "Tracing, s", "Whole, s", "Peak, GiB"), rows)


if __name__ == "__main__":
    main()
