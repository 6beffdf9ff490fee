"""Names that the local code page cannot hold."""

import subprocess
import sys

import bpy
from support import build
from support.baking import save


def test_japanese_names_can_be_printed_by_the_worker_and_the_command(scene, tmp_path, monkeypatch):
    build.box("箱", inward=True)
    # Blender's own add-ons print paths too, but which of them depends on the version.
    script = bpy.data.texts.new("startup.py")
    script.write("import bpy; print(bpy.data.filepath); bpy.data.objects['箱'].name = '小箱'")
    script.use_module = True
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    command = [sys.executable, "-m", "gi_addon", "check", save(tmp_path / "日本語.blend"), "--allow-scripts"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "'小箱'" in done.stderr, done.stderr
