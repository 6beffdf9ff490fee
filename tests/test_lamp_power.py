"""What the manifest tells an engine of a lamp is what Cycles did with it."""

import bpy
import numpy as np
import pytest
from pytest import approx
from support import build

HEIGHT = 3
PER_WATT = {"SUN": 1 / np.pi, "AREA": 1 / (np.pi * HEIGHT) ** 2, "POINT": 1 / (2 * np.pi * HEIGHT) ** 2}
PER_WATT["SPOT"] = PER_WATT["POINT"]


def emission(light):
    light.use_nodes = True
    return light.node_tree.nodes["Emission"]


def plain_nodes(obj):
    inputs = emission(obj.data).inputs
    inputs["Color"].default_value, inputs["Strength"].default_value = (1, 0.5, 0.2, 1), 3


def blackbody(obj):
    build.feed(obj.data, emission(obj.data).inputs["Color"], "Blackbody").inputs[0].default_value = 3000


def object_colour(obj):
    obj.color = 0.2, 0.4, 0.8, 1
    build.feed(obj.data, emission(obj.data).inputs["Color"], "ObjectInfo", "Color")


def unnormalised(obj):
    obj.data.normalize, obj.scale = False, (2, 2, 2)


def everything(obj):
    obj.data.exposure, obj.data.use_temperature, obj.data.temperature = 1.5, True, 9000
    blackbody(obj)


def unplugged(obj):
    emission(obj.data).mute = True


def no_diffuse(obj):
    obj.visible_diffuse = False


@pytest.mark.parametrize("kind", PER_WATT)
@pytest.mark.parametrize(
    "scale", [plain_nodes, blackbody, object_colour, unnormalised, everything, unplugged, no_diffuse]
)
def test_power_and_colour_give_the_baked_light(bake, kind, scale):
    build.plane(size=0.2)
    size = {"SUN": {"angle": 0.1}, "AREA": {"size": 0.1}}.get(kind, {"shadow_soft_size": 0.1})
    scale(build.lamp(kind, "Lamp", 100, (0, 0, HEIGHT), color=(1, 0.9, 0.8), **size))
    result = bake(bounces=0)
    (lamp,) = result.manifest["lamps"]
    told = np.multiply(lamp["color"], lamp["power"] * PER_WATT[kind])
    assert told == approx(result.rgb((0, 0, 0)), rel=0.02, abs=1e-6)
    assert told.any() == (scale not in (unplugged, no_diffuse))


def test_a_lamp_that_varies_with_direction_keeps_its_flux(bake):
    build.plane()
    light = build.lamp("POINT", "Lamp", 100, (0, 0, HEIGHT), shadow_soft_size=0.01).data
    half = build.feed(light, emission(light).inputs["Strength"], "Math", operation="GREATER_THAN")
    half.inputs[1].default_value = 0
    build.feed(light, build.feed(light, half.inputs[0], "SeparateXYZ").inputs[0], "NewGeometry", "Incoming")
    assert bake().manifest["lamps"][0]["power"] == approx(50, rel=0.02)


@pytest.mark.parametrize("spread", [30, 90, 150])
def test_a_narrow_area_lamp_is_told_by_its_axis_and_keeps_its_flux(bake, spread):
    build.plane(size=0.1)
    build.lamp("AREA", "Lamp", 100, (0, 0, HEIGHT), size=0.02, spread=np.radians(spread))
    result = bake(bounces=0, texels_per_meter=100)
    (lamp,) = result.manifest["lamps"]
    assert lamp["power"] * PER_WATT["AREA"] == approx(result.at((0, 0, 0)), rel=0.03)
    assert lamp["power"] * (1 - np.cos(lamp["spot_angle"] / 2)) == approx(100)


def test_an_ignored_prefabs_lamp_is_left_out(bake):
    build.plane()
    kit = build.collection("Kit", linked=False)
    sun = build.sun()
    kit.objects.link(sun)
    bpy.context.scene.collection.objects.unlink(sun)
    for name in ("Lit", "Dark"):
        prefab = build.link(name, None, instance_type="COLLECTION", instance_collection=kit)
    prefab.gi_baker.mode = "ignore"
    result = bake()
    assert result.at((0, 0, 0)) == approx(1, rel=0.01)
    assert [lamp["name"] for lamp in result.manifest["lamps"]] == ["Lit/Sun"]
    assert "Dark/Sun" in [entry["object"] for entry in result.manifest["left_out"]]
