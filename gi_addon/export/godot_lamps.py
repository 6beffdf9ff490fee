"""Blender's lamps as Godot's, each set to add only what the bake lacks."""

from typing import Any

import numpy as np

from ..geometry.arrays import perpendicular
from .engine_scene import TURN
from .godot_text import numbers

# Vertex-lit objects are on this render layer alone. They are no lightmap's users, so baked lamps must be told to
# pass them over.
VERTEX_LIT_LAYER = 1 << 19

_DISABLED, _STATIC, _DYNAMIC = range(3)  # Light3D.BakeMode
_FAINTEST = 0.001  # B at the end of a lamp's range
_TYPES = {"sun": "DirectionalLight3D", "point": "OmniLight3D", "spot": "SpotLight3D", "area": "SpotLight3D"}


def lamp_node(lamp: dict[str, Any], in_probes: bool) -> tuple[str, dict[str, Any]]:
    """The node's type and properties. `in_probes`: the probes hold the direct light of baked lamps."""
    kind, color = lamp["type"], np.maximum(lamp["color"], 0)
    back = -np.array(lamp["direction"]) @ TURN
    side = perpendicular(back[None])[0]
    basis = np.column_stack([side, np.cross(back, side), back])
    # Godot's energy is the B of a surface that faces the lamp from a metre away.
    energy = lamp["power"] * color.max() / {"sun": np.pi, "area": np.pi**2}.get(kind, 4 * np.pi**2)
    properties: dict[str, Any] = {
        "transform": numbers("Transform3D", [*basis.ravel(), *np.array(lamp["position"]) @ TURN]),
        "light_color": numbers("Color", [*_srgb(color / max(color.max(), 1e-9)), 1]),
        "light_energy": abs(energy),
        "light_negative": bool(energy < 0),
        "light_bake_mode": {"baked": _STATIC, "ignore": _DISABLED}.get(lamp["mode"], _DYNAMIC),
        "shadow_enabled": True,
    }
    if lamp["mode"] == "baked":
        properties |= {"visible": not in_probes, "light_cull_mask": 0xFFFFFFFF ^ VERTEX_LIT_LAYER}
    if kind != "sun":
        prefix = "omni" if kind == "point" else "spot"
        reach = np.clip(np.sqrt(abs(energy) / _FAINTEST), 0.1, 4096)
        properties |= {f"{prefix}_range": reach, f"{prefix}_attenuation": 2.0}
    if kind == "spot":
        # Godot's cone fades as 1 − rim^(1 / attenuation). This puts half light where Blender has it.
        softness = np.log(1 - max(lamp["spot_blend"], 0.01) / 2) / np.log(0.5)
        properties |= {"spot_angle": min(np.degrees(lamp["spot_angle"]) / 2, 89), "spot_angle_attenuation": softness}
    if kind == "area":
        # Godot has no area lamp. A wide cone that fades with the cosine is one seen from afar.
        properties |= {"spot_angle": 89.0, "spot_angle_attenuation": 1.0}
    return _TYPES[kind], properties


def _srgb(linear: Any) -> Any:
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
