# TEMPORARY(probes): use KINDS[volume.kind].relight(volume, Environment(lamps=..., scene=...), direct)
# ruff: noqa
from typing import Any

from ..probes.kinds import propagation
from ..probes.kinds.propagation import blockers, padded
from . import records


def propagated(volume: Any, walls: Any, scene: Any, lamps: Any) -> Any:
    return propagation.propagated(volume, walls, scene, records(lamps))
