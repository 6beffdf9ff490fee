"""Radiance transfer, against fresh bakes under atmospheres that it never saw."""

import json

import bpy
import numpy as np
import pytest
from pytest import approx
from support import build
from support.baking import Result, bake_open_scene, save
from support.engines import export

import gi_addon
from gi_addon import InputError, cli
from gi_addon.cycles.atmosphere import measure_sky
from gi_addon.encodings.probes import readings
from gi_addon.encodings.probes.directions import spiral
from gi_addon.jobs.tasks import RelightTask, SceneFile
from gi_addon.probes.kinds.transfer import basis_lights, basis_weights
from gi_addon.probes.sky import SKY_DIRECTIONS
from gi_addon.probes.sources import probe_bytes
from gi_addon.settings.probes import VolumeEntry
from gi_addon.store.folder import StagedBake
from gi_addon.store.reader import BakeFolder
from gi_addon.worker import relight as relight_worker

BOX = {"name": "v", "center": [0, 0, 1.5], "size": [7, 7, 3], "resolution": [5, 5, 3]}


def yard():
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    build.plane("Floor", 12, material=build.matte(0.6))
    build.box("Red", (0.2, 8, 3), (-4, 0, 1.5), material=build.matte((0.8, 0.1, 0.1)))
    build.box("Green", (8, 0.2, 2), (0, 4, 1), material=build.matte((0.1, 0.7, 0.1)))
    build.box("Roof", (3, 8, 0.2), (-2.5, 0, 3.1))
    build.box("Pillar", (0.5, 0.5, 3), (0.7, -0.7, 1.5))
    build.lamp("POINT", "Lantern", 8, (-3, 2, 2.2), shadow_soft_size=0.1)


def low_sun(azimuth, elevation, **more):
    a, e = np.radians([azimuth, elevation])
    return build.sun((np.cos(a) * np.cos(e), np.sin(a) * np.cos(e), np.sin(e)), 5, color=(1, 0.6, 0.3), **more)


def physical_sky():
    world = build.sky()
    background = world.node_tree.nodes["Background"]
    node = build.feed(world, background.inputs[0], "TexSky", sun_elevation=0.4, sun_rotation=2.0)
    background.inputs[1].default_value = 0.05
    return node


ATMOSPHERES = {
    "overcast": (0.05, lambda: build.graded_sky((-0.001, (0, 0, 0)), (0, (0.5, 0.5, 0.5)), (1, (1.5, 1.5, 1.6)))),
    "dusk": (
        0.05,
        lambda: build.graded_sky((0, (0.05, 0.05, 0.2)), (0.7, (0.3, 0.2, 0.3)), (1, (4, 1.5, 0.4)), axis=0),
    ),
    "physical": (0.15, physical_sky),
    "sunrise": (0.15, lambda: low_sun(17, 8)),
    "sunset": (0.15, lambda: (low_sun(250, 14, angle=0.2), build.sky(0.1))),
}


@pytest.fixture(scope="module")
def baked(registered, tmp_path_factory):
    yard()
    build.sky((0.2, 0.3, 0.9))
    build.sun((0.1, 0.2, 1))
    settings = {"enabled": False, "samples": 64, "volumes": [BOX | {"kind": "transfer"}]}
    return bake_open_scene(tmp_path_factory.mktemp("transfer"), settings)


def relit(folder, blend, out):
    """As the command does, but in this process."""
    claim = StagedBake(out)
    relight_worker.relight_open_scene(RelightTask(folder, SceneFile(blend), claim.staging))
    claim.commit()
    claim.release()
    return Result(out)


def light(result):
    return readings("sh2", result.decoder.volumes["v"].values, spiral(20))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in ("overcast", "dusk"))) for name in ATMOSPHERES]
)
def test_against_a_fresh_bake(baked, name, tmp_path):
    bound, make = ATMOSPHERES[name]
    yard()
    make()
    found = light(relit(baked.folder, "", tmp_path / "relit"))
    fresh = light(bake_open_scene(tmp_path, {"enabled": False, "samples": 1024, "volumes": [BOX]}))
    error = np.abs(found - fresh).sum() / fresh.sum()
    assert error < bound
    assert np.abs(light(baked) - fresh).sum() / fresh.sum() > 0.3, "the atmospheres differ"


@pytest.mark.parametrize("encoding", ["sh2", "ambient_cube"])
def test_closed_forms_above_a_floor(bake, encoding):
    build.plane("Floor", 2000, material=build.matte((0.8, 0.4, 0.2)))
    build.sky(1)
    build.sun((0.6, 0, 0.8), 0.5 * np.pi).gi_baker.lamp.mode = "indirect"
    box = {"name": "v", "kind": "transfer", "center": [0, 0, 1], "size": [1, 1, 1], "encoding": encoding}
    result = bake(enabled=False, samples=256, volumes=[box])
    up, down = result.rgb([(0, 0, 1)] * 2, source="volume:v", normal=[(0, 0, 1), (0, 0, -1)])
    assert up == approx([1, 1, 1], rel=0.02)
    assert down == approx(1.4 * np.array([0.8, 0.4, 0.2]), rel=0.03)


def test_the_command(baked, tmp_path, capsys):
    bpy.ops.wm.read_homefile(use_empty=True)
    night, out = save(tmp_path / "night.blend"), tmp_path / "night"
    assert cli.main(["relight", str(baked.folder), "--atmosphere", str(night), "--out", str(out)]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["stats"]["paths"] == 0
    near, far = Result(out).at([(-2.8, 2, 1.5), (3, -3, 2.5)], source="volume:v")
    assert near > 0.1 and far < 0.005, "the lantern alone is left"
    plain = bake_open_scene(tmp_path, {"volumes": [BOX | {"resolution": [1, 1, 1]}]})
    with pytest.raises(InputError, match="transfer"):
        gi_addon.relight(plain.folder, night, tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_a_backdrop_for_the_camera_lights_nothing(scene):
    world = build.graded_sky((0, (0, 0, 0)), (1, (2, 2, 2)))
    strength = world.node_tree.nodes["Background"].inputs[1]
    assert measure_sky(world).radiance[:, 0] == approx(2 * np.maximum(SKY_DIRECTIONS[:, 2], 0), abs=0.03)
    build.feed(world, strength, "LightPath", "Is Camera Ray")
    assert not measure_sky(world).radiance.any()


def test_the_bases_lose_nothing_and_the_estimate_is_right(baked):
    assert basis_weights(spiral(500)).sum(axis=1) == approx(1)
    assert basis_weights(np.array(basis_lights())[:, :3]) == approx(np.eye(47), abs=1e-3)
    folder = BakeFolder(baked.folder)
    transfer = folder.volume(folder.manifest.volumes[0], whole=True).payload.transfer
    stored = sum(array[0].nbytes for array in vars(transfer).values())
    assert probe_bytes(VolumeEntry("v", kind="transfer")) == stored + probe_bytes(VolumeEntry("v"))


def test_a_volume_that_is_all_buried(bake, tmp_path):
    build.box(size=20)
    result = bake(enabled=False, volumes=[BOX | {"kind": "transfer", "size": [1, 1, 1]}])
    assert result.warnings("no-usable-probes") and result.at((0, 0, 1.5), source="volume:v") == 0
    assert export(result.folder, "generic", tmp_path / "out")["files"]["volumes/v_transfer.bin"]["error"] == 0
