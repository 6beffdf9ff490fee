import importlib
import os

import bpy
import pytest

EXTENSION = "bl_ext.user_default.gi_baker"


@pytest.fixture(scope="session")
def extension():
    """Installs the archive, and imports the installed modules by their dotted names."""
    assert os.environ["BLENDER_USER_RESOURCES"], "never install into the developer's own profile"
    bpy.ops.extensions.package_install_files(filepath=os.environ["GI_ARCHIVE"], repo="user_default")
    assert EXTENSION in bpy.context.preferences.addons
    return lambda name: importlib.import_module(f"{EXTENSION}.{name}".rstrip("."))


@pytest.fixture(autouse=True)
def scene(extension):
    """The unsaved default scene, set to bake quickly."""
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    settings = bpy.context.scene.gi_baker
    settings.bake.quality, settings.bake.device, settings.lightmaps.denoise = "draft", "cpu", "none"
    settings.lightmaps.use_texels_per_meter, settings.lightmaps.texels_per_meter = True, 4
    return bpy.context.scene


@pytest.fixture
def cube(scene):
    return scene.objects["Cube"]


@pytest.fixture
def session(extension):
    return extension("gi_addon.ui.session").current()


@pytest.fixture
def check(session):
    """Runs Check, and gives its report."""

    def run(**options):
        assert bpy.ops.gi.check(**options) == {"FINISHED"}
        return session.jobs.outcome(bpy.context.scene).report

    return run
