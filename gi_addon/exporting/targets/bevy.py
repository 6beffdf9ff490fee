"""Bevy: a glTF scene whose nodes say, in their extras, which components the plugin gives them."""

from collections.abc import Iterator

import numpy as np

from ...encodings.probes import readings, sh2
from ...probes.cloud import Cloud
from ...probes.grid import Grid
from ...probes.overlap import precedence
from ...store.glb import TO_GLTF, Glb
from ...util.arrays import Array
from ...util.typed_json import Json, JsonObject
from ..engines.lamps import punctual, shining
from ..engines.probes import static_volumes
from ..engines.scene import TURN, lod_ranges, renamed_scene, vertex_light_as_lightmap
from ..output import Output
from ..source import Source, file_stems

UNIT = 1.2 * 2**9.7  # what Bevy's default camera exposure divides by

# In Blender's space: glTF's +X, −X, +Y, −Y, +Z and −Z. Bevy does not turn a normal into the volume's frame.
_FACES = np.stack([TURN.T, -TURN.T], axis=1).reshape(6, 3)
_MOST_VOLUMES = 8  # in a view; Bevy's own limit
_CLOUD_SIDE = 32  # the most probes along a grid that replaces a cloud; more keep detail, in a larger texture
_LIGHTS = "KHR_lights_punctual"


def write(source: Source, out: Output) -> None:
    glb = renamed_scene(source)
    _add_lightmaps(source, out, glb)
    for node, (begin, end) in lod_ranges(source).items():
        _extras(glb, node)["range"] = [begin, end or 1e30]
    _add_volumes(source, out, glb)
    _add_lamps(source, out, glb)
    glb.write(out.path("scene.glb"))
    out.runtime("bevy", ".")
    out.runtime("LICENSE", "LICENSE")
    if len(source.layers) > 1:
        out.note("Bevy's lightmaps hold plain light only; the generic target has the other layers")


def _extras(glb: Glb, node: int) -> JsonObject:
    return glb.document["nodes"][node]["extras"].setdefault("gi_baker", {})


def _add_node(glb: Glb, name: str, matrix: Array, extras: JsonObject, **more: Json) -> None:
    node = {"name": name, "matrix": matrix.T.ravel().tolist(), "extras": {"gi_baker": extras}, **more}
    glb.document["scenes"][0].setdefault("nodes", []).append(glb.add("nodes", node))


def _add_lightmaps(source: Source, out: Output, glb: Glb) -> None:
    compress, pages = source.settings.compress, []
    for number, atlas in enumerate(source.manifest.atlases):
        light, format = source.image(number, "irradiance"), "bc6h" if compress else "rgba16f"
        texture = out.texture(f"lightmaps/{number}.ktx2", light, format, used=source.used(number))
        pages.append((texture["file"], np.divide(atlas.size, texture["size"])))
    for instance in source.manifest.instances:
        file, share = pages[instance.atlas]
        scale, offset = np.reshape(instance.scale_offset, (2, 2)) * share
        _extras(glb, instance.node).update(lightmap=file, rect=[*offset, *(offset + scale)])
    if (blocks := vertex_light_as_lightmap(source, glb)) is not None:
        # Neighbouring triangles there have nothing in common, which a block format cannot bear.
        file = out.texture("lightmaps/vertex.ktx2", blocks, "rgb9e5" if compress else "rgba16f")["file"]
        for vertex_lit in source.manifest.vertex_instances:
            _extras(glb, vertex_lit.node).update(lightmap=file, rect=[0, 0, 1, 1])


def _add_volumes(source: Source, out: Output, glb: Glb) -> None:
    chosen, cubes = source.settings.volume_format, list(_cubes(source, out))
    half = chosen == "half" or (chosen == "auto" and not source.settings.compress)
    if cubes and chosen == "bc6h":
        out.note("Bevy cannot count on BC6H as a 3D texture, so its volumes are RGB9E5")
    if len(cubes) > _MOST_VOLUMES:
        out.note(f"Bevy uses at most {_MOST_VOLUMES} volumes in a view, and the bake has {len(cubes)}")
    if not cubes and source.manifest.probe_instances:
        out.note("Probe-lit objects get no baked light; add a volume and bake again")
    for stem, (name, grid, faces) in zip(file_stems(name for name, _, _ in cubes), cubes, strict=True):
        x, y, z = grid.resolution
        voxels = faces.reshape(z, y, x, 3, 2, 3).transpose(3, 0, 4, 1, 2, 5).reshape(3 * z, 2 * y, x, 3)
        file = out.texture(f"volumes/{stem}.ktx2", voxels, "rgba16f" if half else "rgb9e5")["file"]
        matrix = grid.matrix
        matrix[:3, 3] = grid.center
        _add_node(glb, name, TO_GLTF @ matrix, {"volume": file})


def _cubes(source: Source, out: Output) -> Iterator[tuple[str, Grid, Array]]:
    """Each volume and cloud, with (probes, 6, 3) B towards `_FACES`."""
    for volume in precedence(static_volumes(source, out)):
        yield volume.name, volume.grid, readings(volume.encoding, volume.values, _FACES)
    for cloud in source.clouds.values():
        out.note("Bevy has no point clouds, so each became a volume around its probes")
        grid = _grid_around(cloud)
        yield cloud.name, grid, readings("sh2", cloud.blend(grid.positions())[:, : sh2.CHANNELS], _FACES)


def _grid_around(cloud: Cloud) -> Grid:
    """About twice as fine as the cloud, with its outermost probes on the cloud's bounds."""
    low, high = cloud.positions.min(axis=0), cloud.positions.max(axis=0)
    size = np.maximum(high - low, max(float((high - low).max()) / 4, 1.0))
    steps = np.clip(np.round(size / np.cbrt(size.prod() / (8 * len(cloud.positions)))), 1, _CLOUD_SIDE - 1)
    x, y, z = (steps + 1).astype(int).tolist()
    return Grid((low + high) / 2, np.eye(3), size * (1 + 1 / steps), (x, y, z))


def _add_lamps(source: Source, out: Output, glb: Glb) -> None:
    lights: list[JsonObject] = []
    for lamp in shining(source, out):
        light = punctual(lamp)
        entry: JsonObject = {
            "type": light.kind,
            "color": light.color.tolist(),
            "intensity": np.pi * light.energy * UNIT,
        }
        entry |= {"type": "directional"} if light.kind == "sun" else {"range": light.reach}
        if light.kind == "spot":
            entry["spot"] = {"innerConeAngle": light.inner, "outerConeAngle": light.outer}
        extras = {"baked": lamp.mode == "baked"}
        _add_node(glb, lamp.name, light.matrix, extras, extensions={_LIGHTS: {"light": len(lights)}})
        lights.append(entry)
    if lights:
        glb.document.setdefault("extensionsUsed", []).append(_LIGHTS)
        glb.document["extensions"] = {_LIGHTS: {"lights": lights}}
