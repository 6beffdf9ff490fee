"""A box of cells, with a probe at the centre of each."""

from dataclasses import dataclass

import numpy as np

from ..util.arrays import Array, length


@dataclass(frozen=True, eq=False)
class Grid:
    """Probes are numbered with x fastest, then y, then z. Lengths are Blender units."""

    center: Array  # (3,)
    axes: Array  # (3, 3) a rotation, whose columns are the box's axes in world space
    size: Array  # (3,)
    resolution: tuple[int, int, int]

    def __len__(self) -> int:
        return self.resolution[0] * self.resolution[1] * self.resolution[2]

    @property
    def cell(self) -> Array:
        return self.size / self.resolution

    @property
    def matrix(self) -> Array:
        """(4, 4) from the cube between 0 and 1 to world space."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.axes * self.size, self.center - self.axes @ self.size / 2
        return matrix

    def cells(self) -> Array:
        """(probes, 3) each probe's whole x, y and z."""
        return np.indices(self.resolution[::-1], np.int32).reshape(3, -1).T[:, ::-1]

    def number(self, cells: Array) -> Array:
        return cells @ np.cumprod((1, *self.resolution[:2]))

    def positions(self) -> Array:
        """(probes, 3) cell centres in world space."""
        return self.center + ((self.cells() + 0.5) * self.cell - self.size / 2) @ self.axes.T

    def outside(self, points: Array) -> Array:
        """(n,) distance of world points from the box; 0 within it."""
        return length(np.maximum(np.abs((points - self.center) @ self.axes) - self.size / 2, 0))

    def corners(self, points: Array) -> tuple[Array, Array]:
        """The (n, 8) probes around world points and their trilinear weights, clamped as a texture is."""
        last = np.array(self.resolution) - 1
        at = np.clip(((points - self.center) @ self.axes + self.size / 2) / self.cell - 0.5, 0, last)
        base = np.minimum(at.astype(int), np.maximum(last - 1, 0))
        steps, past = np.indices((2, 2, 2)).reshape(3, 8).T[:, ::-1], (at - base)[:, None]
        return self.number(np.minimum(base[:, None] + steps, last)), np.where(steps, past, 1 - past).prod(axis=2)

    def pairs(self, step: Array) -> tuple[Array, Array]:
        """Every probe that has a neighbour a (3,) step away, and that neighbour."""
        numbers = np.arange(len(self)).reshape(self.resolution[::-1])
        first = numbers[tuple(slice(int(s < 0), -1 if s > 0 else None) for s in step[::-1])].ravel()
        return first, first + self.number(step)


# To all 26 neighbours; the first 13 meet each pair once.
NEIGHBOURS = np.delete(np.indices((3, 3, 3)).reshape(3, -1).T - 1, 13, axis=0)
