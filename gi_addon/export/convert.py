"""Encodings that a target needs, from those that were baked. All vectors are in Blender's world space."""

import numpy as np

from ..atlas.raster import rasterise
from ..basis.rnm import BASIS
from ..geometry.arrays import Array, dot, unit
from ..geometry.tangents import frames
from ..geometry.triangles import interpolate
from ..lightmaps.texels import dilate
from .source import Sheet, Source

_DIRECTIONAL = ("sh", "dominant", "rnm")  # the most faithful first


def directional_layer(source: Source) -> str | None:
    """The layer that `linear_light` reads."""
    return next((layer for layer in _DIRECTIONAL if layer in source.layers), None)


def surface_normals(source: Source, sheet: Sheet) -> Array:
    """(height, width, 3) unit normals; a texel outside every chart takes its nearest chart's."""
    return unit(_painted(source, sheet, source.bake.surfaces.normals))


def linear_light(source: Source, sheet: Sheet) -> tuple[Array, Array, Array] | None:
    """The (h, w, 3) irradiance, (h, w, 3 axes, 3 colours) slope and (h, w, 3) normal of a sheet.

    B(m) = irradiance + slope·(m − normal). None if no directional layer was baked.
    """
    if not (layer := directional_layer(source)):
        return None
    irradiance, image = source.image(sheet, "irradiance"), source.image(sheet, layer)
    normal = surface_normals(source, sheet)
    if layer == "sh":
        slope = image[..., 3:].reshape(*image.shape[:2], 3, 3)
    elif layer == "dominant":
        radiance, direction = image[..., :3], unit(image[..., 3:6])
        sky = np.maximum(irradiance - radiance * np.maximum(dot(direction, normal), 0)[..., None], 0)
        slope = direction[..., None] * radiance[..., None, :] + normal[..., None] * sky[..., None, :] / 2
    else:
        tangent = _painted(source, sheet, source.bake.surfaces.tangents)
        frame = frames(normal.reshape(-1, 3), tangent.reshape(-1, 4)).reshape(*normal.shape, 3)
        # The maps were scaled by 1.27 under an even sky and by 1.73 under a lamp, and the slope along the
        # normal is ½ or 1 of the light. They do not record which, so take the middle.
        lateral = BASIS.T[:2] @ image.reshape(*image.shape[:2], 3, 3) / 1.5
        slope = frame.swapaxes(-1, -2) @ np.concatenate([lateral, 0.75 * irradiance[..., None, :]], axis=-2)
    return irradiance, slope, normal


def _painted(source: Source, sheet: Sheet, values: Array) -> Array:
    """(height, width, k) from the (t, 3, k) values at every baked triangle's corners."""
    width, height = source.sheets[sheet]["size"]
    rows = source.triangles(sheet)
    lookup, values = source.bake.surfaces.lookup[rows], values[rows]
    if sheet == "vertex":
        texel, values = lookup[..., 0].astype(int).ravel(), values.reshape(-1, values.shape[-1])
    else:
        covered = rasterise(lookup, (width, height))
        texel, values = covered.xy @ (1, width), interpolate(values[covered.triangle], covered.weights)
    index = np.full(height * width, -1, np.int32)
    index[texel] = np.arange(len(texel))
    return values.astype(np.float32)[dilate(index.reshape(height, width))]
