"""Find the probes and the surface that a viewport shows under the pointer."""

import bpy
import numpy as np
from bpy_extras import view3d_utils

from ...probes import selection
from ...scene.properties import probe_role
from ...util.arrays import Array, length
from .drawing import sphere_radius
from .editor import Editor
from .sets import ProbeSet

_MOST_SKIPPED = 64  # unseen surfaces that a ray passes: more finds a surface behind deep clutter, and slows a click
_SLACK = 4  # pixels by which a click may miss


def eye_position(region_data: bpy.types.RegionView3D) -> Array:
    return np.array(region_data.view_matrix.inverted_safe().translation)


def pointer_ray(region: bpy.types.Region, pixel: Array | tuple[int, int]) -> tuple[Array, Array]:
    """The origin and direction of the ray through a pixel of a viewport."""
    origin = view3d_utils.region_2d_to_origin_3d(region, region.data, pixel)
    return np.array(origin), np.array(view3d_utils.region_2d_to_vector_3d(region, region.data, pixel))


def select_within(editor: Editor, region: bpy.types.Region, path: Array, nearest: int, mode: str) -> None:
    """Select inside a closed (n, 2) path in pixels, among the `nearest` probes if that is not 0."""
    eye = eye_position(region.data)
    reach = editor.reach(eye, nearest)

    def choose(probes: ProbeSet) -> Array:
        size = region.width, region.height
        pixels = selection.project(probes.positions, np.array(region.data.perspective_matrix), size)
        return selection.in_lasso(pixels, path) & editor.selectable(probes, eye, reach)

    editor.select(choose, mode)


def select_at(editor: Editor, context: bpy.types.Context, pixel: Array, nearest: int, share: float, mode: str) -> None:
    """Select the first sphere under a pixel. Its radius is a `share` of the distance between probes."""
    eye = eye_position(context.region_data)
    reach, (origin, direction) = editor.reach(eye, nearest), pointer_ray(context.region, pixel)
    beside = pointer_ray(context.region, pixel + np.array([_SLACK, 0]))
    slack, spread = float(length(beside[0] - origin)), float(length(beside[1] - direction))
    wall = first_surface(context.evaluated_depsgraph_get(), origin, direction, context.space_data)
    depth = length(wall[0] - origin) if wall and not context.space_data.shading.show_xray else np.inf
    best: tuple[float, ProbeSet | None, int] = np.inf, None, 0
    for probes in editor.visible:
        radius = sphere_radius(probes, share)
        along = selection.along_ray(probes.positions, origin, direction, radius + slack, spread)
        # A selected probe shows through walls.
        along[~editor.selectable(probes, eye, reach) | ((along > depth + radius) & ~probes.selected)] = np.inf
        if along.min() < best[0]:
            best = along.min(), probes, int(along.argmin())
    editor.select(lambda probes: (np.arange(len(probes.positions)) == best[2]) & (probes is best[1]), mode)


def surface_at(context: bpy.types.Context, x: int, y: int) -> tuple[Array, Array] | None:
    """As `first_surface`, under a pixel of the window, in whichever viewport is there."""
    found = None
    for area in context.screen.areas:
        for region in area.regions if area.type == "VIEW_3D" else ():
            pixel = x - region.x, y - region.y
            if region.type == "WINDOW" and 0 <= pixel[0] < region.width and 0 <= pixel[1] < region.height:
                found = first_surface(
                    context.evaluated_depsgraph_get(), *pointer_ray(region, pixel), area.spaces.active
                )
    return found


def first_surface(
    depsgraph: bpy.types.Depsgraph, origin: Array, direction: Array, space: bpy.types.SpaceView3D | None = None
) -> tuple[Array, Array] | None:
    """Its position, and its normal on the side that is seen. `space` is the viewport, which may hide objects."""
    culled = space is not None and space.shading.show_backface_culling
    for _ in range(_MOST_SKIPPED):
        hit, position, normal, _, obj, _ = depsgraph.scene.ray_cast(depsgraph, origin, direction)
        if not hit:
            break
        position, normal, obj = np.array(position), np.array(normal), obj.original
        back = normal @ direction > 0
        # A hit on an instance names its source, which need not be in the scene at all.
        hidden = space is not None and obj.visible_get() and not obj.visible_get(viewport=space)
        if not (hidden or (back and culled) or obj.display_type in ("WIRE", "BOUNDS") or probe_role(obj)):
            return position, -normal if back else normal
        origin = position + direction * 1e-5 * max(np.abs(position).max(), 1)
    return None
