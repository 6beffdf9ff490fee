"""Bake the example level and draw it from its lightmaps: `python -m examples.courtyard [FOLDER]`."""

import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np

from gi_addon import cli
from gi_addon.decode.decoder import Bake

from . import level
from .picture import draw_light, halved, render_base_color, save_picture, tone_mapped

SIZE = (2400, 1350)


def save_level(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    level.build()
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "courtyard.blend"))
    return folder / "courtyard.blend"


def main(folder: Path, *flags: str) -> int:
    """`flags` go to `gi-bake bake`."""
    if status := cli.main(["bake", str(save_level(folder)), "--out", str(folder / "courtyard_gi"), *flags]):
        return status
    light, seen = draw_light(Bake(folder / "courtyard_gi"), bpy.context.scene, SIZE)
    with tempfile.TemporaryDirectory() as scratch:
        color, emission = render_base_color(bpy.context.scene, SIZE, Path(scratch))
    picture = np.where(seen[..., None], color * light + emission, level.SKY)
    save_picture(folder / "courtyard.png", halved(tone_mapped(picture, 1.1)))
    print(f"Look at {folder / 'courtyard.png'}")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else "out/example").resolve(), *sys.argv[2:]))
