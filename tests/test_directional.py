"""AO, the directional layers and the shadowmask."""

import bpy
import numpy as np
import pytest
from pytest import approx
from support import build
from support.baking import line, plan_open_scene

from gi_addon.encodings.layers import rnm
from gi_addon.geometry.level import Surface
from gi_addon.geometry.tangents import corner_tangents
from gi_addon.scene.meshes import read, read_mesh, read_triangles
from gi_addon.util.arrays import unit

DIRECTIONAL = ["dominant", "rnm", "sh"]


def floor_with_uvs(convert=lambda p: p[:, :2], **more):
    floor = build.plane(**more)
    build.set_uvs(floor, "UVMap", convert)
    return floor


@pytest.mark.parametrize("light", ["sun", "sky"])
@pytest.mark.parametrize("seed", range(3))
def test_planes_in_random_orientations(bake, light, seed):
    (rotation,) = build.random_rotations(1, seed)
    towards = rotation @ unit(np.array([*np.random.default_rng(seed).uniform(-1, 1, 2), 1]))
    build.sun(towards) if light == "sun" else build.sky()
    build.place(floor_with_uvs(size=2), rotation)
    result = bake(layers=DIRECTIONAL, samples=64, denoise="auto")
    points = line((-0.99, -0.9, 0), (0.99, 0.9, 0)) @ rotation.T
    for source in DIRECTIONAL:
        assert result.rgb(points, source=source) == approx(result.rgb(points), rel=0.002)
    tilted = rotation @ (0.4, -0.3, 0.75**0.5)
    expected = tilted @ towards if light == "sun" else (1 + 0.75**0.5) / 2
    for source in ("dominant", "sh"):
        assert result.at(points, source=source, normal=tilted) == approx(expected, abs=0.02)


def test_flat_normals_read_the_plain_lightmap_in_a_cluttered_room(bake):
    build.box("Room", 4, inward=True, material=build.matte((0.8, 0.4, 0.2)))
    build.sphere(radius=0.7, location=(0.5, 0, -1.4))
    build.lamp("POINT", "Lamp", 100, (-1, 1, 1))
    result = bake(layers=DIRECTIONAL, denoise="auto")
    points = np.random.default_rng(0).uniform(-2, 2, (1500, 3))
    for source in DIRECTIONAL:
        assert result.rgb(points, source=source) == approx(result.rgb(points), rel=0.02)


@pytest.mark.parametrize(
    ("convert", "scale", "tangent", "bitangent"),
    [
        (lambda p: p[:, :2], 1, (1, 0, 0), (0, 1, 0)),
        (lambda p: p[:, [1, 0]], 1, (0, 1, 0), (1, 0, 0)),
        (lambda p: p[:, :2], -1, (-1, 0, 0), (0, 1, 0)),
    ],
)
def test_rnm_lies_in_the_normal_maps_frame(bake, convert, scale, tangent, bitangent):
    towards = np.array([2, 3, 6]) / 7
    build.sun(towards)
    floor_with_uvs(convert, scale=(scale, 1, 1))
    result = bake(layers=DIRECTIONAL)
    directions = rnm.BASIS @ np.array([tangent, bitangent, (0, 0, 1)])
    lobes = np.maximum(directions @ towards, 0)
    stored = result.decoder.read("rnm", np.array([0]), np.full((1, 3), 1 / 3)).reshape(3, 3)[:, 0]
    assert stored == approx(lobes / lobes.mean() * towards[2], abs=0.01)
    assert result.at(np.zeros((3, 3)), source="rnm", normal=directions) == approx(stored, abs=0.002)
    assert result.decoder.read("dominant", np.array([0]), np.full((1, 3), 1 / 3))[0] == approx(
        [1, 1, 1, *towards, 1], abs=0.01
    )
    assert "TANGENT" in result.gltf["meshes"][0]["primitives"][0]["attributes"]


def test_tangents_match_blenders(scene):
    bpy.ops.mesh.primitive_monkey_add()
    data = bpy.context.object.data
    data.shade_smooth()
    bpy.ops.object.modifier_add(type="TRIANGULATE")
    bpy.ops.object.modifier_apply(modifier="Triangulate")
    ours = corner_tangents(read_mesh(data, ("",), ()), {"": Surface()})
    data.calc_tangents()
    loops = read_triangles(data)[0]
    agreement = (ours[..., :3] * read(data.loops, "tangent", np.float32, 3)[loops]).sum(axis=-1)
    assert np.mean(agreement > 0.999) > 0.98
    assert np.mean(ours[..., 3] == read(data.loops, "bitangent_sign", np.float32)[loops]) > 0.99


