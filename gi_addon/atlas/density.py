"""Choose a texel density for a scene."""

import numpy as np

from ..settings.schema import Preset

# Densities come in steps, so that a small edit to the level does not change every UV.
_STEPS = np.concatenate([np.array([4, 5, 6, 7]) * 2.0**octave for octave in range(-14, 14)])
_SMALLEST_BAKE = 1 / 16  # of the budget: a tabletop scene still gets a useful lightmap


def automatic_density(preset: Preset, area: float) -> float:
    """Texels per metre for `area` square metres of surface."""
    fitting = np.sqrt(preset.budget / area)
    wanted = min(fitting, max(preset.density, fitting * np.sqrt(_SMALLEST_BAKE)))
    return float(_STEPS[max(np.searchsorted(_STEPS, wanted * (1 + 1e-6)) - 1, 0)])
