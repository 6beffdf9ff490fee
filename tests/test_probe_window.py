"""The probe tools in a real Blender's window, with simulated events."""

import pytest
from support.real_blender import drive, run_script

pytestmark = pytest.mark.slow

# A sunlit yard and, behind a thin wall at x = 0, a dim room. Its roof and front are hidden in the viewport only.
ROOMS = """
import bpy
bpy.ops.wm.read_homefile(use_empty=True)
scene = bpy.context.scene
def slab(name, low, high, color=(0.7, 0.7, 0.7), hidden=False):
    bpy.ops.mesh.primitive_cube_add(size=1, location=[(a + b) / 2 for a, b in zip(low, high)])
    obj, material = bpy.context.object, bpy.data.materials.new(name)
    obj.name, obj.scale, material.diffuse_color = name, [b - a for a, b in zip(low, high)], (*color, 1)
    obj.data.materials.append(material)
    obj.select_set(False)
    obj.hide_set(hidden)
slab('Floor', (-4.1, -2.1, -0.1), (4.1, 2.1, 0))
slab('Wall', (-0.05, -2, 0), (0.05, 2, 2))
slab('Yard Back', (-4.1, 2, 0), (0, 2.1, 2), (0.8, 0.25, 0.1))
slab('Back', (0, 2, 0), (4.1, 2.1, 2))
slab('End', (4, -2, 0), (4.1, 2, 2), hidden=True)
slab('Front', (-0.05, -2.1, 0), (4.1, -2, 2), hidden=True)
slab('Roof', (-0.05, -2.1, 2), (4.1, 2.1, 2.1), hidden=True)
slab('Crate', (-3.7, 1.3, 0), (-2.9, 1.9, 0.7), (0.1, 0.4, 0.7))
bpy.ops.object.light_add(type='SUN', location=(-3, 0, 9), rotation=(0.5, -0.6, 0))
bpy.context.object.data.energy = 3
bpy.ops.object.light_add(type='POINT', location=(3.1, 1, 1.1))
bpy.context.object.data.energy, bpy.context.object.data.color = 4, (0.4, 0.6, 1)
bpy.context.object.select_set(False)
scene.view_settings.view_transform = 'Standard'
saved = scene.gi_baker
saved.bake.quality, saved.bake.device, saved.placement.visibility_budget = 'draft', 'cpu', 0
saved.lightmaps.use_texels_per_meter, saved.lightmaps.texels_per_meter = True, 6
bpy.ops.wm.save_as_mainfile(filepath={path!r})
"""


@pytest.fixture(scope="module")
def seen(profile, tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe_window")
    run_script(profile, ROOMS.format(path=str(folder / "rooms.blend")))
    scenarios = "add_volume spheres select lasso_toggle_undo mend_leak slice_plane other_tools reopen disable"
    return drive(profile, folder / "rooms.blend", *scenarios.split(), script="probe_window", screenshots=folder)


def test_x(seen):
    print(seen); assert 0


def test_preview(profile, tmp_path):
    run_script(profile, ROOMS.format(path=str(tmp_path / "rooms.blend")))
    seen = drive(profile, tmp_path / "rooms.blend", "views", "survives", script="preview_window", screenshots=tmp_path)
    print(seen); assert 0
