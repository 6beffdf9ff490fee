"""Any material receives light, and any lamp gives what Cycles renders."""

import bpy
import numpy as np
import pytest
from pytest import approx
from support import build
from support.baking import line

from examples.picture import render_passes


def in_group(material):
    """Move a one-node material's shader into a node group."""
    shader = material.node_tree.nodes["Shader"]
    group = bpy.data.node_groups.new("Group", "ShaderNodeTree")
    group.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
    inner = group.nodes.new(shader.bl_idname)
    inner.inputs[0].default_value = shader.inputs[0].default_value
    group.links.new(inner.outputs[0], group.nodes.new("NodeGroupOutput").inputs[0])
    build.feed(material, shader.outputs[0].links[0].to_socket, "Group", node_tree=group)
    return material


def test_every_material_reads_1_under_the_sky(bake):
    build.sky()
    plain = bpy.data.materials.new("No nodes")
    plain.use_nodes = False
    materials = [
        None,
        plain,
        in_group(build.matte(0.3)),
        build.material("BsdfAnisotropic"),
        build.material("BsdfPrincipled", Metallic=1),
        build.matte(0),
        build.matte((1, 0, 0)),
    ]
    for number, material in enumerate(materials):
        build.box(location=(2 * number, 0, 0), material=material)
    build.box(location=(-2, 0, 0)).data.materials.append(None)
    result = bake()
    assert result.rgb([(2 * number, 0, 0.5) for number in range(-1, 7)]) == approx(np.ones((8, 3)), rel=0.01)
    colors = [m.get("pbrMetallicRoughness", {}).get("baseColorFactor") for m in result.gltf["materials"]]
    assert [1, 0, 0, 1] in colors


IES = "IESNA:LM-63-1995\nTILT=NONE\n1 1000 1 4 1 1 2 0 0 0\n1 1 100\n0 20 40 90\n0\n20 5 15 0\n"


@pytest.mark.parametrize("kind", ["texture", "ies", "falloff", "area"])
def test_lamps_give_what_cycles_renders(scene, bake, tmp_path, kind):
    build.plane(material=build.matte(1))
    light = build.lamp({"area": "AREA", "texture": "SPOT"}.get(kind, "POINT"), "Lamp", 100, (0, 0, 2)).data
    light.use_nodes = True
    emission = light.node_tree.nodes["Emission"]
    if kind == "texture":
        light.spot_size, light.spot_blend = 2, 0
        picture = build.image([[(1, 0.1, 0.1, 1), (0.1, 0.1, 1, 1)]])
        texture = build.feed(light, emission.inputs["Color"], "TexImage", image=picture)
        build.feed(light, texture.inputs["Vector"], "TexCoord", "Normal")
    elif kind == "ies":
        text = bpy.data.texts.new("profile")
        text.write(IES)
        build.feed(light, emission.inputs["Strength"], "TexIES", ies=text)
    elif kind == "falloff":
        build.feed(light, emission.inputs["Strength"], "LightFalloff", "Constant").inputs[0].default_value = 1
    camera = bpy.data.cameras.new("Camera")
    camera.type, camera.ortho_scale = "ORTHO", 3
    scene.camera = build.link("Camera", camera, (0, 0, 1))
    rendered = render_passes(scene, (6, 6), 256, tmp_path)["Combined"].reshape(-1, 3)
    steps = np.linspace(-1.25, 1.25, 6)
    baked = bake(texels_per_meter=32, samples=32, bounces=0).rgb([(x, -y, 0) for y in steps for x in steps])
    assert rendered.max() > 1.2 * rendered.min()
    assert baked == approx(rendered, rel=0.02, abs=0.01 * float(rendered.max()))


@pytest.mark.parametrize("state", ["INCLUDE", "EXCLUDE"])
def test_a_lamp_linked_to_one_collection(bake, state):
    receivers = build.collection("Receivers", linked=False)
    chosen = build.collection("Chosen")
    receivers.children.link(chosen)
    receivers.collection_children[0].light_linking.link_state = state
    build.plane("Chosen", 2, collection=chosen)
    build.plane("Other", 2, (2, 0, 0))
    build.sun().light_linking.receiver_collection = receivers
    expected = [1, 0] if state == "INCLUDE" else [0, 1]
    assert bake().at([(0.95, 0, 0), (1.05, 0, 0)]) == approx(expected, abs=0.01)


