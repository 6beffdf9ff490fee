"""Neither engine runs here. Their files are read the way that their shaders and our scripts do."""

import base64
import json

import numpy as np
import pytest
import trimesh
from pytest import approx
from scipy.ndimage import map_coordinates
from support import proof, readers
from support.engines import LAMP_COLOR, export, level
from support.proof import to_gltf

from gi_addon.store.glb import Glb

pytestmark = pytest.mark.usefixtures("registered")


def filtered(image, place):
    """At coordinates from 0 to 1, in the order x, y[, z]."""
    at = (np.array(place)[::-1] * image.shape[:-1] - 0.5)[:, None]
    return np.array([map_coordinates(image[..., k], at, order=1, mode="nearest")[0] for k in range(image.shape[-1])])


def matrix_of(node):
    return np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T


def lightmap_uv(folder, spot):
    """The node of a spot, and its second UV there."""
    glb = Glb.read(folder / "scene.glb")
    node = next(node for node in glb.document["nodes"] if node["extras"].get("name") == spot.object)
    (primitive,) = glb.document["meshes"][node["mesh"]]["primitives"]
    positions, uv = (glb.accessor(primitive["attributes"][key]) for key in ("POSITION", "TEXCOORD_1"))
    rows = (glb.accessor(primitive["indices"]) if "indices" in primitive else np.arange(len(uv))).reshape(-1, 3)
    corners = trimesh.transform_points(positions, matrix_of(node))[rows]
    point = np.tile(to_gltf(spot.position), (len(rows), 1))
    nearest = np.linalg.norm(trimesh.triangles.closest_point(corners, point) - point, axis=1).argmin()
    return node, trimesh.triangles.points_to_barycentric(corners[[nearest]], point[:1])[0] @ uv[rows[nearest]]


@pytest.mark.parametrize("compress", [False, True])
def test_bevy_lightmaps(tmp_path, compress):
    yard, pixels, images = proof.proof("yard"), {}, {}
    export(yard.folder, "bevy", tmp_path, compress=compress)
    for spot in yard.spots:
        node, uv = lightmap_uv(tmp_path, spot)
        file, (low, high) = (
            node["extras"]["gi_baker"]["lightmap"],
            np.reshape(node["extras"]["gi_baker"]["rect"], (2, 2)),
        )
        if file not in images:
            images[file] = readers.texture(tmp_path / file)
        pixels[spot.label] = filtered(images[file], low + (high - low) * uv)[:3]
    proof.check_l_shadow(pixels)
    proof.check_instances_differ(pixels)
    proof.check_close(pixels, yard.sampled(), compress)


@pytest.mark.parametrize(("name", "source"), [("room", "volume:room"), ("cloud", "probes:cloud")])
def test_bevy_ambient_cubes(tmp_path, name, source):
    room, pixels = proof.proof("room"), {}
    export(room.folder, "bevy", tmp_path)
    node = next(node for node in readers.gltf(tmp_path / "scene.glb")["nodes"] if node["name"] == name)
    voxels = readers.texture(tmp_path / node["extras"]["gi_baker"]["volume"])
    whole = np.array(voxels.shape[2::-1])
    resolution = whole / (1, 2, 3)
    for spot in room.moving:
        unit = (np.linalg.inv(matrix_of(node)) @ [*to_gltf(spot.position), 1])[:3]
        at, normal = np.clip((unit + 0.5) * resolution, 0.5, resolution - 0.5) / whole, np.array(to_gltf(spot.normal))
        sides = [filtered(voxels, at + np.array([0, 0.5 * (normal[axis] < 0), axis / 3])) for axis in range(3)]
        pixels[spot.label] = normal**2 @ sides
    proof.check_walls(pixels)
    proof.check_close(pixels, room.sampled(source), compressed=name == "cloud")


def test_bevy_lamps_shine_only_where_the_bake_lacks_them(tmp_path):
    export(level("lamps", "baked").folder, "bevy", tmp_path / "baked")
    assert "extensions" not in readers.gltf(tmp_path / "baked/scene.glb")
    export(level("lamps", "indirect").folder, "bevy", tmp_path / "indirect")
    assert readers.gltf_errors(tmp_path / "indirect/scene.glb") == []
    lights = readers.gltf(tmp_path / "indirect/scene.glb")["extensions"]["KHR_lights_punctual"]["lights"]
    (point,) = (light for light in lights if light["type"] == "point")
    # Candela over π d² is the radiance of a white floor, which the camera's exposure divides.
    shown = point["intensity"] * np.array(point["color"]) / (np.pi * 1.5**2) / 998.096
    assert shown == approx(level("lamps", "baked").rgb((0, 0, 0), "Under POINT"), rel=0.03)


