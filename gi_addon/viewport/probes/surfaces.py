"""Find the surface that a viewport shows under the pointer."""

from typing import Any

import bpy
import numpy as np

from ...scene.properties import probe_role
from ...util.arrays import Array

_MOST_SKIPPED = 64


def first_surface(
    depsgraph: bpy.types.Depsgraph, origin: Array, direction: Array, space: Any = None
) -> tuple[Array, Array] | None:
    """Its position, and its normal on the side that is seen. `space` is the viewport, which may hide objects."""
    culled = space is not None and space.shading.show_backface_culling
    for _ in range(_MOST_SKIPPED):
        hit, position, normal, _, obj, _ = depsgraph.scene.ray_cast(depsgraph, origin, direction)
        if not hit:
            break
        position, normal, obj = np.array(position), np.array(normal), obj.original
        back = normal @ direction > 0
        # An instance answers with its source, which need not be in the scene at all.
        hidden = space is not None and obj.visible_get() and not obj.visible_get(viewport=space)
        if not (hidden or (back and culled) or obj.display_type in ("WIRE", "BOUNDS") or probe_role(obj)):
            return position, -normal if back else normal
        origin = position + direction * 1e-5 * max(np.abs(position).max(), 1)
    return None
