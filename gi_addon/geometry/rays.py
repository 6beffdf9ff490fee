"""Ray queries against whatever casts shadows, in centred space.

Wald, Woop, Benthin, Johnson and Ernst, "Embree: A Kernel Framework for Efficient CPU Ray Tracing", 2014.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..util.arrays import Array, dot, length, slices, unit
from ..util.threads import in_threads
from .level import Level
from .mesh import Mesh, transform_points
from .topology import indexed
from .triangles import areas, edges


@dataclass(frozen=True)
class Hits:
    distance: Array  # (n,) infinite for a miss
    facing: Array  # (n,) cosine between the ray and the face's normal: positive on a back face, 0 for a miss
    normal: Array  # (n, 3) the face's
    triangle: Array  # (n,) −1 for a miss
    weights: Array  # (n, 2) barycentric weights of the second and third corners


class Rays:
    """Nearest hits on triangles: (t, 3, 3) points, or (v, 3) points and their (t, 3) `indices`."""

    def __init__(self, points: Array, indices: Array | None = None) -> None:
        from embreex import mesh_construction, rtcore_scene

        count = len(points if indices is None else indices)
        self.width = np.zeros(count + 1, np.float32)  # each triangle's least height, and 0 for a miss

        def measure(rows: slice) -> None:
            corners = points[rows if indices is None else indices[rows]]
            longest = length(edges(corners)).max(axis=1)
            self.width[:-1][rows] = 2 * areas(corners) / np.maximum(longest, 1e-20)

        in_threads(measure, slices(count, 2**17))
        self.radius = 1.74 * float(max(points.max(initial=0), -points.min(initial=0)))  # √3, rounded up: holds them all
        self._scene = rtcore_scene.EmbreeScene(robust=True)
        if count:
            # It copies one number at a time, so shared points are read much faster.
            mesh_construction.TriangleMesh(self._scene, np.ascontiguousarray(points, np.float32), indices)
        self.cast(np.zeros((1, 3)), np.eye(3)[:1])  # the first builds the tree, which threads must not race to do

    def cast(self, origins: Array, directions: Array, reach: Array | float = 1e30) -> Hits:
        """Follow (n, 3) rays of unit direction."""
        directions = np.ascontiguousarray(directions, np.float32)
        found = self._scene.run(
            np.ascontiguousarray(origins, np.float32),
            directions,
            dists=np.full(len(origins), reach, np.float32),
            output=1,
        )
        hit = found["primID"] >= 0
        normal = unit(np.where(hit[:, None], found["Ng"], 0))
        return Hits(
            np.where(hit, found["tfar"], np.inf),
            dot(normal, directions),
            normal,
            found["primID"],
            np.stack([found["u"], found["v"]], axis=1),
        )


class RayScene(Rays):
    """The casting instances that are present while one LOD is lit; if `opaque`, less what lets light through.

    Each table below has a last row for a miss, whose triangle is −1.
    """

    def __init__(self, level: Level, lod: int = 0, opaque: bool = False) -> None:
        points, indices = [np.empty((0, 3), np.float32)], [np.empty((0, 3), int)]
        solid, clear, owner, materials, first = [], [], [], [], 0
        numbers = {name: number for number, name in enumerate(level.surfaces)}

        @cache
        def tables_of(mesh: Mesh) -> tuple[Array, ...]:
            (shell, volume), (own, corners) = mesh.shells, indexed(mesh.positions)
            see_through = np.array([level.surfaces[name].see_through for name in mesh.materials])[mesh.slot]
            material = np.array([numbers[name] for name in mesh.materials], np.int32)[mesh.slot]
            tables = corners, (volume[shell] > 0) & ~see_through, see_through, material
            return own, *(table[~see_through] if opaque else table for table in tables)

        for number, instance in enumerate(level.instances):
            if not (instance.cast and instance.present_at(lod)):
                continue
            own, corners, closed, see_through, material = tables_of(level.meshes[instance.mesh])
            points.append(transform_points(own, level.traced_matrix(instance)).astype(np.float32))
            indices.append(first + (corners if np.linalg.det(instance.matrix) > 0 else corners[:, ::-1]))
            solid.append(closed)
            clear.append(see_through)
            owner.append(np.full(len(corners), number, np.int32))
            materials.append(material)
            first += len(own)
        super().__init__(np.concatenate(points), np.concatenate(indices))
        self.solid = np.concatenate([*solid, [False]])  # part of a closed, opaque shell that faces outwards
        self.see_through = np.concatenate([*clear, [False]])
        self.instance = np.concatenate([*owner, np.array([-1], np.int32)])
        self.material = np.concatenate([*materials, np.array([-1], np.int32)])  # its place in the level's surfaces