def to_unity(vector):
    return np.array(to_gltf(vector)) * (-1, 1, 1)


def test_unity_lightmaps_and_directions(tmp_path):
    yard, plain, directional = proof.proof("yard"), {}, {}
    export(yard.folder, "unity", tmp_path)
    described = json.loads((tmp_path / "level.gilevel").read_bytes())
    # Unity's textures and UVs start at the bottom.
    pages = [{role: readers.texture(tmp_path / file)[::-1] for role, file in p.items()} for p in described["pages"]]
    for spot in yard.spots:
        node, (u, v) = lightmap_uv(tmp_path, spot)
        entry = next(entry for entry in described["objects"] if entry["name"] == node["name"])
        scale, offset = np.reshape([entry["scaleOffset"][key] for key in "xyzw"], (2, 2))
        color, direction = (
            filtered(pages[entry["page"]][r], (u, 1 - v) * scale + offset) for r in ("color", "direction")
        )
        normal = to_unity(proof.TILT if spot.object == "Bumpy" else spot.normal)
        plain[spot.label] = color[:3]
        directional[spot.label] = color[:3] * (normal @ (direction[:3] - 0.5) + 0.5) / direction[3]
    proof.check_l_shadow(plain)
    proof.check_instances_differ(plain)
    proof.check_close(plain, yard.sampled())
    proof.check_close(directional, yard.sampled("sh"), compressed=True)
    # Unity's term is too shallow to fall off as fast as a sun does, so only its direction can be exact.
    assert directional["bumpy"][0] == approx(yard.sampled("sh")["bumpy"][0], rel=0.1)
    assert (direction[0] - 0.5) / (direction[2] - 0.5) == approx(1.5, rel=0.1) and direction[0] < 0.5


def test_unity_probes(tmp_path):
    room, pixels = proof.proof("room"), {}
    export(room.folder, "unity", tmp_path)
    packed = json.loads((tmp_path / "level.gilevel").read_bytes())["probes"]
    shapes = {"axes": (3,), "bounds": (2, 3), "links": (2,), "corners": (8,), "light": (3, 9)}
    axes, bounds, links, corners, light = (
        np.frombuffer(base64.b64decode(packed[key]), "<i4" if key in ("links", "corners") else "<f4").reshape(
            -1, *shape
        )
        for key, shape in shapes.items()
    )
    for spot in room.moving:
        at, node, (x, y, z) = axes @ to_unity(spot.position), 0, to_unity(spot.normal)
        while (axis := links[node, 0]) >= 0:
            node = links[node, 1] + (at[axis] > bounds[links[node, 1], 1, axis])
        share = (at - bounds[node, 0]) / (bounds[node, 1] - bounds[node, 0])
        weights = [np.prod([share[k] if corner >> k & 1 else 1 - share[k] for k in range(3)]) for corner in range(8)]
        harmonics = np.tensordot(weights, light[corners[links[node, 1]]], 1)
        pixels[spot.label] = harmonics @ (1, y, z, x, x * y, y * z, 3 * z * z - 1, x * z, x * x - y * y)
    proof.check_walls(pixels)
    proof.check_close(pixels, room.sampled("volumes"))


def test_unity_shadowmask(tmp_path):
    export(level("masked").folder, "unity", tmp_path)
    described = json.loads((tmp_path / "level.gilevel").read_bytes())
    (lamp,), (page,) = described["lamps"], described["pages"]
    assert (lamp["type"], lamp["baked"], lamp["intensity"]) == (1, False, approx(0.5))
    assert [lamp["forward"][key] for key in "xyz"] == approx([0, -1, 0], abs=1e-6)
    assert [lamp["color"][key] for key in "rgb"] == approx(LAMP_COLOR)
    mask = readers.texture(tmp_path / page["shadowmask"])[..., lamp["channel"]]
    assert mask.mean() == approx(0.75, abs=0.05)
