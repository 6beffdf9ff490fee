"""USD lights against the closed forms of UsdLux."""

import zipfile

import bpy
import imagecodecs
import numpy as np
import pytest
from pytest import approx
from support import build

from gi_addon.scene import loading

SKY = """def DomeLight "Sky" {
float inputs:intensity = 0.5
float inputs:exposure = 2
color3f inputs:color = (1, 0.5, 0.25)
}"""


def prim(kind, name="Light", *lines, **inputs):
    types = {bool: "bool", str: "asset"}
    values = [f"{types.get(type(v), 'float')} inputs:{k} = {int(v) if v is True else v}" for k, v in inputs.items()]
    return "\n".join([f'def {kind} "{name}" {{', *values, *lines, "}"]).replace("inputs:file", "inputs:texture:file")


def moved(operation, value):
    return f'float3 xformOp:{operation} = {value}\nuniform token[] xformOpOrder = ["xformOp:{operation}"]'


def stage(folder, *prims, up="Z", unit=1, more=""):
    """With a floor of 1 m at the origin."""
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * 0.5 / unit
    points = list(map(tuple, (corners if up == "Z" else corners[:, [0, 2, 1]] * (1, 1, -1)).tolist()))
    faces = "int[] faceVertexCounts = [4]", "int[] faceVertexIndices = [0, 1, 2, 3]"
    floor = prim("Mesh", "Floor", *faces, f"point3f[] points = {points}", more)
    path = folder / "level.usda"
    path.write_text("\n".join([f'#usda 1.0\n(\nmetersPerUnit = {unit}\nupAxis = "{up}"\n)', floor, *prims]))
    return path


@pytest.mark.parametrize("up", "YZ")
def test_a_dome(bake, tmp_path, up):
    assert not loading.load(stage(tmp_path, SKY, up=up), False)
    assert bake().rgb((0, 0, 0)) == approx([2, 1, 0.5], rel=0.02)


def test_visible_domes_add_up(bake, tmp_path):
    hidden = prim("Xform", "Off", 'token visibility = "invisible"', prim("DomeLight", intensity=9))
    loading.load(stage(tmp_path, hidden, SKY, prim("DomeLight", "Fill")), False)
    assert bake().rgb((0, 0, 0)) == approx([3, 2, 1.5], rel=0.02)


def test_a_warm_dome(bake, tmp_path):
    loading.load(stage(tmp_path, prim("DomeLight", enableColorTemperature=True, colorTemperature=3000)), False)
    red, green, blue = bake().rgb((0, 0, 0))
    assert red > 1.5 * green > 3 * blue
    assert np.dot((red, green, blue), (0.2126, 0.7152, 0.0722)) == approx(1, rel=0.03)


def test_without_a_dome_there_is_no_sky(bake, tmp_path):
    loading.load(stage(tmp_path), False)
    result = bake()
    assert result.at((0, 0, 0)) == 0 and result.warnings("no-light")


def coarse(bake):
    """Cycles takes seconds to map a textured world at its own resolution."""
    bpy.context.scene.world.cycles.sampling_method = "MANUAL"
    bpy.context.scene.world.cycles.sample_map_resolution = 64
    return bake(samples=128, texels_per_meter=4)


def halves(path):
    """Red in its upper half, green in its left, and blue in its middle: towards the dome's +Y, +X and +Z."""
    pixels = np.zeros((64, 128, 3), np.uint8)
    pixels[:32, :, 0] = pixels[:, :64, 1] = pixels[:, 32:96, 2] = 255
    path.write_bytes(imagecodecs.png_encode(pixels))


@pytest.mark.parametrize(
    ("kind", "up", "turn", "expected"),
    [
        ("DomeLight", "Y", (0, 0, 0), (1, 0.5, 0.5)),
        ("DomeLight", "Y", (0, 0, 90), (0.5, 1, 0.5)),
        ("DomeLight", "Z", (0, 0, 0), (0.5, 0.5, 1)),
        ("DomeLight", "Z", (90, 0, 0), (1, 0.5, 0.5)),
        ("DomeLight_1", "Z", (0, 0, 0), (1, 0.5, 0.5)),
    ],
)
def test_a_dome_with_a_texture(bake, tmp_path, kind, up, turn, expected):
    halves(tmp_path / "sky.png")
    dome = prim(kind, "Sky", moved("rotateXYZ", turn), file="@sky.png@", exposure=1)
    assert not loading.load(stage(tmp_path, dome, up=up), False)
    assert coarse(bake).rgb((0, 0, 0)) / 2 == approx(expected, abs=0.03)


