import bpy
import numpy as np
import pytest


def uvs(obj, name="Lightmap"):
    return np.array([uv.vector for uv in obj.data.uv_layers[name].uv])


def side(obj):
    return obj.data["gi_baker_unwrap"]["size"]


def texels(obj):
    """The area of a mesh of quads in its layout."""
    quads = uvs(obj).reshape(-1, 4, 2) * side(obj)
    a, b = quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]
    return np.abs(a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]).sum() / 2


def add(scene, name, data):
    obj = bpy.data.objects.new(name, data)
    scene.collection.objects.link(obj)
    obj.select_set(True)
    return obj


def link_cube(scene, cube, path):
    bpy.data.libraries.write(str(path), {cube})
    with bpy.data.libraries.load(str(path), link=True) as (_, linked):
        linked.objects = ["Cube"]
    scene.collection.objects.link(linked.objects[0])
    return linked.objects[0]


@pytest.mark.slow
def test_unwrapped_uvs_are_kept_until_they_go_stale(session, scene, cube, check):
    bpy.data.objects.remove(cube)
    bpy.ops.mesh.primitive_monkey_add(size=8)
    monkey = bpy.context.object
    assert bpy.ops.gi.unwrap() == {"FINISHED"}
    scene.gi_baker.lightmaps.keep_uvs = True
    bpy.ops.gi.bake()
    bake = session.outputs.last_bake(scene)
    assert bake.manifest.warnings == ()
    ours = uvs(monkey)
    bpy.ops.import_scene.gltf(filepath=str(bake.path / "scene.glb"))
    exported = uvs(bpy.context.object, 1)
    assert np.abs(exported[:, None] - ours).max(axis=2).min(axis=1).max() < 1e-5
    bpy.data.objects.remove(bpy.context.object)

    bpy.context.view_layer.objects.active = monkey
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.extrude_region_shrink_fatten(TRANSFORM_OT_shrink_fatten={"value": 0.1})
    assert ("stale-uvs", monkey.name) in [(warning.code, warning.object) for warning in check().warnings]


def test_unwrap_follows_scale_and_density(scene, cube):
    cube.scale, cube.gi_baker.density = (-2, 1, 0.5), 2
    cube.modifiers.new("Array", "ARRAY")
    bpy.context.view_layer.update()
    bpy.ops.gi.unwrap()
    assert texels(cube) == pytest.approx(2 * (8 + 4 + 2) * 8**2, rel=0.01)


def test_unwrap_lowers_the_density_to_fit_one_atlas(extension, scene, cube):
    scene.gi_baker.lightmaps.texels_per_meter, scene.gi_baker.lightmaps.atlas_size = 500, 64
    bpy.ops.gi.unwrap()
    assert side(cube) <= 64 and texels(cube) > 0.35 * 64**2
    assert uvs(cube).min() > 0 and uvs(cube).max() < 1
    triangles = uvs(cube)[[list(triangle.loops) for triangle in cube.data.loop_triangles]]
    assert extension("gi_addon.atlas.handmade").overlap(triangles) == 0


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize("mode", ["OBJECT", "EDIT"])
def test_unwrap_leaves_other_uv_maps_alone(cube, count, mode):
    cube.data.uv_layers.remove(cube.data.uv_layers[0])
    names = [cube.data.uv_layers.new(name=f"UV{number}").name for number in range(count)]
    if names:
        cube.data.uv_layers.active_index = count - 1
    before = [uvs(cube, name) for name in names]
    bpy.ops.object.mode_set(mode=mode)
    for _ in range(2):
        bpy.ops.gi.unwrap()
    assert cube.mode == mode
    bpy.ops.object.mode_set(mode="OBJECT")
    layers = cube.data.uv_layers
    assert layers.keys() == [*(names or ["UVMap"]), "Lightmap"]
    assert layers.active_index == max(count - 1, 0) and layers[0].active_render
    assert np.array_equal([uvs(cube, name) for name in names], before)
    assert texels(cube) == pytest.approx(24 * 4**2)


def test_unwrap_names_what_it_refuses(extension, scene, cube, tmp_path):
    linked = link_cube(scene, cube, tmp_path / "library.blend")
    full, empty = add(scene, "Full", cube.data.copy()), add(scene, "Empty", bpy.data.meshes.new("Empty"))
    for _ in range(7):
        full.data.uv_layers.new()
    objects = [cube, add(scene, "Twin", cube.data), full, empty, linked]
    count, remarks = extension("gi_addon.editing.unwrapping").unwrap_objects(scene, objects)
    assert count == 1
    for remark, cause in zip(remarks, ("8 UV maps", "no faces", "linked"), strict=True):
        assert cause in remark
    bpy.ops.gi.select(name="Full")
    with pytest.raises(RuntimeError, match="'Full' was not unwrapped"):
        bpy.ops.gi.unwrap()


def test_settings_are_copied_to_like_objects(scene, cube):
    other, lamp = add(scene, "Other", cube.data), add(scene, "Lamp", scene.objects["Light"].data)
    cube.gi_baker.mode, cube.gi_baker.density, cube.gi_baker.cast, cube.gi_baker.lod_level = "vertex", 2, "no", 3
    bpy.ops.gi.copy_settings()
    copied = other.gi_baker
    assert (copied.mode, copied.density, copied.cast, copied.lod_level) == ("vertex", 2, "no", 0)
    assert lamp.gi_baker.mode == "inherit"
    bpy.context.view_layer.objects.active = scene.objects["Light"]
    bpy.context.object.gi_baker.lamp.mode = "indirect"
    bpy.ops.gi.copy_settings()
    assert (lamp.gi_baker.lamp.mode, other.gi_baker.lamp.mode) == ("indirect", "baked")


def test_select_copes_with_linked_hidden_and_deleted_objects(scene, cube, tmp_path):
    linked = link_cube(scene, cube, tmp_path / "library.blend")
    for name, wanted in (linked.name_full, linked), ("Cube", cube):
        bpy.ops.gi.select(name=name)
        assert bpy.context.selected_objects == [wanted] and bpy.context.object == wanted
    bpy.ops.object.mode_set(mode="EDIT")
    assert bpy.ops.gi.select(name="Gone") == {"CANCELLED"}
    assert cube.mode == "EDIT"
    lamp = scene.objects["Light"]
    lamp.hide_set(True)
    bpy.ops.gi.select(name="Light")
    assert bpy.context.view_layer.objects.active == lamp and lamp.hide_get()
