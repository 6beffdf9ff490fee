"""Each target's export of a bake with every layer, against that bake's time."""

import argparse
import time

import gi_addon
from gi_addon.encodings.layers import LAYERS
from gi_addon.exporting.summary import facts
from gi_addon.settings.export import TARGETS

from .common import OUT, scene_path, table, timed_bake


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quality", default="draft")
    parser.add_argument("--density", type=float, default=13.5, help="texels per metre; about 18 fills the atlas")
    options = parser.parse_args()
    settings = {"bake.quality": options.quality, "lightmaps.layers": list(LAYERS), "lightmaps.atlas_size": 2048}
    settings |= {"lightmaps.texels_per_meter": options.density, "lamps": [{"match": "*", "mode": "shadowmask"}]}
    manifest, baking = timed_bake(scene_path("sponza"), "every_layer", settings)
    rows = []
    for target in TARGETS:
        began = time.perf_counter()
        report = gi_addon.export(OUT / "every_layer", OUT / "exports" / target, target)
        seconds = time.perf_counter() - began
        rows.append((target, seconds, seconds / baking, *facts(report).values()))
    title = f"Sponza in atlases of {[atlas['size'] for atlas in manifest['atlases']]}, baked in {baking:.0f} s"
    table(title, ("Target", "Seconds", "Share of the bake", "Size", "Error"), rows)


if __name__ == "__main__":
    main()