def test_a_dome_in_a_package(bake, tmp_path):
    halves(tmp_path / "sky.png")
    path = stage(tmp_path, prim("DomeLight", file="@sky.png@"), up="Y")
    with zipfile.ZipFile(tmp_path / "level.usdz", "w") as package:
        for file in (path, tmp_path / "sky.png"):
            package.write(file, file.name)
            file.unlink()
    assert not loading.load(tmp_path / "level.usdz", False)
    assert coarse(bake).rgb((0, 0, 0)) == approx((1, 0.5, 0.5), abs=0.03)


def test_what_blender_wrote_comes_back_as_it_was(bake, tmp_path):
    halves(tmp_path / "sky.png")
    world = build.sky()
    image = bpy.data.images.load(str(tmp_path / "sky.png"))
    build.feed(world, world.node_tree.nodes["Background"].inputs[0], "TexEnvironment", image=image)
    build.box(size=0.5)
    build.sun(strength=1)
    build.lamp("POINT", "Bulb", 20, (1, 0, 0))
    bpy.ops.wm.usd_export(filepath=str(tmp_path / "level.usdc"))
    points = np.eye(3) / 4
    before = coarse(bake).rgb(points)
    assert not loading.load(tmp_path / "level.usdc", False)
    assert coarse(bake).rgb(points) == approx(before, abs=0.04)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({}, 50000 * np.sin(np.radians(0.265)) ** 2),
        ({"intensity": np.pi, "normalize": True, "exposure": 1}, 2),
        ({"intensity": np.pi, "angle": 0}, 1),
    ],
)
def test_a_distant_light(bake, tmp_path, inputs, expected):
    loading.load(stage(tmp_path, prim("DistantLight", **inputs)), False)
    assert bake().at((0, 0, 0)) == approx(expected, rel=0.02)


@pytest.mark.parametrize("unit", [1, 0.01])
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("kind", ["SphereLight", "DiskLight", "RectLight"])
def test_a_lamp_of_radiance_100_in_any_unit(bake, tmp_path, kind, normalize, unit):
    """Its face of 0.04 π m², from 4 m, gives 100 · 0.04 / 16."""
    radius = 0.2 / unit
    size = {"width": radius * np.pi, "height": radius} if kind == "RectLight" else {"radius": radius}
    area = np.pi * radius**2 * (4 if kind == "SphereLight" else 1)
    power = {"intensity": 100 * area, "normalize": True} if normalize else {"intensity": 100}
    lamp = prim(kind, "Light", moved("translate", (0, 0, 4 / unit)), **size, **power)
    loading.load(stage(tmp_path, lamp, unit=unit), False)
    result = bake()
    assert np.ptp(result.decoder.surfaces.corners[..., 0]) == approx(1)
    assert result.at((0, 0, 0)) == approx(0.25, rel=0.02)


def test_lamps_of_one_name_keep_their_own_power(scene, tmp_path):
    lamps = [prim("SphereLight", intensity=n, normalize=True) for n in (1, 2, 3)]
    posts = [prim("Xform", f"Post{n}", moved("translate", (0, 0, n)), lamp) for n, lamp in enumerate(lamps, 1)]
    loading.load(stage(tmp_path, *posts, up="Y"), False)
    found = {round(-o.matrix_world.translation.y): o.data.energy for o in bpy.data.objects if o.type == "LIGHT"}
    assert found == approx({n: n * np.pi for n in (1, 2, 3)})


def test_display_color_tints_the_bounce(bake, tmp_path):
    loading.load(stage(tmp_path, prim("DomeLight"), more="color3f[] primvars:displayColor = [(1, 0.5, 0)]"), False)
    build.plane("Lid", 0.01, (0, 0, 0.02), rotation_euler=(np.pi, 0, 0))
    assert bake(samples=64).rgb((0, 0, 0.02), "Lid") == approx((1, 0.5, 0), abs=0.05)


def test_what_cannot_be_read_is_named(scene, tmp_path):
    prims = (
        prim("CylinderLight", "Tube"),
        prim("DomeLight", file="@sky.exr@"),
        'def "Room" (references = @room.usd@) {}',
    )
    found = {notice.code: notice.message for notice in loading.load(stage(tmp_path, *prims), False)}
    cone = prim("DiskLight", "Cone", "float inputs:shaping:cone:angle = 20")
    assert "/Cone" in loading.load(stage(tmp_path, cone), False)[0].message
    assert "/Tube" in found["unread-light"]
    assert "sky.exr" in found["missing-texture"] and "room.usd" in found["missing-library"]
