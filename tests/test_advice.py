"""Where an export says to bake again or to choose another folder, that works."""

import json

import bpy
import pytest
from support import build
from support.baking import bake_open_scene

import gi_addon
from gi_addon import InputError


def bake(out, settings=()):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    build.sky()
    build.plane(size=1)
    return bake_open_scene(out.parent, dict(settings), out=out).manifest


@pytest.mark.parametrize(
    "damage",
    [None, {"version": "1"}, {"atlases": 3}, {"scene": "../scene.glb"}, {"settings": {"export": {"unknown": 1}}}],
)
def test_baking_again_mends_a_manifest(registered, tmp_path, damage):
    manifest = bake(out := tmp_path / "out")
    (out / "manifest.json").write_text(json.dumps(manifest | damage) if damage else "{")
    with pytest.raises(InputError, match="bake again"):
        gi_addon.export(out, tmp_path / "export")
    bake(out)
    assert "scene.glb" in gi_addon.export(out, tmp_path / "export")["files"]
    # The files came out the same, so there was no need to keep them.
    assert {path.name for path in out.glob(".gi-backup-*/*")} <= {"manifest.json"}


def test_an_export_does_not_go_to_the_bakes_own_folder(registered, tmp_path):
    bake(out := tmp_path / "out")
    (tmp_path / "link").symlink_to(out)
    with pytest.raises(InputError, match="export to another"):
        gi_addon.export(out, tmp_path / "link")
    assert "scene.glb" in gi_addon.export(out, out / "another")["files"]


def test_probes_alone_are_baked_over_a_damaged_manifest(registered, tmp_path):
    bake(out := tmp_path / "out")
    (out / "manifest.json").write_text("{")
    volume = {"name": "v", "center": [0, 0, 1], "size": [1, 1, 1], "resolution": [2, 2, 2]}
    assert bake(out, {"lightmaps.enabled": False, "volumes": [volume]})["volumes"]


def test_a_file_in_the_way_is_refused_before_tracing(registered, tmp_path):
    bake(out := tmp_path / "out")
    (out / "lightmaps/0_ao.exr").write_text("mine")
    with pytest.raises(InputError, match=r"move them away, or choose another output folder$"):
        bake(out, {"layers": ["ao"]})
    assert not (out / ".gi-work").exists()
