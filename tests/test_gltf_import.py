"""glTF from other writers: compression against their own decoders, and lamps against a viewer's closed forms."""

import base64
import json
import subprocess

import bpy
import DracoPy
import imagecodecs
import numpy as np
import pytest
from pytest import approx
from support import build
from support.baking import plan_open_scene
from support.programs import missing, require

import gi_addon
from gi_addon.gltf import meshopt
from gi_addon.gltf.light_units import RAW, STANDARD, VIEWER, decide
from gi_addon.scene import loading

DOWN = [-(0.5**0.5), 0, 0, 0.5**0.5]
LIGHTS = "KHR_lights_punctual"
# Streams from meshoptimizer's encoder, each with what its own decoder makes of it.
STREAMS = """
const {MeshoptEncoder: E, MeshoptDecoder: D} = require('meshoptimizer');
let seed = 1;
const random = () => (seed = seed * 48271 % 2147483647) / 2147483647;
const floats = (n, make) => Float32Array.from({length: n}, (_, i) => make(i));
const bytes = (array) => new Uint8Array(array.buffer), text = (array) => Buffer.from(array).toString('base64');
const units = (n, parts) => floats(4 * n, (i) => i % 4 < parts ? random() - 0.5 : 0).map(
  (v, i, all) => v / Math.hypot(...all.subarray(i - i % 4, i - i % 4 + 4)));
Promise.all([E.ready, D.ready]).then(() => {
  const rows = [], n = 777;
  const add = (packed, count, stride, mode, filter = 'NONE') => {
    const plain = new Uint8Array(count * stride);
    D.decodeGltfBuffer(plain, count, stride, packed, mode, filter);
    rows.push([text(packed), text(plain), count, stride, mode, filter]);
  };
  for (const version of [0, 1]) {
    const attribute = (data, stride, filter, count = n) =>
      add(E.encodeVertexBufferLevel(data, count, stride, 3, version), count, stride, 'ATTRIBUTES', filter);
    for (const [count, stride] of [[1, 4], [16, 8], [n, 12], [n, 64], [100, 256]]) {
      const size = count * stride, wave = (i) => Math.sin(i / stride / 9), noise = (i) => random() ** 9 * (i % 7) ** 3;
      attribute(bytes(floats(size / 4, wave)), stride, 'NONE', count);
      attribute(Uint8Array.from({length: size}, (_, i) => noise(i % stride)), stride, 'NONE', count);
      attribute(bytes(Uint16Array.from({length: size / 2}, (_, i) => 9e3 * wave(i))), stride, 'NONE', count);
      attribute(bytes(Uint32Array.from({length: size / 4}, () => random() * 256 << 13)), stride, 'NONE', count);
    }
    for (const [stride, bits] of [[4, 6], [4, 8], [8, 12]]) {
      attribute(E.encodeFilterOct(units(n, 3), n, stride, bits), stride, 'OCTAHEDRAL');
      attribute(E.encodeFilterColor(floats(4 * n, random), n, stride, bits), stride, 'COLOR');
    }
    attribute(E.encodeFilterQuat(units(n, 4), n, 8, 12), 8, 'QUATERNION');
    attribute(E.encodeFilterExp(floats(3 * n, () => (random() - 0.5) * 99), n, 12, 15), 12, 'EXPONENTIAL');
  }
  const grid = Array.from({length: 6 * n}, (_, i) => (i / 6 | 0) + [0, 1, 20, 20, 1, 21][i % 6]);
  const ordered = Uint32Array.from(grid);
  E.reorderMesh(ordered, true, false);
  const soups = [9, 60000].map((top) => Array.from({length: 3 * n}, () => random() * top));
  for (const list of [grid, [...ordered, ...ordered], ...soups])
    for (const Kind of [Uint16Array, Uint32Array])
      for (const mode of ['TRIANGLES', 'INDICES']) {
        const stride = Kind.BYTES_PER_ELEMENT;
        add(E.encodeGltfBuffer(bytes(Kind.from(list)), list.length, stride, mode), list.length, stride, mode);
      }
  console.log(JSON.stringify(rows));
});"""
GLTFPACK = "process.argv.splice(1, 0, ''); import(require.resolve('gltfpack').replace(/library.js$/, 'cli.js'))"


