"""What the benchmarks share."""

import argparse
import os
import platform
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import gi_addon
from gi_addon.store.exr import read_exr
from gi_addon.util.arrays import Array

Json: TypeAlias = Any  # as the public API takes and returns it
Overrides = Mapping[str, Json]

OUT = Path("out/benchmarks")
_SCENES = {
    "sponza": "sponza/sponza.blend",
    "race_track": "race_track/race_track.blend",
    "deathmatch": "deathmatch_map/zdm2.blend",
}


def scene_path(name: str) -> Path:
    """A real scene by its name, or any .blend by its path."""
    if name.endswith(".blend"):
        return Path(name).resolve()
    if name not in _SCENES:
        sys.exit(f"{name!r} is no .blend, and none of {', '.join(_SCENES)}")
    if not os.environ.get("GI_SCENES"):
        sys.exit("Set GI_SCENES to the folder of real scenes; see docs/performance.md")
    return Path(os.environ["GI_SCENES"], _SCENES[name]).resolve()


def arguments(description: str | None, device: str = "auto") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default=device, choices=("auto", "cpu", "gpu"))
    return parser


def timed_bake(
    scene: Path,
    name: str,
    *settings: Overrides,
    cached: bool = False,
    progress: Callable[[gi_addon.Status], object] | None = None,
) -> tuple[Json, float]:
    """The manifest of a bake into OUT/name, and the seconds that the whole process took."""
    if not cached:
        shutil.rmtree(OUT / name, ignore_errors=True)
    began = time.perf_counter()
    manifest = gi_addon.bake(scene, OUT / name, settings, progress=progress)
    return manifest, time.perf_counter() - began


def lightmaps(name: str, manifest: Json) -> list[Array]:
    """The (height, width, 3) irradiance of each atlas in OUT/name."""
    return [read_exr(OUT / name / atlas["layers"]["irradiance"], ("R", "G", "B")) for atlas in manifest["atlases"]]


def stages(manifest: Json) -> str:
    seconds = manifest["stats"]["seconds"]
    shown = (name for name in seconds if name != "total" and seconds[name] > 0.01 * seconds["total"])
    return ", ".join(f"{name} {seconds[name]:.1f}" for name in sorted(shown, key=lambda name: -seconds[name]))


def peak_gib() -> float:
    """The system keeps the highest peak of any worker so far, so runs should go from small to large. Not on Windows."""
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    header = list(header)
    print(f"\n{title} ({os.cpu_count()} cores, {platform.system()})\n")
    for row in chain((header, ["---"] * len(header)), rows):
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
