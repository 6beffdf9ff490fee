"""Lightmap layers. Each is a module with the interface of `Layer`."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from ...util.arrays import Array
from ..colors import ColorChange
from . import ao, ao_directional, dominant, irradiance, rnm, sh, shadowmask
from .field import LightField, Need, Shading
from .storage import Preference, Texel


class Layer(Protocol):
    LABEL: str
    DESCRIPTION: str
    CHANNELS: tuple[str, ...]  # their names in the layer's EXR
    NEEDS: frozenset[Need]
    PREFERENCE: Preference
    TEXTURES: dict[str, Texel]  # that an export holds, by name
    PLANES: tuple[slice, ...]  # the channels in each of the preview's RGBA planes; three planes at most
    # One line for the preview that sets vec3 diffuse, and may set vec3 specular and float reflected. It reads the vec4s
    # plain (the plain lightmap), a, b, c (the planes) and tangent, the vec3s surface, normal, view and f0, and the
    # floats roughness and channel (the one that the user looks at, or −1).
    GLSL: str

    def encode(self, field: LightField) -> Array:
        """(n, channels) values to store."""

    def decode(self, values: Array, shading: Shading) -> Array:
        """(n, 3) B or AO, or (n, 4) visibilities, from filtered stored values. Never negative."""

    def pack(self, values: Array) -> Sequence[Array]:
        """The pixels of each of `TEXTURES`, from (..., channels) values. Decoding must commute with filtering."""

    def recolor(self, values: Array, change: ColorChange) -> Array:
        """(..., channels) values, with the channels that are colours converted."""


LAYERS: dict[str, Layer] = {
    "irradiance": irradiance,
    "ao": ao,
    "ao_directional": ao_directional,
    "dominant": dominant,
    "rnm": rnm,
    "sh": sh,
    "shadowmask": shadowmask,
}


def needs_of(layers: Iterable[str]) -> frozenset[Need]:
    return frozenset(need for name in layers for need in LAYERS[name].NEEDS)


def best_for_shading(layers: Iterable[str], quantity: Need = Need.IRRADIANCE) -> str | None:
    """The preferred one of the layers that hold irradiance, or of those that hold AO."""
    suited = (name for name in layers if quantity in LAYERS[name].NEEDS)
    return max(suited, key=lambda name: LAYERS[name].PREFERENCE.shading, default=None)


def best_for_linear_fit(layers: Iterable[str]) -> str | None:
    """The directional layer that loses least as one linear term."""
    suited = (name for name in layers if LAYERS[name].PREFERENCE.linear_fit)
    return max(suited, key=lambda name: LAYERS[name].PREFERENCE.linear_fit, default=None)
