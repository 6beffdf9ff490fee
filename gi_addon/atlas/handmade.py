"""Judge and size lightmap UVs that the artist made."""

import numpy as np

from ..geometry.mesh import Mesh
from ..geometry.triangles import areas, signed_areas, uv_gradients
from ..settings.names import as_spelled
from ..util.arrays import Array, length
from .raster import touched


def lightmap_layer(mesh: Mesh, name: str) -> str | None:
    """The UV map called `name`, or else the mesh's second."""
    name = as_spelled(name, mesh.uvs)
    return name if name in mesh.uvs else next(iter(list(mesh.uvs)[1:]), None)


def unusable(mesh: Mesh, uv: Array) -> tuple[str, str] | None:
    """A warning code and the reason, if the (t, 3, 2) UVs cannot hold a lightmap."""
    if mesh.stale:
        return "stale-uvs", "the mesh was edited after it was unwrapped"
    if not ((uv >= -1e-4) & (uv <= 1 + 1e-4)).all():
        return "uvs-out-of-bounds", "they reach outside the 0 to 1 square"
    area = areas(mesh.positions)
    if area[np.abs(signed_areas(uv)) < 1e-12].sum() > 1e-4 * area.sum():
        return "stale-uvs", "some faces have no area in them, as after an extrusion"
    return None


def overlap(uv: Array) -> float:
    """The share of the covered area that more than one triangle claims."""
    side = 512  # of the grid that is counted on; finer finds smaller overlaps, and is slower
    # Shifted, so that no texel centre lies on an edge that two triangles share.
    xy = touched(uv.astype(float) * side + [1.137, 1.291], 1e-3)[1]
    claims = np.bincount(xy[:, 1] * 2 * side + xy[:, 0])
    return int((claims > 1).sum()) / max(int((claims > 0).sum()), 1)


def wanted_size(corners: Array, uv: Array) -> Array:
    """(width, height) in texels at which the 0 to 1 square gives (t, 3, 3) corners, in texels, their size."""
    weight = np.abs(signed_areas(uv))
    size = (length(uv_gradients(corners, uv)) * weight[:, None]).sum(axis=0) / weight.sum()
    return size * np.sqrt(areas(corners).sum() / weight.sum() / size.prod())
