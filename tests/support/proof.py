"""The scenes on which every engine is proved, and what their pixels must show.

An engine's test exports `proof(name).folder`, looks at each `Spot` head-on from `GAP` away, and hands the linear
pixels, as {label: rgb}, to the checks below. Every surface that is looked at is white and has no specular
reflection, so its pixel is B itself. All coordinates are Blender's; `to_gltf` turns them.
"""

import atexit
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache

import bpy
import numpy as np

from . import build
from .baking import Result, bake_open_scene

GAP = 0.05  # nothing stands nearer than this in front of a spot
UP = (0, 0, 1)
# Each wall of the room, by the side on which it stands.
WALLS = {
    "+x": ((1, 0, 0), (1, 0, 0)),
    "-x": ((-1, 0, 0), (0, 1, 1)),
    "+y": ((0, 1, 0), (0, 1, 0)),
    "-y": ((0, -1, 0), (1, 0, 1)),
    "+z": ((0, 0, 1), (0, 0, 1)),
    "-z": ((0, 0, -1), (1, 1, 0)),
}
# The L covers these cells of a 4 × 4 floor. No turn or mirror maps it onto itself.
L_CELLS = {(0, 0), (1, 0), (0, 1), (0, 2)}
TILT = np.array([0.48, 0.36, 0.8])  # what the normal map of Bumpy holds, in world space


@dataclass(frozen=True)
class Spot:
    """A point on a baked object or, with no object, a place for a moving white surface that faces `normal`."""

    label: str
    object: str | None
    position: tuple
    normal: tuple = UP


@dataclass(frozen=True)
class Proof:
    bake: Result
    spots: list[Spot]
    moving: list[Spot]

    @property
    def folder(self):
        return self.bake.folder

    def sampled(self, source="irradiance", spots=None):
        """What `gi-bake sample` gives, by label. Normal maps count for all layers but the plain ones."""
        return {
            spot.label: self.bake.rgb(
                spot.position, spot.object, source, normal=TILT if spot.object == "Bumpy" else spot.normal
            )
            for spot in spots or (self.moving if source.startswith(("volume", "probes")) else self.spots)
        }


def to_gltf(vector):
    x, y, z = map(float, vector)
    return [x, z, -y]


@cache
def proof(name):
    """The "sky", "yard" or "room", baked once per process. Needs the `registered` fixture, and resets the open file."""
    spots, moving, settings = open_scene(name)
    parent = tempfile.mkdtemp(prefix="gi-proof-")
    atexit.register(shutil.rmtree, parent, ignore_errors=True)
    return Proof(bake_open_scene(parent, settings), spots, moving)


