"""Blender's lamps as Godot's, each set to add only what the bake lacks."""

import numpy as np

from ....geometry.level import LampRecord
from ....util.arrays import Array
from ...engines.lamps import punctual
from .text import Properties, numbers

# Vertex-lit objects are on this render layer alone. They are no lightmap's users, so baked lamps must be told to
# pass them over.
VERTEX_LIT_LAYER = 1 << 19

_DISABLED, _STATIC, _DYNAMIC = range(3)  # Light3D.BakeMode
_TYPES = {"sun": "DirectionalLight3D", "point": "OmniLight3D", "spot": "SpotLight3D"}


def lamp_node(lamp: LampRecord, in_probes: bool) -> tuple[str, Properties]:
    """The node's type and properties. `in_probes`: the probes hold the direct light of baked lamps."""
    kind, light = lamp.type, punctual(lamp)
    properties: Properties = {
        "transform": numbers("Transform3D", [*light.matrix[:3, :3].ravel(), *light.matrix[:3, 3]]),
        "light_color": numbers("Color", [*_srgb(light.color), 1]),
        "light_energy": abs(light.energy),
        "light_negative": light.energy < 0,
        "light_bake_mode": {"baked": _STATIC, "ignore": _DISABLED}.get(lamp.mode, _DYNAMIC),
        "shadow_enabled": True,
    }
    if lamp.mode == "baked":
        properties |= {"visible": not in_probes, "light_cull_mask": 0xFFFFFFFF ^ VERTEX_LIT_LAYER}
    if kind != "sun":
        prefix = "omni" if kind == "point" else "spot"
        properties |= {f"{prefix}_range": light.reach, f"{prefix}_attenuation": 2.0}
    if kind == "spot":
        # Godot's cone fades as 1 − rim^(1 / attenuation). This puts half light where Blender has it.
        softness = np.log(1 - max(lamp.spot_blend, 0.01) / 2) / np.log(0.5)
        properties |= {"spot_angle": np.degrees(light.outer), "spot_angle_attenuation": softness}
    if kind == "area":
        properties |= {"spot_angle": np.degrees(light.outer), "spot_angle_attenuation": 1.0}
    return _TYPES[light.kind], properties


def _srgb(linear: Array) -> Array:
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
