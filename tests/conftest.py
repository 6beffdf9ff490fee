import os
from pathlib import Path

import bpy
import pytest
from filelock import FileLock
from hypothesis import settings
from support.baking import bake_open_scene
from support.programs import missing, require
from support.real_blender import blenders_archive, install

from gi_addon.scene import properties
from harness.three import chromium

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Files with slow tests go first, so that no process is left alone with one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def registered():
    properties.register()
    yield
    properties.unregister()


@pytest.fixture
def scene(registered):
    """An empty file."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    return bpy.context.scene


@pytest.fixture
def bake(scene, tmp_path):
    """Bake the open scene in this process, which spoils it as it would a worker's copy."""
    return lambda **overrides: bake_open_scene(tmp_path, overrides)


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    with chromium() as started:
        yield started


@pytest.fixture
def real_scenes():
    return Path(os.environ.get("GI_SCENES") or missing("GI_SCENES does not name the folder of real scenes"))


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """Shared by all processes of this run, for what is costly to make."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def profile(run_folder):
    """A real Blender's profile, with the archive installed."""
    require("blender")
    require("xvfb-run")
    folder = run_folder / "profile"
    with FileLock(run_folder / "profile.lock"):
        if not (folder / "config" / "userpref.blend").exists():
            install(blenders_archive(run_folder), folder)
    return folder
