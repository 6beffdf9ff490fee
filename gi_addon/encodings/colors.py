"""What a layer or a probe encoding is given to take its colours to other primaries."""

from typing import Protocol

from ..util.arrays import Array


class ColorChange(Protocol):
    def linear(self, values: Array) -> Array:
        """Convert RGB triples that lie end to end. Channels may come out negative."""

    def light(self, colors: Array) -> Array:
        """Convert (..., 3) colours and clip them at 0. The user is told of a loss that would show."""
