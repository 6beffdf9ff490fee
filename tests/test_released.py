"""A bake and a .blend of format version 1, as a release left them."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from support.hosts import check_export
from support.programs import missing

import gi_addon
from gi_addon.settings.export import TARGETS


@pytest.fixture
def release(tmp_path):
    folder = os.environ.get("GI_RELEASED") or missing("GI_RELEASED does not name the folder of released bakes")
    return shutil.copytree(Path(folder, "v1"), tmp_path / "v1")


def read(path):
    return json.loads(path.read_bytes())


def test_the_bake_decodes_to_its_answers(release):
    found = gi_addon.sample(release / "level_gi", read(release / "queries.json"))
    assert found == [approx(answer, rel=1e-5, abs=1e-7) for answer in read(release / "answers.json")]


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_the_bake_exports(release, target):
    check_export(release / "out", gi_addon.export(release / "level_gi", release / "out", target))


def test_the_saved_settings_apply_and_the_old_bake_is_replaced(release):
    before = read(release / "level_gi" / "manifest.json")
    after = gi_addon.bake(release / "level.blend", release / "level_gi", config=release / "level.toml")
    assert (after["settings"]["bake"]["quality"], after["settings"]["lightmaps"]["padding"]) == ("draft", 3)
    assert [entry["name"] for entry in after["vertex_instances"]] == ["Bush"]
    assert [entry["name"] for prop in after["props"] for entry in prop["instances"]] == ["Crate"]
    (hall,) = (volume for volume in after["volumes"] if volume["object"] == "Hall")
    assert (hall["resolution"], hall["encoding"]) == ([4, 4, 2], "luminance_cube")
    # And those of its config.
    assert after["atlases"][0]["layers"] == before["atlases"][0]["layers"]
    for key, fact in (("volumes", "kind"), ("lamps", "mode"), ("probes", "count"), ("variants", "folder")):
        assert {e["name"]: e[fact] for e in after[key]} == {e["name"]: e[fact] for e in before[key]}
    queries, answers = read(release / "queries.json")[:2], read(release / "answers.json")[:2]
    assert gi_addon.sample(release / "level_gi", queries) == approx(np.array(answers), rel=0.1)
