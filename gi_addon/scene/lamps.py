"""Read a lamp."""

from typing import Any

import numpy as np

from ..geometry.arrays import Array
from ..geometry.level import Lamp
from ..settings.loading import ruled
from ..settings.schema import Settings
from . import nodes

FADE_ONLY = "gi_baker_fade_only"  # a light's property: its nodes shape its edge and range, as an engine does itself


def read_lamp(
    obj: Any, matrix: Array, settings: Settings, name: str, owner: str, source: str, instancer: Any = None
) -> Lamp:
    """From an evaluated lamp object. Where `plain_gain` cannot tell its gain, that is left at 1."""
    saved, light = obj.original.gi_baker.lamp, obj.data
    chosen = {"mode": saved.mode, "bounce_multiplier": saved.bounce_multiplier} | ruled(settings.lamps, obj.name)
    tint = light.temperature_color if getattr(light, "use_temperature", False) else (1, 1, 1)
    # A portal only guides the sky's rays.
    portal = light.type == "AREA" and getattr(getattr(light, "cycles", None), "is_portal", False)
    shines = not portal and obj.visible_diffuse and (instancer or obj).visible_diffuse
    return Lamp(
        name,
        owner,
        source,
        kind=light.type,
        matrix=matrix,
        tint=tuple(np.multiply(light.color, tint).tolist()),
        strength=light.energy * 2 ** getattr(light, "exposure", 0) * shines,
        gain=plain_gain(light) or (1.0, 1.0, 1.0),
        spot_angle=getattr(light, "spot_size", 2 * np.pi),
        spot_blend=getattr(light, "spot_blend", 0.0),
        radius=light.shadow_soft_size if light.type in ("POINT", "SPOT") else 0.0,
        angle=getattr(light, "angle", 0.0),
        **chosen,
    )


def plain_gain(light: Any) -> tuple[float, ...] | None:
    """The RGB by which a lamp's nodes scale it, or None if only Cycles can tell."""
    if not getattr(light, "normalize", True):
        return None
    if not nodes.node_tree(light) or light.get(FADE_ONLY):
        return 1.0, 1.0, 1.0
    used = nodes.used_nodes(light)
    if [node.type for node in used] != ["OUTPUT_LIGHT", "EMISSION"]:
        return None
    color, strength = (used[1].inputs[name].default_value for name in ("Color", "Strength"))
    return tuple(part * strength for part in color[:3])
