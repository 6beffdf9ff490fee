"""A generated level of 15 million triangles, with lightmaps, vertex light and 200,000 probes.

That is the "typical level" in Kozlov and Gridnev, "Enabling Real-Time Light Baking Workflows in Saber Engine with AMD
Radeon Rays Library", a talk by AMD and the game studio Saber Interactive.
"""

from gi_addon.cli import progress_bar

from . import generated
from .common import OUT, arguments, peak_gib, stages, table, timed_bake


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the level's area")
    parser.add_argument("--samples", type=int, default=64, help="paths a point")
    options = parser.parse_args()
    side = generated.large_level_side(options.share)
    box = {"center": [side / 2, side / 2, 8], "size": [side, side, 16], "cell_width": 2.53, "cell_height": 2}
    settings = {
        "bake": {"quality": "preview", "samples": options.samples, "device": options.device},
        "lightmaps": {"texels_per_meter": 4.6, "atlas_size": 2048},
        "objects": [{"match": "Plant*", "mode": "vertex"}],
        "volumes": [{"name": "air", **box}],
    }
    scene = generated.large_level(OUT / "large_level.blend", options.share)
    with progress_bar(scene.name) as show:
        manifest, seconds = timed_bake(scene, "large_level", settings, progress=show)
    stats, pixels = manifest["stats"], sum(width * height for width, height in (a["size"] for a in manifest["atlases"]))
    row = f"{pixels:,}", f"{stats['vertices']:,}", f"{stats['probes']:,}", seconds, peak_gib(), stages(manifest)
    header = "Atlas pixels", "Vertices", "Probes", "Whole, s", "Peak, GiB", "Stages, s"
    title = f"{15 * options.share:.3g} million triangles, {stats['paths']:,} paths, on {stats['device']}"
    table(title, header, [row])


if __name__ == "__main__":
    main()
