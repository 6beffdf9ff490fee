"""The Volumes panel's operators, in the installed extension."""

import json

import bpy
import numpy as np
import pytest


def cube(location, scale=(1, 1, 1)):
    bpy.ops.mesh.primitive_cube_add(size=2, location=location, scale=scale)
    return bpy.context.object


def box(obj):
    bpy.context.view_layer.update()
    return pytest.approx((*obj.matrix_world.translation, *obj.matrix_world.to_scale()), abs=1e-4)


@pytest.fixture
def town():
    bpy.ops.wm.read_homefile(use_empty=True)
    return cube((0, 0, 1)), cube((10, 0, 3), (1, 2, 3))


def test_add_fit_and_auto_height(town):
    house, _ = town
    bpy.ops.gi.add_volume()
    volume = bpy.context.object
    assert box(volume) == (10, 0, 3, 1, 2, 3)
    bpy.ops.gi.fit_volume(to="SCENE")
    assert box(volume) == (5, 0, 3, 6, 2, 3)
    with pytest.raises(RuntimeError, match="Select the objects"):
        bpy.ops.gi.fit_volume(to="SELECTION")
    house.select_set(True)
    volume.rotation_euler.z = np.pi / 4
    bpy.context.view_layer.update()
    bpy.ops.gi.fit_volume(to="SELECTION")
    assert box(volume) == (0, 0, 1, 2**0.5, 2**0.5, 1)
    volume.location = 10, 0, 40
    bpy.context.view_layer.update()
    bpy.ops.gi.auto_height()
    assert box(volume) == (10, 0, 3, 2**0.5, 2**0.5, 3)
    bpy.ops.gi.remove_volume()
    assert len(bpy.data.objects) == 2


def test_every_edit_undoes():
    for name in (
        "add_volume",
        "add_cloud",
        "cloud_from_mesh",
        "remove_volume",
        "fit_volume",
        "auto_height",
        "adopt_volumes",
    ):
        assert "UNDO" in getattr(bpy.ops.gi, name).bl_options


def test_adopted_volumes_and_clouds_bake_alone(town, tmp_path):
    bpy.ops.gi.cloud_from_mesh()
    bpy.ops.object.lightprobe_add(type="VOLUME", location=(0, 0, 5))
    bpy.context.object.scale = 1, 2, 3
    bpy.ops.gi.adopt_volumes()
    assert not bpy.ops.gi.adopt_volumes.poll()
    bpy.context.scene.gi_baker.output = str(tmp_path)
    assert bpy.ops.gi.bake_probes() == {"FINISHED"}
    manifest = json.loads((tmp_path / "manifest.json").read_bytes())
    (volume,), (cloud,) = manifest["volumes"], manifest["probes"]
    assert (volume["center"], volume["size"], volume["resolution"]) == ([0, 0, 5], [2, 4, 6], [4, 4, 4])
    assert (cloud["count"], manifest["atlases"]) == (8, [])
