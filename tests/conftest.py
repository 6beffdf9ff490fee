import os
from pathlib import Path

import bpy
import pytest
from hypothesis import settings
from support.baking import bake_open_scene

from gi_addon.scene import properties

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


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


@pytest.fixture
def real_scenes():
    if folder := os.environ.get("GI_SCENES"):
        return Path(folder)
    (pytest.fail if os.environ.get("CI") else pytest.skip)("GI_SCENES does not name the folder of real scenes")