def test_the_dominant_light_gives_a_highlight_and_an_even_sky_none(bake):
    build.sun((3, 0, 4))
    build.plane()
    highlight = {"source": "dominant", "term": "specular", "roughness": 0.3, "f0": 1}
    result = bake(layers=["dominant"])
    alpha = 0.3**2
    assert result.at((0, 0, 0), view=(-3, 0, 4), **highlight) == approx(1 / (4 * alpha**2 * 0.8), rel=0.02)
    assert result.at((0, 0, 0), view=(3, 0, 4), **highlight) < 0.05

    bpy.ops.wm.read_homefile(use_empty=True)
    build.sky()
    build.plane()
    assert bake(layers=["dominant"], samples=64).at((0, 0, 0), view=(0, 0, 1), **highlight) < 0.01


@pytest.mark.parametrize("distance", [0.4, 1, 2])
def test_ao_under_a_ceiling(scene, bake, distance):
    scene.unit_settings.scale_length = 0.5
    build.plane(size=4)
    build.plane("Ceiling", 100, (0, 0, 1)).gi_baker.mode = "probe"
    result = bake(layers=["ao"], ao_distance=distance, samples=32, auto_volume=False)
    assert result.rgb(line((-2, -2, 0), (2, 2, 0)), source="ao") == approx(min(0.5 / distance, 1) ** 2, abs=0.02)


def test_ao_respects_alpha(bake):
    build.plane()
    build.leaves(size=4, location=(0, 0, 0.05))
    assert bake(layers=["ao"]).at([(-1.5, 0, 0), (1, 0, 0)], "Floor", "ao") == approx([1, 0], abs=0.02)


def test_directional_ao_beside_a_wall(bake):
    build.plane(size=2)
    build.box("Wall", (1, 2000, 2000), (1.5, 0, 0)).gi_baker.mode = "probe"
    result = bake(layers=["ao", "ao_directional"], ao_distance=1000, samples=64, auto_volume=False)
    points = line((-0.8, -0.8, 0), (0.8, 0.8, 0))
    assert result.at(points, source="ao_directional") == approx(result.at(points, source="ao"), rel=0.002)
    for angle in (-0.4, 0, 0.4):
        # The open wedge runs from the zenith to the far horizon.
        expected = (np.cos(angle) - np.sin(angle)) / 2
        tilted = result.at(points, source="ao_directional", normal=(np.sin(angle), 0, np.cos(angle)))
        assert tilted.mean() == approx(expected, abs=0.025)
        assert tilted == approx(expected, abs=0.06)


def test_shadowmask_holds_each_lamps_shadow_and_no_direct_light(bake):
    build.sky(0.25)
    build.plane(size=8, material=build.matte(0))
    build.plane("Roof", 1, (0, 0, 1), material=build.glowing(0, 1e-4))
    directions = np.array([(2, 0, 1), (0, 2, 1), (-2, 0, 1), (0, -2, 1)])
    for number, towards in enumerate(directions):
        build.sun(towards, name=f"Sun {number}").gi_baker.lamp.mode = "shadowmask"
    result = bake(layers=["shadowmask"])
    channels = [lamp["channel"] for lamp in result.manifest["lamps"]]
    masks = result.rgb(-directions * (1, 1, 0), "Floor", "shadowmask")
    assert masks[:, channels] == approx(1 - np.eye(4), abs=0.005)
    assert result.at((3.5, 3.5, 0), "Floor") == approx(0.25, rel=0.02)


def test_a_fifth_overlapping_lamp_is_baked_and_named(bake):
    build.plane()
    for number in range(5):
        build.sun(strength=np.pi * (5 - number), name=f"Sun {number}").gi_baker.lamp.mode = "shadowmask"
    result = bake()
    (warning,) = result.warnings("shadowmask-overflow")
    assert all(f"Sun {number}" in warning["message"] for number in range(5))
    assert [lamp["mode"] for lamp in result.manifest["lamps"]] == ["shadowmask"] * 4 + ["baked"]
    assert result.at((0, 0, 0)) == approx(1, rel=0.01)


def test_distant_lamps_share_channels(scene):
    build.plane(size=(60, 4))
    for number in range(12):
        build.lamp("POINT", f"Lamp {number:02}", 10, (5 * (number // 2) * 2 - 25, number % 2, 1))
    plan = plan_open_scene({"lamps": [{"match": "*", "mode": "shadowmask"}]})
    channels = np.array([plan.channels[f"Lamp {number:02}"] for number in range(12)])
    assert not plan.notices
    assert (channels[::2] != channels[1::2]).all()
