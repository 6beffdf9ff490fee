"""How long Bake blocks a real window on Sponza, and what 200,000 probes cost it. Needs Blender and Xvfb."""

import tempfile
from pathlib import Path

from tests.support.real_blender import blenders_archive, drive, install

from .common import scene_path, table


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        install(blenders_archive(folder), folder / "profile")
        level = scene_path("sponza")
        seen = drive(folder / "profile", level, "bake", "probes", script="timing_window", out=folder / "bake")
    table("Bake on Sponza", ("The window is blocked by", "Seconds"), seen["bake"].items())
    table("Probe tools", seen["probes"][0], (row.values() for row in seen["probes"]))


if __name__ == "__main__":
    main()
