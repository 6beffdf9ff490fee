"""The bake folder is whole at every moment, holds other people's files safely, and gives advice that works."""

import errno
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support.holding import hold, move_away

from gi_addon import BakeError, InputError
from gi_addon.store.folder import StagedBake, clear_bake
from gi_addon.store.records import Manifest
from gi_addon.store.writer import BakeWriter
from gi_addon.util.typed_json import from_json

ROOT = Path(__file__).parents[1]
ONE_ATLAS = {"manifest.json", "scene.glb", "lightmaps/0_irradiance.exr"}
SCENE = 'glTF {"asset": {"generator": "GI Baker"}} '
EMPTY = {
    **{key: [] for key in ("lamps", "variants", "warnings", "left_out", "figures", "props", "volumes", "probes")},
    **{key: [] for key in ("instances", "vertex_instances", "probe_instances")},
    **{"scene": "scene.glb", "variant": None, "vertex_lightmap": None, "partial": False, "material_colors": {}},
    **{"meters_per_unit": 1, "color_space": "Linear Rec.709", "blender": "", "stats": {"coverage": 0, "device": ""}},
    "fingerprint": {"version": [], "objects": {}, "materials": {}, "world": "", "settings": {}},
    "settings": {
        "lightmaps": {"texels_per_meter": 1, "layers": []},
        "export": {"targets": [], "after_bake": False},
        "variants": [],
    },
}


def read_manifest(folder):
    return json.loads((folder / "manifest.json").read_bytes())


def stage(staged, tag, atlases, **more):
    names = [f"lightmaps/{number}_irradiance.exr" for number in range(atlases)]
    (staged.staging / "lightmaps").mkdir()
    for name in names:
        (staged.staging / name).write_text(tag)
    (staged.staging / "scene.glb").write_text(SCENE + tag)
    sheets = [{"size": [1, 1], "layers": {"irradiance": name}} for name in names]
    BakeWriter(staged.staging).seal(from_json(Manifest, EMPTY | more | {"layout": tag, "atlases": sheets}))


def write_bake(folder, tag, atlases, **more):
    staged = StagedBake(folder)
    try:
        stage(staged, tag, atlases, **more)
        return staged.commit()
    finally:
        staged.release()


def whole_bake(folder):
    manifest = read_manifest(folder)
    names = [manifest["scene"], *(atlas["layers"]["irradiance"] for atlas in manifest["atlases"])]
    assert {(folder / name).read_text().removeprefix(SCENE) for name in names} == {manifest["layout"]}
    return manifest["layout"]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def files(folder):
    return set(contents(folder))


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


def edit(folder, **changes):
    (folder / "manifest.json").write_text(json.dumps(read_manifest(folder) | changes))


def codes(manifest):
    return [warning["code"] for warning in manifest["warnings"]]


def kept_in(error):
    return Path(re.search(r"kept in (.*), until", str(error.value))[1])


@pytest.mark.parametrize("then", ["bake", "clear"])
@pytest.mark.parametrize(("old", "new"), [(3, 1), (1, 3)])
def test_a_swap_that_stops_at_any_step_leaves_a_whole_bake_that_knows_its_files(tmp_path, monkeypatch, old, new, then):
    survivors = []
    for allowed in range(6):
        out = tmp_path / str(allowed)
        write_bake(out, "old", old)
        plant(out, "lightmaps/0_ao.exr")
        staged, calls = StagedBake(out), itertools.count(-allowed)
        stage(staged, "new", new)
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            for name in ("replace", "unlink"):
                step = getattr(Path, name)
                patch.setattr(Path, name, lambda *a, s=step, c=calls, **k: s(*a, **k) if next(c) < 0 else 1 / 0)
            staged.commit()
        staged.release()
        StagedBake(out).release()
        survivors.append(whole_bake(out))
        if then == "bake":
            write_bake(out, "last", 1)
            assert files(out) == ONE_ATLAS | {"lightmaps/0_ao.exr"}
        elif allowed:
            clear_bake(out)
            assert files(out) == {"lightmaps/0_ao.exr"}
    assert survivors == ["old"] + ["new"] * 5


