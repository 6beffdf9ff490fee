"""A bake knows its files and their size before it traces, and the cache leaves room for them."""

import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support import build
from support.baking import bake_open_scene, plan_open_scene

import gi_addon
from gi_addon import InputError
from gi_addon.baking.pipeline import disk_bytes, file_names, prepare_folder
from gi_addon.store.folder import StagedBake
from gi_addon.util import cache
from gi_addon.util.cache import Cache

ENTRY = {"values": np.zeros(12_000)}  # a little under 100 kB on disk
EVERYTHING = {
    "layers": ["ao", "sh"],
    "atlas_size": 32,
    "volumes": [{"name": "v", "center": [0, 0, 1], "size": [2, 2, 1], "resolution": [2, 2, 2]}],
    "probes": [{"name": "c", "positions": [[0, 0, 2]]}],
    "objects": [{"match": "Box", "mode": "vertex", "ao_volume": True}, {"match": "Rig", "capsules": True}],
}


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """As if `tmp_path` were a disk of `room` bytes, beside the margin."""
    disk = SimpleNamespace(room=2**30)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=cache.MARGIN + disk.room - size(tmp_path)))
    return disk


def filled(folder, keys):
    store = Cache(folder / cache.NAME, 2**30)
    for age, key in enumerate(keys):
        store.put(key * 32, ENTRY)
        for path in folder.glob(f"{cache.NAME}/{key}*"):
            os.utime(path, (age, age))
    return store


def held(folder):
    return "".join(path.name[0] for path in cache.entries(folder / cache.NAME))


def test_the_cache_takes_only_spare_room_and_gives_it_back(tmp_path, disk):
    disk.room = 350_000
    filled(tmp_path, "abcd")
    assert held(tmp_path) == "abc"
    store = filled(tmp_path, "e")
    assert set(held(tmp_path)) == set("bce")
    store.reserve(200_000)
    assert held(tmp_path) == "e"
    store.put("f" * 32, ENTRY)
    assert held(tmp_path) == "e"
    disk.room = 250_000  # another program writes
    store.put("f" * 32, ENTRY)
    assert held(tmp_path) == ""


@pytest.mark.parametrize("variant", ["", "variants/night"])
def test_on_a_full_disk_the_oldest_entries_go_before_anything_is_written(tmp_path, disk, variant):
    filled(tmp_path, "abc")
    disk.room = 150_000
    StagedBake(tmp_path / variant).release()
    assert held(tmp_path) == "c"


def test_a_cache_that_is_a_link_is_left_alone(tmp_path):
    filled(tmp_path, "a")
    (out := tmp_path / "out").mkdir()
    (out / cache.NAME).symlink_to(tmp_path / cache.NAME)
    filled(out, "b")
    Cache(out / cache.NAME, 1)
    cache.give_way(out / cache.NAME, 2**60)
    cache.clear(out / cache.NAME)
    assert held(tmp_path) == "a"


def test_entries_are_as_open_as_any_other_file(tmp_path):
    filled(tmp_path, "a")
    (tmp_path / "other").touch()
    assert [path.stat().st_mode for path in cache.entries(tmp_path / cache.NAME)] == [
        (tmp_path / "other").stat().st_mode
    ]


@pytest.mark.parametrize("lightmaps", [True, False])
def test_the_plan_foretells_the_files(scene, tmp_path, lightmaps):
    build.sky()
    build.plane()
    build.plane("Other", 3, (5, 0, 0))
    build.box(location=(0, 0, 1))
    build.figure(location=(3, 3, 0))
    settings = EVERYTHING | {"lightmaps.enabled": lightmaps}
    plan = plan_open_scene(settings)
    names, guess = file_names(plan), disk_bytes(plan)
    out = bake_open_scene(tmp_path, settings).folder
    written = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    assert written == {*names, "manifest.json"} >= {"probes/prop_0.npz", "probes/figure_0.glb", "probes/cloud_0.npz"}
    assert ("lightmaps/vertex_ao.exr" in written) == ("lightmaps/1_repaired.exr" in written) == lightmaps
    assert size(out) < guess + 200_000  # the guess leaves out figures, which the cache's margin covers


def test_the_folder_is_prepared_before_tracing(scene, tmp_path, disk):
    build.plane(size=32)
    plan = replace(plan_open_scene({"layers": ["ao"]}), cache=filled(tmp_path, "abc"))
    disk.room = disk_bytes(plan) + 150_000
    (tmp_path / "lightmaps").mkdir()
    (tmp_path / "lightmaps/0_ao.exr").touch()
    with pytest.raises(InputError, match=r"lightmaps/0_ao\.exr; move them away"):
        prepare_folder(plan, tmp_path)
    (tmp_path / "lightmaps/0_ao.exr").rename(tmp_path / "lightmaps/1_ao.exr")
    prepare_folder(plan, tmp_path)
    assert held(tmp_path) == "c"


def test_an_export_takes_its_room_from_the_cache(scene, tmp_path, disk):
    build.sky()
    build.plane(size=16)
    out = bake_open_scene(tmp_path, {}).folder
    filled(out, "0123456789")
    disk.room = size(tmp_path)
    report = gi_addon.export(out, tmp_path / "export")
    assert held(out).endswith("9") and "0" not in held(out)
    assert report["bytes"] < (10 - len(held(out))) * 100_000
