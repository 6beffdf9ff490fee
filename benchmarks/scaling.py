"""Time and memory for ten times the objects, texels and probes."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from .common import OUT, peak_gib, table, timed_bake


def props(count: int) -> Path:
    from . import generated  # not in the parent: bpy changes the search path, and its children could not import it

    return generated.props(count, OUT / f"props_{count}.blend")


def measured(scene: Path, settings: dict[str, Any]) -> tuple[dict[str, Any], float, float]:
    manifest, seconds = timed_bake(scene, "scaling", settings | {"bake": {"samples": 4, "device": "cpu"}})
    return manifest["stats"] | {"objects": len(manifest["instances"])}, seconds, peak_gib()


def main() -> None:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        few, many = pool.map(props, (99, 999))
    alone = {"lightmaps.enabled": False}
    cases = {
        "objects": [(scene, {"lightmaps.texels_per_meter": 6}) for scene in (few, many)],
        "texels": [(few, {"lightmaps.texels_per_meter": density}) for density in (14, 49)],
        "probes": [(few, alone | {"volumes": [{"name": "v", "resolution": [n, 50, 10]}]}) for n in (20, 200)],
    }
    rows = []
    # A process for each, since the system remembers only the highest peak of memory.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for what, pair in cases.items():
            (small, *before), (large, *after) = (pool.submit(measured, *case).result() for case in pair)
            counts = f"{small[what]:,} to {large[what]:,}"
            rows.append(
                (
                    what.title(),
                    counts,
                    *(f"{a:.3g} to {b:.3g}: {b / a:.2g}×" for a, b in zip(before, after, strict=True)),
                )
            )
    table("Ten times as much, at 4 paths a texel", ("", "Count", "Seconds", "GiB"), rows)


if __name__ == "__main__":
    main()