def open_scene(name):
    """As it was before its bake."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    return {"sky": _sky, "yard": _yard, "room": _room}[name]()


def white():
    return build.material("BsdfPrincipled", "White", Base_Color=1, Specular_IOR_Level=0, Roughness=1)


def bumpy(name, location):
    """A white square whose normal map holds `TILT` all over."""
    bumps = white()
    decode = build.feed(bumps, "Normal", "NormalMap")
    picture = build.image(np.full((4, 4, 4), [*(TILT + 1) / 2, 1]), "Tilt", is_data=True)
    build.feed(bumps, decode.inputs["Color"], "TexImage", image=picture)
    square = build.plane(name, 1, location, material=bumps)
    build.set_uvs(square, "UVMap", lambda p: p[:, :2] + 0.5)
    return square


def _sky():
    build.sky(1)
    build.plane("Floor", 2, material=white())
    spots = [Spot("middle", "Floor", (0, 0, 0)), Spot("corner", "Floor", (0.9, -0.9, 0))]
    return spots, [], {"layers": ["irradiance", "sh", "dominant"]}


def _yard():
    """A slanting orange sun and a blue sky over an L, two instances, a vertex bake and a normal map."""
    towards = np.array([0.3, 0.2, 1])
    build.sky((0.1, 0.15, 0.25))
    build.sun(towards, 2.4, color=(1, 0.8, 0.6))
    paint, dark = white(), build.matte(0.05)
    build.plane("Floor", 4, material=paint)

    def shade(name, x, y, z=0):
        build.plane(name, 1, np.array([x, y, z]) + towards, material=dark)

    spots = []
    for x, y in np.ndindex(4, 4):
        spots.append(Spot(f"floor {x} {y}", "Floor", (x - 1.5, y - 1.5, 0)))
        if (x, y) in L_CELLS:
            shade(f"L {x} {y}", x - 1.5, y - 1.5)

    crate = build.box("Crate lit", 0.5, (4, -1, 0.25), material=paint)
    build.link("Crate shaded", crate.data, (4, 1, 0.25))
    shade("Crate roof", 4, 1, 0.5)
    spots += [Spot("crate lit", "Crate lit", (4, -1, 0.5)), Spot("crate shaded", "Crate shaded", (4, 1, 0.5))]

    build.grid("Vertices", 2, 12, (-4, 0, 0), material=paint)
    shade("Vertices roof", -4.5, 0.5)
    spots += [Spot("vertex lit", "Vertices", (-3.4, -0.6, 0)), Spot("vertex shaded", "Vertices", (-4.5, 0.5, 0))]

    bumpy("Bumpy", (0, -4, 0))
    spots.append(Spot("bumpy", "Bumpy", (0, -4, 0)))

    layers = ["irradiance", "ao", "ao_directional", "dominant", "rnm", "sh"]
    return spots, [], {"layers": layers, "objects": [{"match": "Vertices", "mode": "vertex"}]}


def _room():
    """Six black walls that glow in six colours, around a white block, with a volume and a point cloud."""
    for side, (axis, color) in WALLS.items():
        glow = build.material(
            "BsdfPrincipled", side, Base_Color=0, Specular_IOR_Level=0, Emission_Color=color, Emission_Strength=1
        )
        wall = build.plane(f"Wall {side}", 4, 2 * np.array(axis), material=glow)
        wall.rotation_euler = build.Vector(axis).to_track_quat("-Z", "Y").to_euler()
    build.box("Block", 0.5, material=white())
    spots = [Spot(side, "Block", tuple(0.25 * np.array(axis)), axis) for side, (axis, _) in WALLS.items()]
    aside = np.array([0.2, -0.1, 0.15])
    moving = [Spot(side, None, tuple(1.2 * np.array(axis) + aside), axis) for side, (axis, _) in WALLS.items()]
    volume = {"name": "room", "center": [0, 0, 0], "size": [4, 4, 4], "resolution": [4, 4, 4], "encoding": "sh2"}
    cloud = {"name": "cloud", "positions": (1.5 * (np.indices((3, 3, 3)).reshape(3, -1).T - 1)).tolist()}
    cloud["positions"].remove([0, 0, 0])  # in the block
    settings = {"samples": 64, "texels_per_meter": 4, "layers": ["irradiance", "sh", "dominant"]}
    return spots, moving, settings | {"volumes": [volume], "probes": [cloud]}


def errors(pixels, reference):
    """Per label, the largest channel's difference as a share of the reference's largest channel."""
    return {label: np.abs(np.subtract(pixels[label], rgb)).max() / np.max(rgb) for label, rgb in reference.items()}


def check_close(pixels, reference, compressed=False):
    """Within 3 % everywhere or, compressed, 5 % on average."""
    found = errors(pixels, reference)
    assert np.mean(list(found.values())) < 0.05 if compressed else max(found.values()) < 0.03, found


def check_white(pixels):
    np.testing.assert_allclose([pixels["middle"], pixels["corner"]], 1, atol=0.03)


def check_l_shadow(pixels):
    assert {cell for cell in np.ndindex(4, 4) if pixels["floor {} {}".format(*cell)][0] < 0.4} == L_CELLS


def check_instances_differ(pixels):
    assert pixels["crate lit"][0] > 4 * pixels["crate shaded"][0] > 0


def check_walls(pixels):
    """For the block's faces and for the moving spots alike: each is nearest in colour to the wall that it faces."""
    for side in WALLS:
        seen = np.array(pixels[side]) / np.max(pixels[side])
        assert min(WALLS, key=lambda other: np.linalg.norm(seen - WALLS[other][1])) == side, (side, pixels[side])
