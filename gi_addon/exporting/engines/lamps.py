"""Blender's lamps in the terms that Godot, Bevy and Unity share."""

from dataclasses import dataclass

import numpy as np

from ...geometry.level import LampRecord
from ...util.arrays import Array, perpendicular
from ..output import Output
from ..source import Source
from .probes import holds_lamps
from .scene import TURN

_FAINTEST = 0.001  # B at the end of a lamp's range; less hides the cut-off better, and lights more pixels
_WIDEST = np.radians(89)


@dataclass(frozen=True)
class Punctual:
    kind: str  # sun, point or spot
    matrix: Array  # (4, 4) in glTF's space; it shines down −Z
    color: Array  # (3,) linear, at most 1
    energy: float  # the B of a surface that faces the lamp from one unit away
    reach: float
    inner: float  # a spot's half angles, in radians
    outer: float


def punctual(lamp: LampRecord) -> Punctual:
    """An area lamp becomes a wide cone that fades with the cosine, as it does from afar."""
    kind, color, matrix = lamp.type, np.maximum(lamp.color, 0), np.eye(4)
    back = -np.array(lamp.direction) @ TURN
    side = perpendicular(back[None])[0]
    matrix[:3] = np.column_stack([side, np.cross(back, side), back, np.array(lamp.position) @ TURN])
    energy = float(lamp.power * color.max() / {"sun": np.pi, "area": np.pi**2}.get(kind, 4 * np.pi**2))
    reach = float(np.clip(np.sqrt(abs(energy) / _FAINTEST), 0.1, 4096))
    outer, blend = min(lamp.spot_angle / 2, _WIDEST), lamp.spot_blend if kind == "spot" else 1
    inner = float(np.arccos(min(np.cos(outer) + max(blend, 0.01) * (1 - np.cos(outer)), 1)))
    color = color / max(color.max(), 1e-9)
    return Punctual("spot" if kind == "area" else kind, matrix, color, energy, reach, inner, float(outer))


def shining(source: Source, out: Output) -> list[LampRecord]:
    """The lamps whose direct light something lacks. A baked one among them must pass over lightmaps."""
    in_probes = holds_lamps(source, out)
    lamps = [lamp for lamp in source.manifest.lamps if lamp.mode != "baked" or not in_probes]
    if any(lamp.power < 0 for lamp in lamps):
        out.note("This engine has no negative lamps, so those that should shine in real time are left out")
    if any(lamp.type == "area" and lamp.power > 0 for lamp in lamps):
        out.note("Wide spot lamps stand in for the area lamps that shine in real time")
    return [lamp for lamp in lamps if lamp.power > 0]
