"""Per-object, per-lamp and per-material settings, and the checks."""

import bpy
import numpy as np
import pytest
from pytest import approx
from support import build
from support.baking import plan_open_scene

from gi_addon import InputError


def warnings(**overrides):
    return [(notice.code, notice.object) for notice in plan_open_scene(overrides).notices]


def test_collections_then_objects_then_rules(bake):
    build.sun()
    build.plane(size=(20, 4))
    outer = build.collection("Outer")
    inner = build.collection("Inner", linked=False)
    outer.children.link(inner)
    outer.gi_baker.mode, outer.gi_baker.density, inner.gi_baker.density = "probe", 2, 1.5
    build.plane("Inherits", 2, (-6, 0, 1), collection=inner)
    build.plane("Own", 2, (-2, 0, 1), collection=inner).gi_baker.mode = "lightmap"
    build.plane("Ignored", 2, (2, 0, 1), collection=inner).gi_baker.mode = "ignore"
    build.plane("Ruled", 2, (6, 0, 1), collection=inner).gi_baker.mode = "ignore"
    rules = [{"match": "Rul*", "mode": "probe", "density": 0.5}, {"match": "Ruled", "mode": "lightmap"}]
    result = bake(bounces=0, objects=rules, auto_volume=False)
    assert result.names == {"Floor", "Own", "Ruled"}
    assert [entry["name"] for entry in result.manifest["probe_instances"]] == ["Inherits"]
    assert {node["name"] for node in result.gltf["nodes"]} == {"Floor", "Own", "Ruled", "Inherits"}
    assert [result.density("Own"), result.density("Ruled")] == approx([24, 4], rel=0.01)
    assert result.at([(x, 0, 0) for x in (-6, -2, 2, 6)], "Floor") == approx([0, 0, 1, 0], abs=0.01)


def test_an_animated_door_and_its_handle_leave_no_shadow(bake):
    build.sun()
    build.plane(size=(12, 4))
    door = build.plane("Door", 2, (0, 0, 1))
    build.plane("Handle", 2, (4, 0, 0), parent=door)
    still = build.plane("Keyed but still", 2, (-4, 0, 1))
    for frame in (1, 20):
        door.rotation_euler.z = frame - 1
        door.keyframe_insert("rotation_euler", frame=frame)
        still.keyframe_insert("location", frame=frame)
    result = bake(bounces=0, auto_volume=False)
    assert result.at([(0, 0, 0), (4, 0, 0), (-4, 0, 0)], "Floor") == approx([1, 1, 0], abs=0.01)
    assert [entry["name"] for entry in result.manifest["probe_instances"]] == ["Door", "Handle"]


def lit_room(albedo=0.5):
    """A sphere of radius 1 around a lamp: direct light is 1, and each bounce adds the albedo's next power."""
    build.sphere("Room", subdivisions=4, material=build.material(name="Walls", Color=albedo)).data.flip_normals()
    return build.lamp("POINT", "Lamp", 4 * np.pi**2)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, 1.75),
        ({"lamps": [{"match": "Lamp", "mode": "indirect"}]}, 0.75),
        ({"lamps": [{"match": "Lamp", "mode": "shadowmask"}]}, 0.75),
        ({"lamps": [{"match": "Lamp", "mode": "ignore"}]}, 0),
        ({"lamps": [{"match": "L*", "bounce_multiplier": 3}]}, 1 + 3 * 0.75),
        ({"bounce_multiplier": 2}, 1 + 2 * 0.75),
        ({"materials": [{"match": "Walls", "bounce_multiplier": 0.5}]}, 1 + 0.25 + 0.25**2),
        ({"materials": [{"match": "Walls", "bounce_multiplier": 1.6}]}, 1 + 0.8 + 0.8**2),
    ],
)
def test_lamp_modes_and_bounce_multipliers(bake, overrides, expected):
    lit_room()
    result = bake(bounces=2, samples=64, texels_per_meter=4, **overrides)
    assert result.at(np.vstack([np.eye(3), -np.eye(3)])).mean() == approx(expected, rel=0.015)
    assert result.manifest["lamps"][0]["mode"] == overrides.get("lamps", [{}])[0].get("mode", "baked")


def test_saved_lamp_modes_differ_between_lamps_that_share_data(bake):
    build.plane()
    build.link("Twin", build.sun().data).gi_baker.lamp.mode = "ignore"
    result = bake()
    assert result.at((0, 0, 0)) == approx(1, rel=0.01)
    assert {lamp["name"]: lamp["mode"] for lamp in result.manifest["lamps"]} == {"Sun": "baked", "Twin": "ignore"}