def node(script, *arguments):
    done = subprocess.run([require("node"), "-e", script, "--", *arguments], capture_output=True, text=True)
    if "Cannot find module" in done.stderr:
        missing("npm's gltfpack and meshoptimizer are not on NODE_PATH")
    assert done.returncode == 0, done.stderr
    return done.stdout


def embedded(data):
    return {"byteLength": len(data), "uri": "data:application/octet-stream;base64," + base64.b64encode(data).decode()}


def floor(folder, light=None, generator="", **more):
    """4 m wide, with a lamp 2 m above it."""
    points = np.float32([(-2, 0, 2), (2, 0, 2), (2, 0, -2), (-2, 0, 2), (2, 0, -2), (-2, 0, -2)])
    document = {
        "asset": {"version": "2.0", "generator": generator},
        "scenes": [{"nodes": [0, 1]}],
        "nodes": [{"mesh": 0, "name": "Floor"}, {"rotation": DOWN, "translation": [0, 2, 0]}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 6, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 72}],
        "buffers": [embedded(points.tobytes())],
    }
    if light:
        document |= {"extensionsUsed": [LIGHTS], "extensions": {LIGHTS: {"lights": [light]}}}
        document["nodes"][1]["extensions"] = {LIGHTS: {"light": 0}}
    (folder / "floor.gltf").write_text(json.dumps(document | more))
    return folder / "floor.gltf"


def test_meshopt_streams_decode_as_meshoptimizer_decodes_them():
    rows = json.loads(node(STREAMS))
    assert len(rows) == 72
    for packed, plain, count, stride, mode, kind in rows:
        packed, plain = base64.b64decode(packed), base64.b64decode(plain)
        found = meshopt.decode(packed, count, stride, mode, kind)
        if kind in ("NONE", "EXPONENTIAL"):
            assert found == plain, (count, stride, mode)
        else:  # these may round either way
            dtype = f"<{'u' if kind == 'COLOR' else 'i'}{stride // 4}"
            assert np.abs(np.frombuffer(found, dtype).astype(int) - np.frombuffer(plain, dtype)).max() <= 1, kind
        with pytest.raises((ValueError, LookupError, StopIteration)):
            meshopt.decode(packed[:-5], count, stride, mode, kind)


def corners():
    """Rows of position, normal and UV, at the middle of each triangle in the world."""
    level = plan_open_scene({}).level
    (instance,) = level.instances
    mesh = level.meshes[instance.mesh]
    position = mesh.positions @ instance.matrix[:3, :3].T + instance.matrix[:3, 3]
    return np.concatenate([position, mesh.normals, mesh.uvs["UVMap"]], axis=-1).mean(axis=1)


@pytest.mark.parametrize(("name", "flags"), [("a #1 %20é.glb", "-c"), ("b.gltf", "-cc"), ("c.glb", "-cz")])
def test_a_file_from_gltfpack(scene, tmp_path, name, flags):
    (tmp_path / "my bricks.png").write_bytes(imagecodecs.png_encode(np.zeros((3, 5, 3), np.uint8)))
    surface = build.material("BsdfPrincipled")
    build.feed(surface, "Base Color", "TexImage", image=bpy.data.images.load(str(tmp_path / "my bricks.png")))
    ball = build.sphere(location=(1, 2, 3), material=surface)
    build.set_uvs(ball, "UVMap", lambda p: p[:, :2] / 2 + 0.5)
    build.lamp("POINT", "Bulb", 35.5)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "plain.gltf"), export_format="GLTF_SEPARATE", export_lights=True)
    before = corners()
    node(GLTFPACK, "-i", tmp_path / "plain.gltf", "-o", tmp_path / name, flags, "-tr", "-vtf")
    assert b"_meshopt_compression" in (tmp_path / name).read_bytes()
    loading.load(tmp_path / name, False)
    after = corners()
    assert len(after) == len(before)
    assert np.abs(after[:, None] - before).max(axis=2).min(axis=0).max() < 0.02
    assert [image.size[:] for image in bpy.data.images if image.source == "FILE"] == [(5, 3)]
    assert bpy.data.lights[0].energy == approx(35.5)


