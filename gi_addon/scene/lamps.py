"""Read a lamp."""

import bpy
import numpy as np

from ..geometry.level import Lamp
from ..settings.loading import ruled
from ..settings.schema import Settings
from ..util.arrays import Array, length
from . import nodes

# Engines' lamps fall off with the inverse square. One that does not is matched at this distance, and is off at others.
REFERENCE_DISTANCE = 3.0
FADE_ONLY = "gi_baker_fade_only"  # a light's property: its nodes shape its edge and range, as an engine does itself


def read_lamp(
    obj: bpy.types.Object,
    matrix: Array,
    settings: Settings,
    name: str,
    owner: str,
    source: str,
    instancer: bpy.types.Object | None = None,
) -> Lamp:
    """From an evaluated lamp object. Where `plain_gain` cannot tell its gain, that is left at 1."""
    saved, light = obj.original.gi_baker.lamp, obj.data
    chosen = {"mode": saved.mode, "bounce_multiplier": saved.bounce_multiplier} | ruled(settings.lamps, obj.name)
    tint = light.temperature_color if getattr(light, "use_temperature", False) else (1, 1, 1)
    # A portal only guides the sky's rays.
    portal = light.type == "AREA" and getattr(getattr(light, "cycles", None), "is_portal", False)
    shines = not portal and obj.visible_diffuse and (instancer or obj).visible_diffuse
    focus = _focus(light, matrix)
    # The cone within which that much light, fading to its edge, adds up to what the lamp sends.
    cone = 2 * float(np.arccos(1 - 1 / focus)) if focus > 1 else 2 * np.pi
    return Lamp(
        name,
        owner,
        source,
        kind=light.type,
        matrix=matrix,
        tint=tuple(np.multiply(light.color, tint).tolist()),
        strength=light.energy * 2 ** getattr(light, "exposure", 0) * shines * focus,
        gain=plain_gain(light) or (1.0, 1.0, 1.0),
        spot_angle=getattr(light, "spot_size", cone),
        spot_blend=getattr(light, "spot_blend", 0.0),
        radius=light.shadow_soft_size if light.type in ("POINT", "SPOT") else 0.0,
        angle=getattr(light, "angle", 0.0),
        **chosen,
    )


def _focus(light: bpy.types.Light, matrix: Array) -> float:
    """How many times as bright an area lamp's spread makes it along its axis, at `REFERENCE_DISTANCE`."""
    half = getattr(light, "spread", np.pi) / 2
    if half > np.radians(89.9):
        return 1.0
    sides = light.size, light.size_y if light.shape in ("RECTANGLE", "ELLIPSE") else light.size
    area = np.prod(sides * length(matrix[:3, :2].T)) * (np.pi / 4 if light.shape in ("DISK", "ELLIPSE") else 1)
    slope = np.tan(half := max(half, 1e-3))
    # A beam is no narrower than the lamp itself.
    return float(np.clip(np.pi * REFERENCE_DISTANCE**2 / max(area, 1e-12), 1, slope / (slope - half)))


def plain_gain(light: bpy.types.Light) -> tuple[float, ...] | None:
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
