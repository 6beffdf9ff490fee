"""Copy Blender meshes into arrays."""

from collections.abc import Collection
from typing import TypedDict, Unpack

import bpy
import numpy as np

from ..geometry.mesh import Mesh
from ..geometry.triangles import area_vectors, edges
from ..settings.names import as_spelled
from ..util.arrays import Array, dot, length, unit
from ..util.memo import digest

SURFACES = ("MESH", "CURVE", "SURFACE", "FONT", "META")  # the object types that evaluate to a mesh
UNWRAP_NOTE = "gi_baker_unwrap"  # custom property that Unwrap leaves on a mesh


class UnwrapState(TypedDict, total=False):
    """The `Mesh` fields that tell whether Unwrap wrote a mesh's lightmap UVs, and if they still fit."""

    unwrapped_size: int
    stale: bool


def read(items: bpy.types.bpy_prop_collection, name: str, dtype: type, *shape: int) -> Array:
    """Ask for integers as `np.intc`: NumPy 1's `int32` is a C long on Windows, which Blender copies item by item."""
    values: Array = np.empty((len(items), *shape), dtype)
    items.foreach_get(name, values.ravel())
    return values


def has_area(corners: Array) -> Array:
    """Which (t, 3, 3) triangles are more than a point or a line, at single precision."""
    corners = corners.astype(np.float64)
    sides = edges(corners)
    with np.errstate(invalid="ignore"):
        return length(area_vectors(corners)) > 1e-7 * dot(sides, sides).max(axis=1)


def read_triangles(data: bpy.types.Mesh) -> tuple[Array, Array, Array]:
    """The (t, 3) loops, (t,) polygons and (t, 3, 3) corners of a mesh's triangles that have area."""
    loops = read(data.loop_triangles, "loops", np.intc, 3)
    polygons = read(data.loop_triangle_polygons, "value", np.intc)
    corners = read(data.vertices, "co", np.float32, 3)[read(data.loops, "vertex_index", np.intc)[loops]]
    keep = has_area(corners)
    return loops[keep], polygons[keep], corners[keep]


def read_normals(data: bpy.types.Mesh, loops: Array, corners: Array) -> Array:
    normals = read(data.corner_normals, "vector", np.float32, 3)[loops]
    face = unit(area_vectors(corners.astype(np.float64))).astype(np.float32)
    return np.where(length(normals)[..., None] > 0.5, unit(normals), face[:, None])


def read_mesh(
    data: bpy.types.Mesh, materials: tuple[str, ...], colors: Collection[str], **more: Unpack[UnwrapState]
) -> Mesh:
    """`colors` names the colour attributes to copy; "" is the mesh's default one."""
    loops, polygons, corners = read_triangles(data)
    names = [layer.name for layer in data.color_attributes]
    default = data.color_attributes.render_color_index
    render_color = names[default] if 0 <= default < len(names) else ""
    layers = {}
    for name in sorted({color or render_color for color in colors} & set(names)):
        layer = data.color_attributes[name]
        index = read(data.loops, "vertex_index", np.intc)[loops] if layer.domain == "POINT" else loops
        layers[name] = read(layer.data, "color", np.float32, 4)[index]
    return Mesh(
        data.name,
        corners,
        read_normals(data, loops, corners),
        np.clip(read(data.polygons, "material_index", np.intc)[polygons], 0, len(materials) - 1),
        materials,
        uvs={layer.name: np.nan_to_num(read(layer.uv, "vector", np.float32, 2)[loops]) for layer in data.uv_layers},
        colors=layers,
        render_uv=next((layer.name for layer in data.uv_layers if layer.active_render), ""),
        render_color=render_color,
        **more,
    )


def shape_digest(data: bpy.types.Mesh) -> str:
    """Changes whenever a vertex or a face does."""
    return digest(read(data.vertices, "co", np.float32, 3), read(data.loops, "vertex_index", np.intc))


def unwrap_state(data: bpy.types.ID, uv_layer: str) -> UnwrapState:
    """Of an original object's data."""
    note = data.get(UNWRAP_NOTE) if hasattr(data, "uv_layers") else None
    if note is None:
        return {}
    name = as_spelled(uv_layer, data.uv_layers.keys())
    if note.get("layer") != name or name not in data.uv_layers:
        return {}
    return {"unwrapped_size": note["size"], "stale": note["shape"] != shape_digest(data)}
