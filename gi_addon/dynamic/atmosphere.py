# TEMPORARY(probes): use probes.sky, and probes.kinds.transfer (RINGS, basis_lights, basis_weights)
# ruff: noqa
from typing import Any

from ..probes import sky
from ..probes.kinds.transfer import RINGS, basis_lights as beams, basis_weights as beam_weights
from ..probes.sky import ABOVE, BELOW, SKY_DIRECTIONS, SOLID_ANGLES, Sky, Sun
from . import records


def suns_of(lamps: Any) -> list[Sun]:
    return sky.suns_of(records(lamps))