def test_the_sun_through_glass(bake):
    build.sun()
    build.plane(size=(12, 4), material=build.matte(0))
    panes = [
        build.material("BsdfGlass", Color=1),
        build.material("BsdfPrincipled", Base_Color=(1, 0.25, 0), Transmission_Weight=1),
        in_group(build.material("BsdfGlass", Color=(1, 0, 0))),
    ]
    for x, pane in zip((-4, 0, 4), panes, strict=True):
        build.box("Pane", (2, 2, 0.02), (x, 0, 1), material=pane)
    result = bake()
    expected = np.array([(1, 1, 1), (1, 0.25, 0), (1, 0, 0)])
    assert result.rgb([(-4, 0, 0), (0, 0, 0), (4, 0, 0)], "Floor") == approx(expected, abs=0.01)
    assert any("KHR_materials_transmission" in m.get("extensions", ()) for m in result.gltf["materials"])


@pytest.mark.parametrize("how", ["ray visibility", "saved", "rule"])
def test_a_roof_that_casts_no_shadow(bake, how):
    build.sky()
    build.plane(size=2)
    roof = build.plane("Roof", 6, (0, 0, 0.5))
    roof.visible_shadow = how != "ray visibility"
    roof.gi_baker.cast = "no" if how == "saved" else "inherit"
    result = bake(objects=[{"match": "Roof", "cast": False}] if how == "rule" else [], layers=["ao"])
    assert [result.at((0, 0, 0), "Floor"), result.at((0, 0, 0), "Roof")] == approx([1, 1], rel=0.01)
    assert result.at((0, 0, 0), "Floor", "ao") == approx(1, rel=0.01)


def test_what_casts_no_shadow_still_glows(bake):
    build.sky()
    build.plane(size=1, material=build.matte(0))
    surface = build.glowing(0.9, 2)
    build.box("Shell", 4, inward=True, material=surface, visible_shadow=False)
    build.box("Sealed", 4, (0, 0, -400), inward=True, material=surface)
    result = bake(samples=256, bounces=0, texels_per_meter=4)
    assert result.at((0, 0, 0), "Floor") == approx(3, rel=0.015)
    assert result.at((0, 0, -402), "Sealed") == approx(2, rel=0.015)


@pytest.mark.parametrize("quality", ["draft", "preview", "final"])
def test_alpha_cut_leaves_cast_holes(bake, quality):
    build.sun()
    build.plane(size=2)
    build.leaves()
    result = bake(quality=quality, samples="auto", denoise="auto")
    assert result.at([(-0.5, 0, 0), (0.5, 0, 0)], "Floor") == approx([1, 0], abs=0.01)


def test_a_fog_volume_gets_no_lightmap(bake):
    build.sun()
    build.plane()
    fog = build.material("VolumeAbsorption", Color=0, Density=0.5)
    output = fog.node_tree.get_output_node("ALL")
    fog.node_tree.links.remove(output.inputs["Surface"].links[0])
    fog.node_tree.links.new(fog.node_tree.nodes["Shader"].outputs[0], output.inputs["Volume"])
    build.box("Fog", (2, 2, 1), (0, 0, 1), material=fog)
    result = bake()
    assert result.names == {"Floor"}
    assert result.at((0, 0, 0)) == approx(np.exp(-0.5), rel=0.02)


def test_a_normal_map_is_not_baked_in(bake):
    build.sun((1, 0, 1))
    surface = build.material("BsdfPrincipled")
    bumps = build.feed(surface, "Normal", "NormalMap")
    picture = build.image([[(0.9, 0.5, 0.8, 1), (0.1, 0.5, 0.8, 1)]], is_data=True)
    build.feed(surface, bumps.inputs["Color"], "TexImage", image=picture)
    build.set_uvs(build.plane(material=surface), "UVMap", lambda p: p[:, :2])
    result = bake(layers=["rnm"])
    for source in ("irradiance", "rnm"):
        assert result.at(line((-1.9, 0, 0), (1.9, 0, 0)), source=source) == approx(0.5**0.5, rel=0.005)
    assert "normalTexture" in result.gltf["materials"][0]


def test_a_very_bright_lamp_beside_a_black_box(bake):
    build.plane(size=2)
    build.box(size=0.5, location=(0.26, 0, 0.25), material=build.matte(0))
    build.lamp("POINT", "Lamp", 1e8, (0, 0, 0.01))
    result = bake(layers=["dominant", "rnm", "sh"], denoise="auto")
    random = np.random.default_rng(0)
    points, normals = random.uniform(-0.6, 0.6, (400, 3)) * (1, 1, 0.2), random.normal(size=(400, 3))
    for source in ("irradiance", "dominant", "rnm", "sh"):
        light = result.rgb(points, source=source, normal=normals)
        assert np.isfinite(light).all()
        assert light.min() >= 0
        assert light.max() > 10_000
