"""Turn any directional layer into the one linear term that Godot and Unity decode."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt

from ...atlas.raster import rasterise
from ...encodings.layers import LAYERS, best_for_linear_fit
from ...encodings.layers.field import Shading
from ...geometry.tangents import frames
from ...geometry.triangles import interpolate
from ...util.arrays import Array, length, luminance, slices, unit
from ...util.typed_json import JsonObject
from ..output import Output
from ..source import Source, turn_on

_TILT = np.radians(30)  # typical of a normal map; the term is fitted there


@dataclass(frozen=True)
class Linear:
    """B(m) = lightmap × (1 + vector·m) / at_normal, per channel, for a normal m in Blender's world space."""

    vector: Array  # (height, width, channels, 3)
    at_normal: Array  # (height, width, channels): 1 + vector·n at the surface's own normal


def directional_layer(source: Source) -> str | None:
    """The baked layer that loses least."""
    return best_for_linear_fit(source.layers)


def note_flat_light(source: Source, out: Output) -> None:
    """For a target that got no directional layer."""
    materials = source.folder.scene.document.get("materials", ())
    if source.manifest.atlases and any("normalTexture" in material for material in materials):
        out.note(turn_on("sh", "baked light that follows normal maps"))


def linear_term(source: Source, atlas: int, layer: str, longest: float, grey: bool = False) -> Linear:
    """No vector is longer than `longest`; the slope along the surface is the last to give way."""
    surfaces, light, values = source.bake.surfaces, source.image(atlas, "irradiance"), source.image(atlas, layer)
    rows, bumpy = np.flatnonzero(surfaces.atlas == atlas), _normal_mapped(source)
    covered = rasterise(surfaces.lookup[rows], (light.shape[1], light.shape[0]))
    vector = np.empty((len(covered.xy), 1 if grey else 3, 3), np.float32)
    at_normal = np.empty(vector.shape[:2], np.float32)
    for part in slices(len(vector), 2**17):
        (x, y), triangle, weights = covered.xy[part].T, rows[covered.triangle[part]], covered.weights[part]
        normal = unit(interpolate(surfaces.normals[triangle], weights))
        frame = frames(normal, interpolate(surfaces.tangents[triangle], weights)).astype(np.float32)
        across, along = _slopes(layer, values[y, x], light[y, x], frame, grey)
        # Engines flip the normal on a back face, which a slope along it would turn black.
        along *= bumpy[triangle, None]
        across *= (longest / np.maximum(length(across), longest))[..., None]
        spare = np.maximum(longest**2 - length(across) ** 2, 0)
        along = np.clip(along, 0, spare / (longest**2 + np.sqrt(longest**4 - (longest**2 - 1) * spare)))
        at_normal[part] = 1 / (1 - along)
        vector[part] = (across + along[..., None] * frame[:, None, 2]) * at_normal[part, :, None]

    number = np.full(light.shape[:2], -1, np.int32)
    number[covered.xy[:, 1], covered.xy[:, 0]] = np.arange(len(vector))
    nearest = number[tuple(distance_transform_edt(number < 0, return_distances=False, return_indices=True))]
    return Linear(vector[nearest], at_normal[nearest])


def _slopes(layer: str, values: Array, light: Array, frame: Array, grey: bool) -> tuple[Array, Array]:
    """g in B(m) = light × (1 + g·(m − n)): its (n, c, 3) part across the normal, and (n, c) along it."""
    sides = np.stack([frame[:, 0], -frame[:, 0], frame[:, 1], -frame[:, 1]])
    tilted = np.float32(np.sin(_TILT)) * sides + np.float32(np.cos(_TILT)) * frame[:, 2]
    seen = np.stack([LAYERS[layer].decode(values, Shading(normal, frame, light)) for normal in tilted])
    if grey:
        seen, light = luminance(seen)[..., None], luminance(light)[..., None]
    ratio = np.where(light > 1e-6, seen / np.maximum(light, 1e-6), 1)
    across = np.einsum("knc,knx->ncx", ratio, sides) / (2 * np.sin(_TILT))
    return across, (1 - ratio.mean(axis=0)) / (1 - np.cos(_TILT))


def _normal_mapped(source: Source) -> Array:
    """Per triangle of `Bake.surfaces`: whether it has a normal map and is opaque. Cut-outs are seen from behind."""
    document = source.folder.scene.document
    meshes = (
        document["meshes"][document["nodes"][instance.node]["mesh"]] for instance in source.manifest.lit_instances
    )
    primitives = [primitive for mesh in meshes for primitive in mesh["primitives"]]
    materials: list[JsonObject] = [document["materials"][p["material"]] if "material" in p else {} for p in primitives]
    flags = ["normalTexture" in material and material.get("alphaMode", "OPAQUE") == "OPAQUE" for material in materials]
    return np.repeat(flags, [document["accessors"][primitive["indices"]]["count"] // 3 for primitive in primitives])
