"""A mesh as arrays with one row per triangle."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..util.arrays import Array, unit
from ..util.memo import digest
from .topology import shells


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles with area, in the object's own space. UVs are Blender's, with v up."""

    name: str
    positions: Array  # (t, 3, 3)
    normals: Array  # (t, 3, 3) unit shading normals
    slot: Array  # (t,) index into `materials`
    materials: tuple[str, ...] = ("",)  # "" is an empty slot
    uvs: dict[str, Array] = field(default_factory=dict)  # (t, 3, 2) each, in the mesh's order
    colors: dict[str, Array] = field(default_factory=dict)  # (t, 3, 4) each, linear
    render_uv: str = ""
    render_color: str = ""
    unwrapped_size: int = 0  # side in texels of the layout that Unwrap wrote, if it did
    stale: bool = False  # edited since Unwrap

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def digest(self) -> str:
        """Of its shape, and of which material is where."""
        return digest(self.positions, self.normals, self.slot, self.materials)

    @cached_property
    def shells(self) -> tuple[Array, Array]:
        return shells(self.positions)

    def take(self, triangles: Array) -> "Mesh":
        return self._mapped(triangles, lambda corners: corners[triangles])

    def refined(self, source: Array, weights: Array) -> "Mesh":
        """Smaller triangles, each given by its source and the (n, 3, 3) weights of its corners."""
        mesh = self._mapped(source, lambda corners: (weights @ corners[source]).astype(np.float32))
        return replace(mesh, normals=unit(mesh.normals))

    def transformed(self, linear: Array) -> "Mesh":
        """The mesh under a 3×3 matrix that does not mirror."""
        return replace(
            self,
            positions=(self.positions @ linear.T).astype(np.float32),
            normals=transform_normals(self.normals, linear).astype(np.float32),
        )

    def _mapped(self, source: Array, convert: Callable[[Array], Array]) -> "Mesh":
        return replace(
            self,
            positions=convert(self.positions),
            normals=convert(self.normals),
            slot=self.slot[source],
            uvs={name: convert(uv) for name, uv in self.uvs.items()},
            colors={name: convert(color) for name, color in self.colors.items()},
        )


def transform_points(points: Array, matrix: Array) -> Array:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def transform_normals(normals: Array, matrix: Array) -> Array:
    """Unit normals under a matrix; they keep their side of the surface when it mirrors."""
    return unit(normals @ np.linalg.inv(matrix[:3, :3]))
