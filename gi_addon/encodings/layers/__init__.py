"""Lightmap layers. Each is a module with the interface of `Layer`."""

from typing import Protocol

from ...util.arrays import Array
from . import ao, ao_directional, dominant, irradiance, rnm, sh, shadowmask
from .field import Field, Shading


class Layer(Protocol):
    CHANNELS: tuple[str, ...]  # their names in the layer's EXR
    NEEDS: tuple[str, ...]  # the field's entries that it encodes

    def encode(self, field: Field) -> Array:
        """(n, channels) values to store."""

    def decode(self, values: Array, shading: Shading) -> Array:
        """(n, 3) B or AO, or (n, 4) visibilities, from filtered stored values. Never negative."""


LAYERS: dict[str, Layer] = {
    "irradiance": irradiance,
    "ao": ao,
    "ao_directional": ao_directional,
    "dominant": dominant,
    "rnm": rnm,
    "sh": sh,
    "shadowmask": shadowmask,
}
