"""Which GPUs a bake takes, and where OSL runs."""

import _cycles
import bpy
import pytest
from pytest import approx
from support import build

from gi_addon import InputError
from gi_addon.cycles.devices import Gpu, choose_gpus, needs_osl
from gi_addon.jobs.job import ticked_gpus
from gi_addon.settings.schema import BakeSettings

CARDS = "RTX 4090", "RTX 3060"
FOUND = {
    backend: [Gpu(backend, f"{backend}{n}", name) for n, name in enumerate(CARDS)] for backend in ("OPTIX", "CUDA")
}
FOUND |= {"HIP": [], "ONEAPI": [Gpu("ONEAPI", "arc", "Arc A770")]}


@pytest.mark.parametrize(
    ("settings", "ticked", "osl", "wanted"),
    [
        ({}, [], False, ["OPTIX0", "OPTIX1"]),
        ({}, ["CUDA1"], False, ["CUDA1"]),
        ({"device": "gpu"}, ["arc"], False, ["arc"]),
        ({}, ["unplugged"], False, ["OPTIX0", "OPTIX1"]),
        ({"backend": "cuda"}, ["OPTIX1"], False, ["CUDA0", "CUDA1"]),
        ({"backend": "cuda"}, ["CUDA1"], False, ["CUDA1"]),
        ({"gpus": ("0",)}, ["CUDA1"], False, ["CUDA0"]),
        ({"gpus": ("3060",)}, [], False, ["OPTIX1"]),
        ({"gpus": ("arc",)}, [], False, ["arc"]),
        ({}, ["CUDA1"], True, []),
        ({}, [], True, []),
        ({"device": "gpu"}, [], True, ["OPTIX0", "OPTIX1"]),
    ],
)
def test_the_settings_come_first_and_then_the_preferences(settings, ticked, osl, wanted):
    assert [gpu.id for gpu in choose_gpus(FOUND, BakeSettings(**settings), ticked, osl)] == wanted


@pytest.mark.parametrize(
    ("settings", "osl", "message"),
    [
        ({"backend": "hip"}, False, "no hip GPU"),
        ({"gpus": ("2",)}, False, "0: RTX 4090; 1: RTX 3060"),
        ({"backend": "cuda"}, True, "OSL scripts, which CUDA cannot run"),
    ],
)
def test_a_wish_that_cannot_be_met_is_an_error(settings, osl, message):
    with pytest.raises(InputError, match=message):
        choose_gpus(FOUND, BakeSettings(**settings), [], osl)


def test_only_the_ticks_of_the_chosen_backend_count():
    preferences = bpy.context.preferences.addons["cycles"].preferences
    try:
        for name, kind, use in (("a", "CUDA", True), ("b", "CUDA", False), ("c", "OPTIX", True), ("d", "CPU", True)):
            device = preferences.devices.add()
            device.id, device.type, device.use = name, kind, use
        preferences.compute_device_type = "NONE"
        assert ticked_gpus() == []
        preferences.compute_device_type = "CUDA"
        assert ticked_gpus() == ["a"]
    finally:
        preferences.compute_device_type = "NONE"
        preferences.devices.clear()


def test_an_osl_script_gives_light(scene, bake, tmp_path):
    scene.render.engine, scene.cycles.shading_system = "CYCLES", True
    material = build.material("Emission", Color=0)
    build.box("Cell", 2, inward=True, material=material)
    assert not needs_osl(scene)
    (tmp_path / "tint.osl").write_text("shader tint(output color Tint = 0) { Tint = color(0.25, 0.5, 1); }")
    assert _cycles.osl_compile(str(tmp_path / "tint.osl"), str(tmp_path / "tint.oso"))
    # The bpy module lacks the library by which Blender finds a script's sockets.
    node = material.node_tree.nodes.new("ShaderNodeScript")
    node.bytecode, node.bytecode_hash = (tmp_path / "tint.oso").read_text(), "tint"
    node.outputs.new("NodeSocketColor", "Tint")
    material.node_tree.links.new(node.outputs["Tint"], material.node_tree.nodes["Shader"].inputs["Color"])
    result = bake(device="auto", texels_per_meter=2)
    assert result.manifest["stats"]["device"] == "CPU"
    assert result.rgb((0, 0, -1)) == approx([0.25, 0.5, 1], rel=0.05)