def test_other_files_survive_baking_and_clearing(tmp_path):
    theirs = {"notes.txt", "lightmaps/old.exr", "lightmaps/0_irradiance.exr.meta", "lightmaps/0_ao.exr"}
    theirs |= {"lightmaps/7_irradiance.exr", "probes/volume_0.npz", "variants/mine/scene.glb"}
    plant(tmp_path, *theirs)
    write_bake(tmp_path, "first", 2)
    write_bake(tmp_path, "second", 1)
    assert whole_bake(tmp_path) == "second" and files(tmp_path) == theirs | ONE_ATLAS
    clear_bake(tmp_path)
    assert contents(tmp_path) == dict.fromkeys(theirs, b"mine")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("scene.glb", "mine", "would be overwritten"),
        ("scene.glb/inside.txt", "mine", "would be overwritten"),
        ("lightmaps", "mine", "in the way"),
        (".gi-work", "mine", "needs a folder"),
        ("manifest.json", '{"name": "a web app"}', "not GI Baker's"),
        ("manifest.json", "// a web app\n{}", "not GI Baker's"),
        ("manifest.json/inside.txt", "mine", "would be overwritten"),
    ],
)
def test_a_file_in_the_way_is_refused_at_once_and_may_be_moved(tmp_path, name, content, message):
    out = tmp_path / "out"
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text(content)
    with pytest.raises(InputError, match=message) as error:
        StagedBake(out)
    assert contents(out) == {name: content.encode()}
    move_away(error, out, tmp_path)
    write_bake(out, "new", 1)
    assert files(out) == ONE_ATLAS and (tmp_path / name).read_text() == content


@pytest.mark.parametrize("manifest", [None, '{"name": "a web app"}'])
def test_one_error_lists_all_of_a_bake_that_has_lost_its_manifest(tmp_path, manifest):
    write_bake(out := tmp_path / "out", "old", 3)
    (out / "manifest.json").unlink()
    if manifest:
        (out / "manifest.json").write_text(manifest)
    with pytest.raises(InputError, match="lightmaps, ") as error:
        StagedBake(out)
    move_away(error, out, tmp_path)
    write_bake(out, "new", 3)
    assert whole_bake(out) == "new"


def test_a_newer_format_is_left_alone(tmp_path):
    write_bake(tmp_path, "old", 1)
    edit(tmp_path, version=2)
    before = contents(tmp_path)
    for action in (StagedBake, clear_bake):
        with pytest.raises(InputError, match="update GI Baker"):
            action(tmp_path)
    assert contents(tmp_path) == before


def test_a_clash_that_shows_late_loses_neither_the_file_nor_the_bake(tmp_path):
    write_bake(out := tmp_path / "out", "old", 1)
    plant(out, "lightmaps/1_irradiance.exr")
    with pytest.raises(InputError, match="would be overwritten") as error:
        write_bake(out, "new", 2)
    StagedBake(out).release()
    assert (whole_bake(out), whole_bake(kept_in(error))) == ("old", "new")
    move_away(error, out, tmp_path)
    write_bake(out, "last", 2)
    assert (tmp_path / "lightmaps/1_irradiance.exr").read_text() == "mine" and not (out / ".gi-work").exists()


@pytest.mark.parametrize(
    "damage",
    ["", "{", "\0" * 99, "null", "{}", '{"format": "gi-bake"}', '{"format": "gi-bake", "version": 1, "scene": 3}'],
)
def test_a_damaged_manifest_is_baked_over_and_nothing_is_lost(tmp_path, damage):
    write_bake(tmp_path, "old", 1)
    plant(tmp_path, "lightmaps/0_ao.exr", "lightmaps/1_irradiance.exr")
    (tmp_path / "manifest.json").write_text(damage)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="bake again"):
        clear_bake(tmp_path)
    (warning,) = write_bake(tmp_path, "new", 2)["warnings"]
    (backup,) = tmp_path.glob(".gi-backup-*")
    assert whole_bake(tmp_path) == "new" and backup.name in warning["message"]
    assert contents(backup) | {"lightmaps/0_ao.exr": (tmp_path / "lightmaps/0_ao.exr").read_bytes()} == before
    assert codes(write_bake(tmp_path, "copy", 1, warnings=[warning])) == []
    clear_bake(tmp_path)
    assert backup.exists() and not (tmp_path / "scene.glb").exists()


