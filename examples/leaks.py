"""Draw a level cut through a light volume, with and without its defences: `python -m examples.leaks [FOLDER]`."""

import sys
from pathlib import Path

import bpy
import numpy as np

import gi_addon
from gi_addon.decode.decoder import Bake
from gi_addon.decode.sources import LightSource, SourceKind
from gi_addon.probes.volume import State
from gi_addon.util.arrays import Array

from .picture import save_picture, tone_mapped

WIDTH, DEPTH, EYE, PIXELS = 12, 8, 1.5, 44  # metres, and pixels to the metre
# Centre and size: a sealed room, a shelter with one side open, a pillar and the ground.
BOXES = [((-2.8 + x, 0.2, 1.3), (0.1, 4.6, 2.6)) for x in (-2, 2)]
BOXES += [((-2.8, 0.2 + y, 1.3), (4.1, 0.1, 2.6)) for y in (-2.25, 2.25)] + [((-2.8, 0.2, 2.65), (4.1, 4.6, 0.1))]
BOXES += [((3, 3.1, 1.3), (4, 0.1, 2.6)), ((1.05, 2.1, 1.3), (0.1, 2, 2.6)), ((3, 2.1, 2.65), (4, 2.1, 0.1))]
BOXES += [((2.8, -1.8, 2), (1.9, 1.9, 4)), ((0, 0, -0.5), (30, 30, 1))]
COLORS = {State.VALID: (0.2, 0.8, 0.3), State.MOVED: (1, 0.6, 0.1), State.CULLED: (0.5, 0.5, 0.5)}
IN_GEOMETRY, GUARDED = (0.9, 0.15, 0.15), (0.2, 0.5, 1)


def save_level(path: Path) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    for centre, size in BOXES:
        bpy.ops.mesh.primitive_cube_add(size=1, location=centre, scale=size)
    bpy.ops.mesh.primitive_grid_add(size=1, location=(0, -3, 0.05))
    bpy.context.object.name, bpy.context.object.scale, bpy.context.object.hide_render = "Path", (12, 1, 1), True
    bpy.context.scene.world = bpy.data.worlds.new("Sky")
    bpy.context.scene.world.use_nodes = True
    bpy.context.scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.9, 0.95, 1, 1)
    bpy.ops.wm.save_as_mainfile(filepath=str(path))


def draw(bake: Bake, name: str) -> Array:
    y, x = (np.indices((DEPTH * PIXELS, WIDTH * PIXELS)).reshape(2, -1) + 0.5) / PIXELS
    points = np.column_stack([x - WIDTH / 2, DEPTH / 2 - y, np.full(len(x), EYE)])
    source = LightSource(SourceKind.VOLUME, name)
    picture = tone_mapped(bake.probe_light(source, points, np.tile((0.0, 0, 1), (len(x), 1))), 1.5)
    for centre, size in BOXES:
        picture[(np.abs(points - centre) <= np.divide(size, 2)).all(axis=1)] = (0.45, 0.3, 0.2)
    volume = bake.volumes[name]
    probe = volume.grid.number(((points + np.array([WIDTH / 2, DEPTH / 2, 0])) // 1).astype(int))
    distance = np.linalg.norm((points - volume.grid.positions()[probe])[:, :2], axis=1)
    colors = np.array([COLORS.get(state, IN_GEOMETRY) for state in State])
    picture[(distance < 0.15) & (volume.visibility[probe] >= 0)] = GUARDED
    picture[distance < 0.09] = colors[volume.state[probe[distance < 0.09]]]
    return picture.reshape(DEPTH * PIXELS, WIDTH * PIXELS, 3)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_level(folder / "leaks.blend")
    box = {"center": [0, 0, 2], "size": [WIDTH, DEPTH, 4], "encoding": "ambient_cube"}
    settings = {
        "lightmaps.enabled": False,
        "volumes": [box | {"name": "all"}, box | {"name": "path", "walkable": "Path"}],
    }
    for name, budget in (("leaky", 0), ("tight", 2048)):
        gi_addon.bake(folder / "leaks.blend", folder / f"{name}_gi", settings | {"placement.visibility_budget": budget})
    leaky, tight = Bake(folder / "leaky_gi"), Bake(folder / "tight_gi")
    gap = np.ones((DEPTH * PIXELS, 8, 3))
    save_picture(folder / "leaks.jpg", np.hstack([draw(leaky, "all"), gap, draw(tight, "all")]))
    save_picture(folder / "walkable.jpg", draw(tight, "path"))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "out/example").resolve())
