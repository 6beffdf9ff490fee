"""Sets of unit directions, with the Lebedev weights that integrate polynomials over the sphere exactly.

Lebedev, "Quadratures on a Sphere", 1976.
"""

import numpy as np

from ...util.arrays import Array, unit

AXES = np.array([(1.0, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])
_STEPS = np.indices((3, 3, 3)).reshape(3, -1).T - 1.0
_EDGES, _CORNERS = (unit(_STEPS[np.abs(_STEPS).sum(axis=1) == count]) for count in (2, 3))

LEBEDEV_14 = np.concatenate([AXES, _CORNERS]), np.repeat([1 / 15, 3 / 40], [6, 8])  # to degree 5
LEBEDEV_26 = np.concatenate([AXES, _EDGES, _CORNERS]), np.repeat([1 / 21, 4 / 105, 9 / 280], [6, 12, 8])  # to 7


def spiral(count: int) -> Array:
    """(count, 3) evenly spread directions, none of them along an axis."""
    step = np.arange(count) + 0.5
    z, angle = 1 - 2 * step / count, step * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])
