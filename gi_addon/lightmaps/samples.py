"""Points on the level's surfaces at which light is wanted."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from ..geometry.level import Level
from ..geometry.mesh import Mesh
from ..geometry.triangles import area_vectors, interpolate
from ..util.arrays import Array, dot, flatten_onto, slices, unit
from ..util.threads import in_threads

# Half of the way to the corners' tangent planes is on the circle through them; a little more clears it.
_LIFT = 0.55
_ROUND, _ANGULAR = np.cos(np.radians([35, 45]))


@dataclass(frozen=True)
class SamplePoints:
    """In centred space, single precision."""

    position: Array  # (n, 3) just clear of the triangle
    lift: Array  # (n, 3) from there to the curved surface that smooth normals describe
    normal: Array  # (n, 3) unit shading normal
    axes: Array  # (n, 2, 3) the steps to the next sample point along u and v
    tangent: Array  # (n, 4), or (n, 0) when no layer needs it
    instance: Array  # (n,)

    def __len__(self) -> int:
        return len(self.position)

    @staticmethod
    def join(parts: list["SamplePoints"]) -> "SamplePoints":
        return SamplePoints(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(SamplePoints)))


def samples_on(
    level: Level,
    mesh: Mesh,
    copies: list[tuple[int, Array]],
    triangle: Array,
    weights: Array,
    axes: Array,
    tangents: Array | None,
) -> SamplePoints:
    """The same points on each copy (instance number, world matrix) of a mesh, copy after copy.

    `axes` (t, 2, 3) and `tangents` (t, 3, 4) are in the mesh's space.
    """
    faces = unit(area_vectors(mesh.positions.astype(np.float64))).astype(np.float32)
    work = partial(_points, level, mesh, copies, faces, axes.astype(np.float32), tangents)
    parts = in_threads(lambda rows: work(triangle[rows], weights[rows]), slices(max(len(triangle), 1), 2**15))
    columns = (np.concatenate(column, axis=1) for column in zip(*parts, strict=True))
    return SamplePoints(*(column.reshape(len(copies) * len(triangle), *column.shape[2:]) for column in columns))


def _points(
    level: Level,
    mesh: Mesh,
    copies: list[tuple[int, Array]],
    faces: Array,
    axes: Array,
    tangents: Array | None,
    triangle: Array,
    weights: Array,
) -> tuple[Array, ...]:
    """The fields of `SamplePoints`, each as (copies, n, ...)."""
    corners, normals, face = mesh.positions[triangle], mesh.normals[triangle], faces[triangle]
    point = interpolate(corners.astype(np.float64), weights / weights.sum(axis=1, keepdims=True, dtype=np.float64))
    normal = interpolate(normals, weights)
    normal = np.where(dot(normal, normal)[:, None] > 1e-6, normal, face)
    # Engines light the side that the shading normal points to, whatever the winding.
    face *= np.where(dot(normal, face) < 0, -1, 1).astype(np.float32)[:, None]

    depth = np.maximum(dot((corners - point[:, None]).astype(np.float32), normals), 0)
    # A box that is merely shaded smooth is not meant to be a ball.
    roundness = np.clip((dot(normals, face[:, None]).min(axis=1) - _ANGULAR) / (_ROUND - _ANGULAR), 0, 1)
    lift = interpolate(depth[..., None] * normals, weights) * (_LIFT * roundness)[:, None].astype(np.float32)

    instance = np.array([number for number, _ in copies], np.int32)
    matrices = np.array([matrix for _, matrix in copies])
    linear = matrices[:, :3, :3].transpose(0, 2, 1)
    inverse = np.linalg.inv(matrices[:, :3, :3]).astype(np.float32)
    position = point @ linear + (matrices[:, None, :3, 3] - level.origin)
    position += unit(face @ inverse) * level.clearances[instance, None, None]
    linear = linear.astype(np.float32)
    normal = unit(normal @ inverse)
    steps = (axes[triangle].reshape(-1, 3) @ linear).reshape(len(copies), -1, 2, 3)

    tangent = normal[..., :0]
    if tangents is not None:
        local = interpolate(tangents[triangle], weights)
        sign = local[:, 3:] * np.sign(np.linalg.det(linear))[:, None, None]
        tangent = np.concatenate([unit(local[:, :3] @ linear), sign], axis=-1)
    owner = np.repeat(instance[:, None], len(triangle), axis=1)
    return position.astype(np.float32), lift @ linear, normal, flatten_onto(steps, normal[:, :, None]), tangent, owner
