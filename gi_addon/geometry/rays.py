"""Ray queries against whatever casts shadows, in tracing space."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, dot, length, slices, unit
from .level import Level
from .mesh import transform_points
from .threads import in_threads
from .triangles import areas, edges


@dataclass(frozen=True)
class Hits:
    distance: Array  # (n,) infinite for a miss
    facing: Array  # (n,) cosine between the ray and the face's normal: positive on a back face, 0 for a miss
    normal: Array  # (n, 3) the face's
    triangle: Array  # (n,) −1 for a miss
    weights: Array  # (n, 2) barycentric weights of the second and third corners


class Rays:
    """Nearest hits on (t, 3, 3) triangles."""

    def __init__(self, corners: Array) -> None:
        from embreex import mesh_construction, rtcore_scene

        self.width = np.zeros(len(corners) + 1, np.float32)  # each triangle's least height, and 0 for a miss

        def measure(rows: slice) -> None:
            longest = length(edges(corners[rows])).max(axis=1)
            self.width[:-1][rows] = 2 * areas(corners[rows]) / np.maximum(longest, 1e-20)

        in_threads(measure, slices(len(corners), 2**17))
        self.radius = 1.74 * float(max(corners.max(initial=0), -corners.min(initial=0)))  # around zero, holding all
        self._scene = rtcore_scene.EmbreeScene(robust=True)
        if len(corners):
            mesh_construction.TriangleMesh(self._scene, np.ascontiguousarray(corners, np.float32))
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


class Blockers(Rays):
    """The casting instances that are present while one LOD level is lit; if `opaque`, less what lets light through.

    The last row of each table below answers for a miss.
    """

    def __init__(self, level: Level, lod: int = 0, opaque: bool = False) -> None:
        corners, solid, clear, owner, worn = [np.empty((0, 3, 3), np.float32)], [], [], [], []
        numbers = {name: number for number, name in enumerate(level.surfaces)}
        facts: dict[int, tuple[Array, Array]] = {}
        for number, instance in enumerate(level.instances):
            if not (instance.cast and instance.present_at(lod)):
                continue
            mesh = level.meshes[instance.mesh]
            if instance.mesh not in facts:
                shell, volume = mesh.shells
                see_through = np.array([level.surfaces[name].see_through for name in mesh.materials])[mesh.slot]
                facts[instance.mesh] = (volume[shell] > 0) & ~see_through, see_through
            kept = ~facts[instance.mesh][1] if opaque else slice(None)
            placed = transform_points(mesh.positions[kept], level.traced_matrix(instance)).astype(np.float32)
            corners.append(placed if np.linalg.det(instance.matrix) > 0 else placed[:, ::-1])
            solid.append(facts[instance.mesh][0][kept])
            clear.append(facts[instance.mesh][1][kept])
            owner.append(np.full(len(placed), number, np.int32))
            worn.append(np.array([numbers[name] for name in mesh.materials], np.int32)[mesh.slot[kept]])
        super().__init__(np.concatenate(corners))
        self.solid = np.concatenate([*solid, [False]])  # part of a closed, opaque shell that faces outwards
        self.see_through = np.concatenate([*clear, [False]])
        self.instance = np.concatenate([*owner, np.array([-1], np.int32)])
        self.material = np.concatenate([*worn, np.array([-1], np.int32)])  # its place in the level's surfaces
