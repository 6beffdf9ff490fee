"""The working spaces in which a bake may hold its colours."""

from dataclasses import dataclass

import numpy as np

from ..util.arrays import Array

REC709 = "Linear Rec.709"

Vector = tuple[float, float, float]
Matrix3 = tuple[Vector, Vector, Vector]  # rows

# Blender's own. ACEScg's white is adapted to D65 by Bradford's method, so that grey stays grey.
_TO_REC709 = {
    REC709: np.eye(3),
    "Linear Rec.2020": [
        (1.660491, -0.587641, -0.072850),
        (-0.124550, 1.132900, -0.008350),
        (-0.018151, -0.100579, 1.118730),
    ],
    "ACEScg": [
        (1.705051, -0.621792, -0.083259),
        (-0.130256, 1.140804, -0.010548),
        (-0.024003, -0.128969, 1.152972),
    ],
}


@dataclass(frozen=True)
class WorkingSpace:
    """As the manifest describes it."""

    color_space: str
    to_rec709: Matrix3 | None = None  # only for a space that is not one of Blender's own

    def matrix(self) -> Array | None:
        """(3, 3) to Linear Rec.709, for columns of RGB; None if unknown."""
        rows = _TO_REC709.get(self.color_space, self.to_rec709)
        return None if rows is None else np.array(rows, np.float32)


def is_identity(matrix: Array) -> bool:
    """Up to the rounding in an OpenColorIO configuration."""
    return np.allclose(matrix, np.eye(3), atol=1e-3)
