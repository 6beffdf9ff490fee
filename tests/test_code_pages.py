"""Names that the local code page cannot hold."""

import subprocess
import sys

import bpy
import pytest
from support import build


@pytest.mark.parametrize("suffix", ["gltf", "fbx"])
def test_a_japanese_name_reaches_the_worker_and_the_log(scene, tmp_path, monkeypatch, suffix):
    build.sky()
    build.box("箱", inward=True)
    path = tmp_path / "日本語" / f"面.{suffix}"
    path.parent.mkdir()
    options = {"export_format": "GLTF_SEPARATE"} if suffix == "gltf" else {}
    getattr(bpy.ops.export_scene, suffix)(filepath=str(path), **options)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = subprocess.run([sys.executable, "-m", "gi_addon", "check", path], capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "'箱'" in done.stderr, done.stderr
