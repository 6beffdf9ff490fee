"""The bake folder is whole at every moment, and holds other people's files safely."""

import itertools
import json
from pathlib import Path

import pytest

from gi_addon import InputError
from gi_addon.store.folder import Claim, seal


def stage(claim, tag, atlases):
    names = [f"lightmaps/{number}_irradiance.exr" for number in range(atlases)]
    (claim.staging / "lightmaps").mkdir()
    for name in ("scene.glb", *names):
        (claim.staging / name).write_text(tag)
    manifest = {"format": "gi-bake", "version": 1, "scene": "scene.glb", "vertex_lightmap": None, "tag": tag}
    manifest |= {"volumes": [], "probes": []}
    seal(claim.staging, manifest | {"atlases": [{"layers": {"irradiance": name}} for name in names]})


def write_bake(folder, tag, atlases):
    claim = Claim(folder)
    stage(claim, tag, atlases)
    claim.commit()
    claim.release()


def whole_bake(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    names = [manifest["scene"], *(atlas["layers"]["irradiance"] for atlas in manifest["atlases"])]
    assert {(folder / name).read_text() for name in names} == {manifest["tag"]}
    return manifest["tag"]


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_a_swap_that_stops_at_any_rename_leaves_a_whole_bake(tmp_path, monkeypatch):
    rename, survivors = Path.replace, []
    for allowed in range(5):
        write_bake(tmp_path, "old", 3)
        claim, calls = Claim(tmp_path), itertools.count()
        stage(claim, "new", 2)
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Path, "replace", lambda a, b, c=calls, n=allowed: rename(a, b) if next(c) < n else 1 / 0)
            claim.commit()
        claim.release()
        Claim(tmp_path).release()
        survivors.append(whole_bake(tmp_path))
    assert survivors == ["old", "new", "new", "new", "new"]
    write_bake(tmp_path, "last", 1)
    assert files(tmp_path) == {"manifest.json", "scene.glb", "lightmaps/0_irradiance.exr"}


def test_other_files_survive_baking_and_clearing(tmp_path):
    theirs = {"notes.txt", "lightmaps/old.exr", "lightmaps/0_irradiance.exr.meta"}
    (tmp_path / "lightmaps").mkdir()
    for name in theirs:
        (tmp_path / name).write_text("mine")
    write_bake(tmp_path, "first", 2)
    write_bake(tmp_path, "second", 1)
    assert whole_bake(tmp_path) == "second"
    claim = Claim(tmp_path)
    claim.clear()
    claim.release()
    assert files(tmp_path) == theirs


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("scene.glb", "mine", "would be overwritten"),
        ("lightmaps", "mine", "in the way"),
        ("manifest.json", '{"name": "a web app"}', "not GI Baker's"),
        ("manifest.json", '{"format": "gi-bake", "version": 99}', "update GI Baker"),
    ],
)
def test_a_file_in_the_way_is_not_replaced(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        Claim(tmp_path)
    assert files(tmp_path) == {name}


def test_a_bake_does_not_overwrite_its_own_input(tmp_path):
    write_bake(tmp_path, "first", 1)
    with pytest.raises(InputError, match="its own input"):
        Claim(tmp_path, tmp_path / "scene.glb")


def test_one_bake_at_a_time_and_no_empty_folder_left(tmp_path):
    first = Claim(tmp_path / "a/b")
    with pytest.raises(InputError, match="another bake"):
        Claim(tmp_path / "a/b")
    assert first.staging.is_dir()
    first.release()
    assert not list(tmp_path.iterdir())
