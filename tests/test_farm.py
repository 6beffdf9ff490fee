"""A real Dask scheduler and workers on loopback."""

import shutil
import socket
import sys

import bpy
import numpy as np
import pytest
from PIL import Image
from support import build
from support.baking import Result, bake_open_scene, save

import gi_addon
from gi_addon import InputError
from gi_addon.farm import backend as farm
from harness.cluster import Cluster

pytestmark = pytest.mark.slow

SETTINGS = {"samples": 256, "texels_per_meter": 32, "bounces": 2, "denoise": "none"}
SETTINGS["volumes"] = [{"name": "v", "resolution": [2, 2, 2]}]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as started:
        started.add_workers("first", "second")
        yield started


def level(folder):
    """Its wall comes from a library, whose texture is a file."""
    folder.mkdir()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    Image.new("RGB", (4, 4), "red").save(folder / "wall.png")
    paper = build.material()
    build.feed(paper, "Color", "TexImage", image=bpy.data.images.load(str(folder / "wall.png")))
    build.box("Wall", (0.2, 2, 1), (1, 0, 0.5), material=paper)
    save(folder / "library.blend")
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(str(folder / "library.blend"), link=True) as (_, wanted):
        wanted.objects = ["Wall"]
    bpy.context.scene.collection.objects.link(wanted.objects[0])
    build.plane("Floor", 3)
    build.sky(0.3)
    build.sun((-1, 0, 1))
    return save(folder / "level.blend")


def test_it_equals_a_local_bake_whoever_comes_and_goes(registered, cluster, tmp_path, monkeypatch):
    blend = level(tmp_path / "level")
    local = bake_open_scene(tmp_path, SETTINGS)
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    trace, answered = farm.FarmBackend.trace, []

    def eventful(self, requests):
        """The files go before any worker has loaded them. Later one worker is killed at work, and another joins."""
        shutil.rmtree(blend.parent, ignore_errors=True)
        for answer in trace(self, requests):
            yield answer
            answered.append(answer)
            if len(answered) == 3:
                cluster.kill("first", "second")
                cluster.add_workers("late")

    monkeypatch.setattr(farm.FarmBackend, "trace", eventful)
    farmed = bake_open_scene(tmp_path, SETTINGS | {"scheduler": cluster.address})
    assert set(farmed.manifest["stats"]["workers"]) == {"first", "second", "late"}
    assert farmed.manifest["stats"]["paths"] == local.manifest["stats"]["paths"]
    assert np.allclose(farmed.decoder.pixels("irradiance"), local.decoder.pixels("irradiance"), rtol=2e-3, atol=1e-5)
    assert np.allclose(farmed.decoder.volumes["v"].values, local.decoder.volumes["v"].values, atol=1e-5)
    red, green, _ = farmed.rgb((0.8, 0, 0), "Floor")
    assert red > green + 0.1


def test_from_a_worker_process(registered, cluster, tmp_path):
    settings = {"bake": {"scheduler": cluster.address, "samples": 4}, "lightmaps.texels_per_meter": 4}
    assert gi_addon.bake(level(tmp_path / "level"), tmp_path / "out", settings)["stats"]["device"] == "Farm (CPU)"
    assert Result(tmp_path / "out").at((-1, 0, 0), "Floor") > 0.9


def test_another_blender(bake, cluster, monkeypatch):
    build.plane()
    app = type("app", (), {"version_string": "3.6.0"})
    monkeypatch.setattr(farm, "bpy", type("bpy", (), {"app": app, "context": bpy.context}))
    with pytest.raises(InputError, match=r"has Blender .*, but this bake has 3\.6\.0"):
        bake(scheduler=cluster.address)


def test_a_file_cannot_send_itself_away(scene, tmp_path):
    build.plane()
    scene.gi_baker.bake.scheduler = "tcp://farm.invalid:8786"
    with pytest.raises(InputError, match="The file names the Dask scheduler"):
        gi_addon.bake(save(tmp_path / "level.blend"), tmp_path / "out")


def test_no_scheduler_and_no_dask(bake, monkeypatch):
    build.plane()
    monkeypatch.setattr(farm, "_CONNECT", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*ours.getsockname())
        with pytest.raises(InputError, match=f"Cannot reach the Dask scheduler at {address}"):
            bake(scheduler=address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match="needs Dask"):
            bake(scheduler=address)
