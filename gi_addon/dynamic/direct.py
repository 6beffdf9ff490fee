# TEMPORARY(probes): use probes.lamp_light
# ruff: noqa
from typing import Any

from ..probes import lamp_light
from . import records


def direct_light(scene: Any, lamps: Any, *rest: Any) -> Any:
    return lamp_light.direct_light(scene, records(lamps), *rest)
