"""A volume of directional AO, for moving things."""

from ...settings.probes import VolumeEntry
from ..tools import ProbeTools
from ..volume import Volume, VolumeSource
from .base import VolumeKind


class OcclusionKind(VolumeKind):
    holds_light = False
    needs_colors = True
    options = ("distance", "priority", "blend", "walkable")

    def encoding(self, entry: VolumeEntry) -> str:
        return "occlusion"

    def bake(self, tools: ProbeTools, source: VolumeSource, volume: Volume) -> Volume:
        metres = source.entry.distance
        placed = tools.place_grid(source, volume, lambda points: tools.occlusion(points, metres)[:, 3])
        return placed.holding(tools.occlusion(placed.points, metres))