def test_a_manifest_that_is_damaged_elsewhere_still_owns_its_files(tmp_path):
    write_bake(tmp_path, "old", 2)
    edit(tmp_path, lamps=None)
    assert codes(write_bake(tmp_path, "new", 1)) == [] and files(tmp_path) == ONE_ATLAS
    edit(tmp_path, lamps=None)
    clear_bake(tmp_path)
    assert not files(tmp_path)


@pytest.mark.parametrize("action", [clear_bake, lambda out: write_bake(out, "new", 1)])
def test_a_manifest_cannot_name_what_is_not_a_bakes(tmp_path, action):
    theirs = ["scene.glb", "x/scene.glb", "out/level.blend"]
    write_bake(out := tmp_path / "out", "old", 1)
    write_bake(tmp_path / "other", "other", 1)
    plant(tmp_path, *theirs)
    names = ["../scene.glb", str(tmp_path / "x/scene.glb"), "level.blend", ".gi-work/bake-1/../../../scene.glb"]
    variants = [{"name": "v", "folder": name} for name in ("../other", str(tmp_path / "other"), "variants/..")]
    edit(out, volumes=[{"file": name} for name in names], replaces=names, variants=variants)
    action(out)
    assert {(tmp_path / name).read_text() for name in theirs} == {"mine"} and whole_bake(tmp_path / "other") == "other"


@pytest.mark.parametrize(
    ("link", "variant"),
    [("lightmaps", ""), (".gi-work", ""), ("variants", "variants/x"), ("variants/x", "variants/x")],
)
def test_no_link_is_followed_out_of_the_folder(tmp_path, link, variant):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    write_bake(out, "old", 1, variants=[{"name": "x", "folder": "variants/x"}])
    write_bake(out / "variants/x", "variant", 1)
    plant(out, f"{link}/bake-1/mine.txt")
    (out / link).rename(elsewhere)
    (out / link).symlink_to(elsewhere)
    before = contents(elsewhere)
    with pytest.raises(InputError, match="a link") as error:
        write_bake(out / variant, "new", 1)
    if variant:
        clear_bake(out)
    move_away(error, out, tmp_path / "away")
    write_bake(out / variant, "new", 1)
    assert contents(elsewhere) == before


def test_the_folder_and_its_files_may_be_links(tmp_path):
    write_bake(tmp_path / "real", "old", 1)
    (tmp_path / "out").symlink_to(tmp_path / "real")
    (tmp_path / "real/scene.glb").rename(tmp_path / "mine.glb")
    (tmp_path / "real/scene.glb").symlink_to(tmp_path / "mine.glb")
    write_bake(tmp_path / "out", "new", 1)
    assert whole_bake(tmp_path / "real") == "new" and (tmp_path / "mine.glb").read_text() == SCENE + "old"


def test_clearing_takes_the_listed_variants_alone(tmp_path):
    write_bake(tmp_path, "scene", 1, variants=[{"name": name, "folder": f"variants/{name}"} for name in ("a", "none")])
    for name in "ab":
        write_bake(tmp_path / "variants" / name, name, 1)
    plant(tmp_path, "variants/a/lightmaps/0_ao.exr")
    clear_bake(tmp_path)
    assert files(tmp_path) == {"variants/a/lightmaps/0_ao.exr", *(f"variants/b/{name}" for name in ONE_ATLAS)}


@pytest.mark.parametrize("state", ["whole", "damaged", "unfinished"])
def test_a_bake_does_not_overwrite_its_own_input(tmp_path, monkeypatch, state):
    if state == "unfinished":
        hold(monkeypatch, tmp_path / "scene.glb")
    scene = tmp_path / write_bake(tmp_path, "first", 1)["scene"]
    if state == "damaged":
        (tmp_path / "manifest.json").write_text("{")
    (tmp_path / "link.glb").symlink_to(scene)
    for name in (scene, tmp_path / "link.glb"):
        with pytest.raises(InputError, match=r"its own input.*choose another"):
            StagedBake(tmp_path, name)
    StagedBake(tmp_path / "another", scene).release()


@pytest.mark.parametrize("name", [*sorted(ONE_ATLAS), "lightmaps/1_irradiance.exr"])
def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path, monkeypatch, name):
    write_bake(tmp_path, "old", 2)
    hold(monkeypatch, tmp_path / name, tries=2)
    assert codes(write_bake(tmp_path, "new", 1)) == []
    assert whole_bake(tmp_path) == "new" and files(tmp_path) == ONE_ATLAS


