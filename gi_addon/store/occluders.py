"""The props and characters of a bake folder, which darken what is near them as they move."""

from dataclasses import dataclass

from ..probes.occluders.capsules import capsules
from ..probes.occluders.props import Prop
from ..util.arrays import Array


@dataclass(frozen=True)
class DynamicOccluders:
    """Where they stood when they were baked."""

    props: list[Prop]
    placed: dict[str, tuple[int, Array]]  # by instance: its prop, and its (4, 4) world matrix
    capsules: dict[str, Array]  # by character: (k, 7) in world space

    def of_prop(self, instance: str, points: Array) -> Array:
        """(n, 4) directional AO at world points."""
        number, matrix = self.placed[instance]
        return self.props[number].at(matrix, points)

    def of_character(self, name: str, points: Array) -> Array:
        """(n, 4) directional AO at world points."""
        return capsules(self.capsules[name], points)
