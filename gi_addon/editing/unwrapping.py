"""Write lightmap UVs onto original meshes. Unlike a bake, this edits the artist's data."""

from collections import defaultdict
from collections.abc import Iterable

import bpy
import numpy as np

from ..atlas.charts import Charts, unwrap
from ..atlas.density import automatic_density
from ..atlas.fitting import fit_to_grid
from ..atlas.packing import outlines, pack
from ..errors import InputError
from ..geometry.mesh import transform_normals
from ..geometry.triangles import areas
from ..scene.meshes import UNWRAP_NOTE, read, read_normals, read_triangles, shape_digest
from ..scene.properties import meters_per_unit, saved_settings
from ..scene.roles import Roles
from ..settings.loading import resolve
from ..settings.names import as_spelled
from ..settings.schema import Lightmaps, Settings
from ..util.arrays import Array, group_sum, length

_MOST_UV_MAPS = 8
_LONGEST_NAME = 63  # bytes
_SMALLEST_SIDE = 8  # the least that a bake gives to kept UVs


def unwrap_objects(scene: bpy.types.Scene, objects: Iterable[bpy.types.Object]) -> tuple[int, list[str]]:
    """Unwrap each object's base mesh into a square of its own, in Object Mode.

    Returns how many meshes were unwrapped, and a line on each that was refused or needs a look.
    """
    settings = resolve([saved_settings(scene)])
    name = settings.lightmaps.uv_layer
    if not 0 < len(name.encode()) <= _LONGEST_NAME:
        raise InputError(f"The UV Map setting must be a name of 1 to {_LONGEST_NAME} bytes")
    roles = Roles(scene, settings)
    users = defaultdict(list)
    for obj in objects:
        users[obj.data].append(obj)
    density = settings.lightmaps.texels_per_meter or _automatic_density(scene, settings, roles)

    count, remarks = 0, []
    for data, sharing in users.items():
        # A shared mesh gets the texels that its largest copy needs.
        obj = max(sharing, key=lambda obj: _scale(scene, obj, roles).prod())
        try:
            share = _unwrap_mesh(data, _scale(scene, obj, roles) * density, settings.lightmaps)
        except InputError as error:
            remarks.append(f"{obj.name!r} was not unwrapped: {error}")
            continue
        count += 1
        if share < 1:
            remarks.append(f"{obj.name!r} has {share:.0%} of the density, to fit one atlas; raise the atlas size")
        if (place := data.uv_layers.find(as_spelled(name, data.uv_layers.keys())) + 1) != 2:
            remarks.append(f"{name!r} is UV map {place} of {obj.name!r}; engines usually read the second")
    return count, remarks


def _scale(scene: bpy.types.Scene, obj: bpy.types.Object, roles: Roles) -> Array:
    """(3,) metres per unit of the mesh, times the object's density. A flattened axis keeps a trace of size."""
    axes = np.maximum(length(np.array(obj.matrix_world)[:3, :3].T), 1e-6)
    return axes * meters_per_unit(scene) * roles.density(obj)


def _automatic_density(scene: bpy.types.Scene, settings: Settings, roles: Roles) -> float:
    """From the whole scene's base meshes, so that it does not depend on what is selected."""
    lit = [obj for obj in scene.objects if obj.type == "MESH" and roles.lightmap_density(obj)]
    corners = {data: read_triangles(data)[2] for data in {obj.data for obj in lit}}
    area = sum(float(areas(corners[obj.data] * _scale(scene, obj, roles)).sum()) for obj in lit)
    return automatic_density(settings.preset, area) if area else settings.preset.density


def _unwrap_mesh(data: bpy.types.Mesh, texels_per_unit: Array, options: Lightmaps) -> float:
    """Returns the share of the density that fitted."""
    name, layers = as_spelled(options.uv_layer, data.uv_layers.keys()), data.uv_layers
    if data.library or data.override_library:
        raise InputError("its mesh is linked from another file; unwrap it there, or make it local")
    if name not in layers and len(layers) >= _MOST_UV_MAPS:
        raise InputError(f"it already has {_MOST_UV_MAPS} UV maps, the most that Blender allows; remove one")
    if name not in layers and name in data.attributes:
        raise InputError(f"it has an attribute called {name!r} that is not a UV map; rename one of them")
    loops, polygons, corners = read_triangles(data)
    if not len(loops):
        raise InputError("it has no faces")

    normals = transform_normals(read_normals(data, loops, corners), np.diag(texels_per_unit))
    corners = corners * texels_per_unit
    charts = unwrap(corners, normals, texel=1, faces=polygons)
    texels, side, share = _pack_square(corners, charts, options.atlas_size // 4 * 4, options.padding)
    # Texel rows run down, and Blender's v runs up.
    _write(data, name, _per_loop(data, loops, texels / side * [1, -1] + [0, 1]))
    data[UNWRAP_NOTE] = {"layer": name, "size": side, "shape": shape_digest(data)}
    return share


def _pack_square(corners: Array, charts: Charts, limit: int, padding: int) -> tuple[Array, int, float]:
    """(t, 3, 2) texel positions on one sheet, its side, and how far the charts were shrunk to fit `limit`."""
    low, high = charts.bounds()
    longest = float((high - low).max())
    # Rounding, widening and the outermost texel centres take up to three texels more.
    share = min(1.0, (limit - 3) / longest, limit / float(np.sqrt(areas(corners).sum())))
    while True:
        fitted = fit_to_grid(corners, Charts(charts.uv * share, charts.chart))
        shapes = outlines(fitted.uv, fitted.chart, padding)
        fullness = sum(shape.area for shape in shapes) / (limit + padding) ** 2
        if fullness <= 1:
            packing = pack(shapes, np.zeros(len(shapes), int), limit, padding)
            if len(packing.sizes) == 1:
                return fitted.uv + packing.offset[fitted.chart, None], max(*packing.sizes[0], _SMALLEST_SIDE), share
        if longest * share < 1:
            raise InputError(f"its {len(shapes):,} charts do not fit one atlas at any density; raise the atlas size")
        share *= 0.9 / max(fullness, 1) ** 0.5


def _per_loop(data: bpy.types.Mesh, loops: Array, corner_uv: Array) -> Array:
    """A loop that is only in triangles without area goes to the middle of its face, clear of other charts."""
    uv, known = np.zeros((len(data.loops), 2)), np.zeros(len(data.loops), bool)
    uv[loops], known[loops] = corner_uv, True
    face = np.repeat(np.arange(len(data.polygons)), read(data.polygons, "loop_total", np.intc))
    middle = group_sum(face, uv) / np.maximum(np.bincount(face, known), 1)[:, None]
    return np.where(known[:, None], uv, middle[face])


def _write(data: bpy.types.Mesh, name: str, uv: Array) -> None:
    layers = data.uv_layers
    if not layers:
        # All zeros, which is what textures read from a mesh without UVs.
        layers.new(name="UVMap" if name != "UVMap" else "Texture", do_init=False)
    if name not in layers:
        layers.new(name=name, do_init=False)
    layers[name].uv.foreach_set("vector", uv.astype(np.float32).ravel())
    data.update()