@pytest.mark.parametrize("name", ["scene.glb", "lightmaps/0_irradiance.exr", "lightmaps/1_irradiance.exr"])
def test_a_file_that_stays_open_leaves_the_new_bake_in_place(tmp_path, monkeypatch, name):
    write_bake(tmp_path, "old", 2)
    with monkeypatch.context() as patch:
        hold(patch, tmp_path / name)
        for tag in ("new", "newer"):
            manifest = write_bake(tmp_path, tag, 1)
            assert whole_bake(tmp_path) == tag and codes(manifest) == ["unfinished-swap"]
        assert manifest == read_manifest(tmp_path) and len(list(tmp_path.glob(".gi-work/*"))) == 1
    # As a relight would, the next one starts from that manifest.
    last = write_bake(tmp_path, "last", 1, **{key: manifest[key] for key in ("warnings", "replaces")})
    assert files(tmp_path) == ONE_ATLAS and codes(last) == [] and "replaces" not in last


def test_a_file_that_comes_during_an_unfinished_swap_is_not_the_bakes(tmp_path, monkeypatch):
    write_bake(tmp_path, "old", 1)
    with monkeypatch.context() as patch:
        hold(patch, tmp_path / "scene.glb")
        write_bake(tmp_path, "new", 2)
    plant(tmp_path, "lightmaps/1_irradiance.exr")
    clear_bake(tmp_path)
    assert files(tmp_path) == {"lightmaps/1_irradiance.exr"}


def test_a_manifest_that_stays_open_leaves_both_bakes(tmp_path, monkeypatch):
    write_bake(tmp_path, "old", 2)
    with monkeypatch.context() as patch, pytest.raises(BakeError, match=r"close any program.*bake again") as error:
        hold(patch, tmp_path / "manifest.json")
        write_bake(tmp_path, "new", 1)
    cancelled = StagedBake(tmp_path)
    stage(cancelled, "cancelled", 1)
    cancelled.release()
    assert (whole_bake(tmp_path), whole_bake(kept_in(error))) == ("old", "new") and not cancelled.staging.exists()
    write_bake(tmp_path, "last", 1)
    assert files(tmp_path) == ONE_ATLAS


def test_clearing_goes_on_once_a_file_is_closed(tmp_path, monkeypatch):
    write_bake(out := tmp_path / "out", "old", 2)
    with monkeypatch.context() as patch, pytest.raises(BakeError, match=r"1_irradiance.*close any.*clear again"):
        hold(patch, out / "lightmaps/1_irradiance.exr")
        clear_bake(out)
    clear_bake(out)
    assert not out.exists()


def test_the_swap_copies_only_where_there_are_no_hard_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No")

    for module, name in ((shutil, "copyfile"), (os, "link")):
        with monkeypatch.context() as patch:
            patch.setattr(module, name, refuse)
            write_bake(tmp_path, name, 1)
        assert whole_bake(tmp_path) == name and files(tmp_path) == ONE_ATLAS


def test_baked_files_are_as_open_as_their_folder(tmp_path):
    staged = StagedBake(tmp_path / "out")
    assert staged.staging.stat().st_mode == staged.folder.stat().st_mode
    staged.release()


def test_one_bake_at_a_time_and_no_empty_folder_left(tmp_path):
    first = StagedBake(tmp_path / "a/b")
    with pytest.raises(InputError, match=r"another bake.*wait for it"):
        StagedBake(tmp_path / "a/b")
    assert first.staging.is_dir()
    (thread := threading.Thread(target=first.release)).start()
    thread.join()
    StagedBake(tmp_path / "a/b").release()
    assert not list(tmp_path.iterdir())


def test_a_kill_frees_the_lock(tmp_path):
    code = (
        "import sys, pathlib, gi_addon.store.folder as f; c = f.StagedBake(pathlib.Path(sys.argv[1])); print(); input()"
    )
    command = [sys.executable, "-u", "-c", code, tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            with pytest.raises(InputError, match="another bake"):
                StagedBake(tmp_path)
        finally:
            process.kill()
    write_bake(tmp_path, "new", 1)
    assert files(tmp_path) == ONE_ATLAS and not (tmp_path / ".gi-work").exists()