def test_emission_multiplier_changes_the_bake_but_not_the_material(bake):
    surface = build.glowing(0.5, 2)
    surface.gi_baker.emission_multiplier, surface.gi_baker.bounce_multiplier = 3, 0
    build.box(size=2, inward=True, material=surface)
    result = bake(samples=256, texels_per_meter=4)
    assert result.at((0, 0, -1)) == approx(6, rel=0.01)
    assert result.gltf["materials"][0]["extensions"]["KHR_materials_emissive_strength"]["emissiveStrength"] == 2


def test_a_scene_with_no_light_says_why_it_is_black(bake):
    build.plane()
    build.sky(0)
    result = bake(denoise="auto")
    assert result.at((0, 0, 0)) == 0
    assert "no light" in result.warnings("no-light")[0]["message"]


def test_a_missing_texture_is_named(bake, tmp_path):
    build.sky()
    picture = bpy.data.images.new("bricks", 1, 1)
    picture.source, picture.filepath = "FILE", str(tmp_path / "bricks.png")
    surface = build.material("BsdfPrincipled")
    build.feed(surface, "Base Color", "TexImage", image=picture)
    build.plane(material=surface)
    (warning,) = bake().warnings("missing-texture")
    assert warning["object"] == "Floor"
    assert str(tmp_path / "bricks.png") in warning["message"]


def test_an_inside_out_cube_is_named_but_a_room_is_not(scene):
    build.sky()
    build.plane(size=30)
    build.box("Table", location=(0, 0, 0.5), inward=True)
    build.box("Room", 4, (10, 0, 2), inward=True)
    build.lamp("POINT", "Lamp", 10, (10, 0, 2))
    build.box("Hollow", 2, (-10, 0, 1)).modifiers.new("Solidify", "SOLIDIFY")
    build.box("Partly", 1.5, (0, 5, 1)).data.polygons[0].flip()
    assert warnings() == [("inverted-normals", "Partly"), ("inverted-normals", "Table")]


def test_a_wire_helper_is_named_only_if_it_blocks_light(scene):
    build.sky()
    build.plane()
    build.box("Trigger", display_type="WIRE")
    build.box("Cutter", display_type="WIRE", hide_render=True)
    build.box("Ghost", display_type="WIRE").gi_baker.cast = "no"
    build.box("Fog", display_type="WIRE", material=build.material("BsdfTransparent"))
    assert warnings() == [("wire-object", "Trigger")]


def test_a_rule_that_matches_nothing_is_reported(scene):
    build.sky()
    build.plane()
    assert warnings(objects=[{"match": "floor", "density": 2}]) == [("unmatched-rule", "")]


def hand_unwrapped(convert):
    build.sky()
    floor = build.grid("Floor", 4, 4)
    build.set_uvs(floor, "UVMap", lambda p: p[:, :2])
    build.set_uvs(floor, "Mine", convert)
    return floor


def test_hand_made_uvs_are_kept_and_packed_whole(bake):
    hand_unwrapped(lambda p: p[:, [1, 0]] / 5 + 0.5).gi_baker.keep_uvs = "yes"
    build.box(location=(9, 0, 0))
    build.sun()
    build.plane("Roof", 1.5, (1, 1, 0.1), material=build.matte(0))
    result = bake(bounces=0)
    corners, texels = result.triangles("Floor")
    entry = result.entry("Floor")
    scale, offset = np.reshape(entry["scale_offset"], (2, 2))
    uv = (texels / result.manifest["atlases"][entry["atlas"]]["size"] - offset) / scale
    assert uv == approx(corners[..., [1, 0]] / [5, -5] + 0.5, abs=1e-5)
    assert result.density("Floor") == approx(8, rel=0.02)
    assert result.at([(1, 1, 0), (-1, -1, 0)], "Floor") == approx([0, 2], abs=0.05)
    assert not result.manifest["warnings"]


@pytest.mark.parametrize(
    ("convert", "code"),
    [
        (lambda p: np.abs(p[:, :2]) / 2, "overlapping-uvs"),
        (lambda p: p[:, :2], "uvs-out-of-bounds"),
        (lambda p: np.clip(p[:, :2], 0, 1), "stale-uvs"),
    ],
)
def test_faulty_hand_made_uvs_are_reported(scene, convert, code):
    hand_unwrapped(convert)
    assert warnings(keep_uvs=True) == [(code, "Floor")]
    assert warnings() == []


def test_a_scene_with_nothing_to_bake_says_why(scene):
    build.plane(hide_render=True)
    with pytest.raises(InputError, match="'Floor': it is hidden from render"):
        warnings()
