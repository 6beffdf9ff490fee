"""What the benchmarks share."""

import os
import platform
import resource
import shutil
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gi_addon

OUT = Path("out/benchmarks")
_SCENES = {
    "sponza": "sponza/sponza.blend",
    "race_track": "race_track/race_track.blend",
    "deathmatch": "deathmatch_map/zdm2.blend",
}


def scene_path(name: str) -> Path:
    if not os.environ.get("GI_SCENES"):
        sys.exit("Set GI_SCENES to the folder of real scenes; see docs/performance.md")
    return Path(os.environ["GI_SCENES"], _SCENES[name]).resolve()


def timed_bake(
    scene: Path, name: str, settings: dict[str, Any], cached: bool = False, progress: Any = None
) -> tuple[dict[str, Any], float]:
    """The manifest of a bake into OUT/name, and the seconds that the whole process took."""
    if not cached:
        shutil.rmtree(OUT / name, ignore_errors=True)
    began = time.perf_counter()
    manifest = gi_addon.bake(scene, OUT / name, settings, progress=progress)
    return manifest, time.perf_counter() - began


def stages(manifest: dict[str, Any]) -> str:
    seconds = manifest["stats"]["seconds"]
    shown = (name for name in seconds if name != "total" and seconds[name] > 0.01 * seconds["total"])
    return ", ".join(f"{name} {seconds[name]:.1f}" for name in sorted(shown, key=lambda name: -seconds[name]))


def peak_gib() -> float:
    """The system keeps the highest peak of any worker so far, so runs should go from small to large."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Print a Markdown table."""
    header = list(header)
    print(f"\n{title} ({os.cpu_count()} cores, {platform.system()})\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    sys.stdout.flush()
