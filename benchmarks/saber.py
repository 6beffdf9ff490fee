"""A level of the size that Saber's talk gives, on a GPU: `python -m benchmarks.saber [SHARE [PATHS]]`."""

import sys

from gi_addon.cli import progress_bar

from . import generated
from .common import OUT, peak_gib, stages, table, timed_bake


def main() -> None:
    share = float(sys.argv[1]) if sys.argv[1:] else 1.0
    side = 25 * max(round(16 * share**0.5), 1)
    volume = {
        "name": "air",
        "center": [side / 2, side / 2, 8],
        "size": [side, side, 16],
        "cell_width": 2.53,
        "cell_height": 2,
    }
    settings = {
        "bake.quality": "preview",
        "lightmaps": {"texels_per_meter": 4.6, "atlas_size": 2048},
        "objects": [{"match": "Plant*", "mode": "vertex"}],
        "volumes": [volume],
    }
    if sys.argv[2:]:
        settings["bake.samples"] = int(sys.argv[2])
    scene = generated.saber_level(OUT / "saber.blend", share)
    with progress_bar(scene.name) as show:
        manifest, seconds = timed_bake(scene, "saber", settings, progress=show)
    stats, pixels = manifest["stats"], sum(width * height for width, height in (a["size"] for a in manifest["atlases"]))
    row = f"{pixels:,}", f"{stats['vertices']:,}", f"{stats['probes']:,}", seconds, peak_gib(), stages(manifest)
    header = "Atlas pixels", "Vertices", "Probes", "Seconds", "GiB", "Stages, s"
    table(f"{15 * share:.3g} million triangles, {stats['paths']:,} paths, on {stats['device']}", header, [row])


if __name__ == "__main__":
    main()