def draco_quad(folder, cut=None):
    """Every attribute is a function of position, so the order of vertices does not matter."""
    points = np.float32([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
    x, y, zero = points.T
    attributes = {
        "NORMAL": np.column_stack([0.6 * x, zero, 1 - 0.2 * x]),
        "TEXCOORD_0": np.column_stack([x, y]),
        "TEXCOORD_1": np.uint16(np.column_stack([y, x]) * 13107),
        "COLOR_0": np.uint8(np.column_stack([x, y, zero, zero + 1]) * 255),
        "JOINTS_0": np.uint8(np.column_stack([x, zero, zero, zero])),
        "WEIGHTS_0": np.column_stack([zero + 1, zero, zero, zero]),
    }
    generic = dict(enumerate(attributes.values(), 3))
    data = DracoPy.encode(points, np.uint32([(0, 1, 2), (0, 2, 3)]), generic_attributes=generic)
    decoded = DracoPy.decode(data)
    ids = dict(zip(attributes, generic, strict=True))
    ids["POSITION"] = decoded.get_attribute_by_type(DracoPy.AttributeType.POSITION)["unique_id"]
    target = np.float32(decoded.points * (0, 0.5, 0)).tobytes()
    accessors = [
        {"componentType": {1: 5121, 2: 5123, 4: 5126}[values.itemsize], "count": 4, "type": f"VEC{values.shape[1]}"}
        | {"normalized": name in ("TEXCOORD_1", "COLOR_0")}
        for name, values in (attributes | {"POSITION": points}).items()
    ]
    accessors += [{"componentType": 5123, "count": 6, "type": "SCALAR"}, accessors[-1] | {"bufferView": 1}]
    primitive = {"attributes": {name: n for n, name in enumerate(ids)}, "indices": 7, "targets": [{"POSITION": 8}]}
    primitive["extensions"] = {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": ids}}
    (folder / "my quad.bin").write_bytes(data[:cut])
    return floor(
        folder,
        extensionsUsed=list(primitive["extensions"]),
        extensionsRequired=list(primitive["extensions"]),
        scenes=[{"nodes": [0, 1]}],
        nodes=[{"mesh": 0, "skin": 0, "name": "Quad"}, {"name": "Left", "children": [2]}, {"name": "Right"}],
        skins=[{"joints": [1, 2]}],
        meshes=[{"primitives": [primitive]}],
        accessors=accessors,
        bufferViews=[{"buffer": 0, "byteLength": len(data)}, {"buffer": 1, "byteLength": 48}],
        buffers=[{"byteLength": len(data), "uri": "my%20quad.bin"}, embedded(target)],
    )


def test_every_attribute_of_a_draco_mesh(scene, tmp_path):
    assert not loading.load(draco_quad(tmp_path), False)
    quad = bpy.data.objects["Quad"]
    mesh, colors = quad.data, quad.data.color_attributes[0]
    assert len(mesh.polygons) == 2
    for loop in mesh.loops:
        vertex = mesh.vertices[loop.vertex_index]
        x, _, y = np.round(vertex.co)
        assert vertex.co[:] == approx((x, 0, y), abs=1e-3)
        assert mesh.corner_normals[loop.index].vector[:] == approx((0.6 * x, 0.2 * x - 1, 0), abs=0.01)
        assert [*mesh.uv_layers[0].uv[loop.index].vector] == approx([x, 1 - y])
        assert [*mesh.uv_layers[1].uv[loop.index].vector] == approx([0.2 * y, 1 - 0.2 * x])
        assert colors.data[vertex.index if colors.domain == "POINT" else loop.index].color[:] == approx((x, y, 0, 1))
        assert [quad.vertex_groups[entry.group].name for entry in vertex.groups] == ["Right" if x else "Left"]
        assert mesh.shape_keys.key_blocks[1].data[vertex.index].co.z == approx(1.5 * y, abs=1e-3)


def test_each_refusal_gives_its_true_reason(scene, tmp_path):
    def refusal(path):
        with pytest.raises(gi_addon.InputError) as caught:
            loading.load(path, False)
        return str(caught.value)

    for name, word in (("KHR_texture_basisu", "KTX2"), ("ACME_voxels", "without")):
        message = refusal(floor(tmp_path, extensionsUsed=[name], extensionsRequired=[name]))
        assert name in message and word in message and "damaged" not in message
    message = refusal(floor(tmp_path, buffers=[{"byteLength": 72, "uri": "floor%201.bin"}]))
    assert str(tmp_path / "floor 1.bin") in message and "damaged" not in message
    assert "damaged" in refusal(draco_quad(tmp_path, cut=30))
    assert "damaged" in refusal(floor(tmp_path, meshes=[7]))
    path = draco_quad(tmp_path)
    (tmp_path / "my quad.bin").unlink()
    assert "my quad.bin, which is missing" in refusal(path)


@pytest.mark.parametrize(
    "light",
    [
        {"type": "directional", "intensity": np.pi, "color": [1, 0.5, 0.25]},
        {"type": "point"},
        {"type": "point", "intensity": 20, "range": 2.6},
        {"type": "spot", "intensity": 20, "spot": {}},
        {"type": "spot", "intensity": 20, "range": 4, "spot": {"innerConeAngle": 0.3, "outerConeAngle": 0.7}},
    ],
    ids=lambda light: "-".join([light["type"], *light]),
)
def test_lamps_shine_as_in_a_viewer(bake, tmp_path, light):
    (notice,) = loading.load(floor(tmp_path, light), False)
    assert notice.code == "gltf-lights" and "as glTF viewers show them" in notice.message
    x = np.linspace(0, 1.9, 12)
    distance = np.hypot(x, 2)
    expected = np.full(len(x), light.get("intensity", 1) / np.pi)
    if light["type"] != "directional":
        expected *= 2 / distance**3 * np.clip(1 - (distance / light.get("range", np.inf)) ** 4, 0, 1)
    if "spot" in light:
        inner, outer = np.cos([light["spot"].get("innerConeAngle", 0), light["spot"].get("outerConeAngle", np.pi / 4)])
        expected *= np.clip((2 / distance - outer) / (inner - outer), 0, 1) ** 2
    result = bake(texels_per_meter=24, samples=4, denoise="none")
    found, power = result.rgb(np.outer(x, (0.6, 0.8, 0))), result.manifest["lamps"][0]["power"]
    assert power == approx(light.get("intensity", 1) * (1 if light["type"] == "directional" else 4 * np.pi))
    assert found == approx(np.outer(expected, light.get("color", (1, 1, 1))), abs=0.015 * expected.max())


@pytest.mark.parametrize("mode", ["SPEC", "COMPAT", "RAW"])
@pytest.mark.parametrize("lamps", [{"SUN": 2.7}, {"POINT": 1000}, {"SUN": 1, "SPOT": 100 / 3, "POINT": 0}], ids=str)
def test_blender_s_lamps_come_back_in_any_mode(scene, tmp_path, mode, lamps):
    for kind, energy in lamps.items():
        build.lamp(kind, kind, energy)
    path = tmp_path / "lamps.glb"
    bpy.ops.export_scene.gltf(filepath=str(path), export_lights=True, export_import_convert_lighting_mode=mode)
    (notice,) = loading.load(path, False)
    assert "Blender wrote" in notice.message
    assert {light.type: light.energy for light in bpy.data.lights} == approx(lamps)


@pytest.mark.parametrize(
    ("generator", "intensity", "units"),
    [
        ("Khronos glTF Blender I/O v1.8.19", 1000, RAW),
        ("Khronos glTF Blender I/O v3.3.27", 1000, RAW),
        ("Khronos glTF Blender I/O v3.4.50", 54351.41306588226, STANDARD),
        ("Khronos glTF Blender I/O v4.5.51", 54351.41306588226 * 2**0.3, STANDARD),
        ("glTF-Transform v4.1.0", 54351.41306588226, STANDARD),
        ("glTF-Transform v4.1.0", 50000, VIEWER),
        ("gltfpack 0.24", 54351.4141, STANDARD),
        ("gltfpack 0.24", 20, VIEWER),
        ("THREE.GLTFExporter", 54351.41306588226, VIEWER),
    ],
)
def test_units_by_the_writer(generator, intensity, units):
    assert decide(generator, [{"type": "point", "intensity": intensity}])[0] is units


@pytest.mark.parametrize(
    ("generator", "choice", "strength"), [("", "blender", 2), ("Khronos glTF Blender I/O v4.5.51", "viewer", 1366)]
)
def test_the_setting_overrides_the_file(scene, tmp_path, generator, choice, strength):
    assert not loading.load(floor(tmp_path, {"type": "directional", "intensity": 1366}, generator), False, choice)
    assert bpy.data.lights[0].energy == approx(strength)


@pytest.mark.parametrize("choice", ["viewer", "blender"])
def test_emission_is_radiance_under_either_setting(bake, tmp_path, choice):
    glow = {"emissiveFactor": [1, 0.5, 0], "extensions": {"KHR_materials_emissive_strength": {"emissiveStrength": 3}}}
    glow["pbrMetallicRoughness"] = {"baseColorFactor": [0, 0, 0, 1]}
    meshes = [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}]
    loading.load(floor(tmp_path, materials=[glow], meshes=meshes), False, choice)
    build.plane("Lid", 0.1, (0, 0, 0.05), rotation_euler=(np.pi, 0, 0))
    assert bake(samples=256, bounces=0).rgb((0, 0, 0.05), "Lid") == approx((3, 1.5, 0), abs=0.1)


def test_hidden_nodes_and_other_scenes_stay_out(scene, tmp_path):
    off = {"children": [2], "extensions": {"KHR_node_visibility": {"visible": False}}}
    nodes = [{"mesh": 0, "name": "Floor"}, off, {"mesh": 0}, {"mesh": 0}]
    loading.load(floor(tmp_path, nodes=nodes, scenes=[{"nodes": [0, 1]}, {"nodes": [3]}]), False)
    assert [instance.name for instance in plan_open_scene({}).level.instances] == ["Floor"]


@pytest.mark.slow
def test_a_bake_and_a_relight_say_what_they_assumed(tmp_path):
    path = floor(tmp_path, {"type": "directional", "intensity": np.pi})
    volume = {"name": "v", "kind": "transfer", "center": [0, 0, 1], "size": [1, 1, 1], "resolution": [1, 1, 1]}
    settings = {"bake.samples": 4, "bake.gltf_lights": "blender", "lightmaps.texels_per_meter": 2, "volumes": [volume]}
    assert not gi_addon.bake(path, tmp_path / "bake", settings=settings)["warnings"]
    query = {"source": "irradiance", "position": [0, 0, 0]}
    assert gi_addon.sample(tmp_path / "bake", [query])[0] == approx([1 / 683] * 3, rel=0.02)
    relit = gi_addon.relight(tmp_path / "bake", path, tmp_path / "relit")
    assert "gltf-lights" in [warning["code"] for warning in relit["warnings"]]
    assert relit["relit"]["suns"][0]["light"] == approx([1] * 3)
