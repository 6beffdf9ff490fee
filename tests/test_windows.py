"""The Windows archive, installed by Windows' bpy under Wine, beside the C++ runtime that Blender 4 loads."""

import os

import numpy as np
import pytest
from support.baking import Result
from support.hosts import Host, check_exports, prove
from support.programs import missing
from support.real_blender import borrow_pytest, built_archive

from gi_addon.settings.export import TARGETS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def windows(run_folder, tmp_path_factory):
    python = os.environ.get("GI_WINDOWS_PYTHON") or missing("GI_WINDOWS_PYTHON does not name a Windows Python with bpy")
    # The profile and the temporary folder lie under the user's name.
    home = tmp_path_factory.mktemp("windows") / "山田"
    (home / "temp").mkdir(parents=True)
    variables = {"PYTHONPATH": str(borrow_pytest(home / "borrowed")), "TMPDIR": str(home / "temp")}
    variables["BLENDER_USER_RESOURCES"] = f"Z:{home / 'profile'}"  # Wine's drive for the root
    return Host(python, built_archive(run_folder, "windows-x64", "3.11"), home, "on_windows.py", **variables)


def test_bakes_samples_and_exports(windows, tmp_path):
    prove(windows, tmp_path)


@pytest.mark.levels
@pytest.mark.timeout(900)
def test_sponza(windows, real_scenes, tmp_path):
    # It is the level's size that tries 32-bit integers; test_real_scenes.py bakes it with draft's own paths.
    settings = "--set", "bake.quality=draft", "--set", "bake.samples=4", "--set", f"export.targets={list(TARGETS)}"
    summary = windows.command("bake", real_scenes / "sponza/sponza.blend", "--out", tmp_path, *settings)
    assert summary["warnings"] == []
    decoder = Result(tmp_path).decoder
    triangles = np.arange(len(decoder.surfaces.corners))
    light = decoder.read("irradiance", triangles, np.full((len(triangles), 3), 1 / 3))
    assert np.isfinite(light).all() and (light.max(axis=1) > 0).mean() > 0.5
    check_exports(tmp_path, summary)
