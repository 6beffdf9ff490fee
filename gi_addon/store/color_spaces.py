"""The working spaces in which a bake may hold its colours."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..util.arrays import Array

REC709 = "Linear Rec.709"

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


def to_rec709(space: Mapping[str, Any]) -> Array | None:
    """The (3, 3) matrix for columns of RGB, from a manifest's `color_space` or else `to_rec709`; None if unknown."""
    rows = _TO_REC709.get(space["color_space"], space.get("to_rec709"))
    return None if rows is None else np.array(rows, np.float32).reshape(3, 3)


def is_identity(matrix: Array) -> bool:
    """Up to the rounding in an OpenColorIO configuration."""
    return np.allclose(matrix, np.eye(3), atol=1e-3)
