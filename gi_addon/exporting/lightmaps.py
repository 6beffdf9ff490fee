"""Pack lightmap layers into textures: Saber's layout, extended to every layer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..util.arrays import Array
from .containers import CONTAINERS
from .output import Output
from .source import Sheet, Source

# The formats of light, of four values from 0 to 1, and of one such value.
Formats = tuple[str, str, str]
_LIGHT, _FOUR, _ONE = range(3)
BLOCKS: Formats = ("bc6h", "bc7", "bc4")
HALVES: Formats = ("rgba16f", "rgba16f", "r16f")
_BY_CONTAINER: dict[str, Formats] = {"exr": HALVES, "hdr": ("rgbe", "rgba8", "r8"), "png": ("rgbm", "rgba8", "r8")}
_RGBM_RANGE = 64.0


def pack_sheet(
    source: Source, out: Output, sheet: Sheet, container: str, formats: Formats | None = None
) -> dict[str, Any]:
    """Write every layer of a sheet, and return its size and its textures by name."""
    formats = formats or _BY_CONTAINER.get(container, BLOCKS if source.settings.compress else HALVES)
    textures = {}
    for layer in source.layers:
        for name, kind, pixels in _split(layer, source.image(sheet, layer)):
            format, more = formats[kind], {}
            suffix = container if format in CONTAINERS[container].formats else "png"
            if format == "rgbm":
                more["scale"] = max(_RGBM_RANGE, float(pixels.max()))
                pixels = pixels / more["scale"]
            mips = source.mips(sheet, pixels) if CONTAINERS[suffix].for_gpu else []
            file = f"lightmaps/{sheet}_{name}.{suffix}"
            textures[name] = out.texture(file, pixels, format, mips, source.used(sheet)) | more
    return {"size": source.sheets[sheet]["size"], "textures": textures}


def _split(layer: str, image: Array) -> Iterator[tuple[str, int, Array]]:
    """Each texture is linear in the layer's numbers, so that filtering gives the same before and after."""
    if layer == "rnm":
        yield from ((f"rnm_{k}", _LIGHT, image[..., 3 * k : 3 * k + 3]) for k in range(3))
    elif layer == "dominant":
        yield "dominant_radiance", _LIGHT, image[..., :3]
        yield "dominant_direction", _FOUR, _unsigned(image[..., 3:])
    elif layer == "sh":
        # Formats for light have no sign. An offset of the slopes' own size keeps their error relative.
        slopes = np.split(image[..., 3:], 3, axis=-1)
        offset = np.sqrt(sum(slope * slope for slope in slopes))
        yield "sh_offset", _LIGHT, offset
        yield from ((f"sh_{axis}", _LIGHT, slope + offset) for axis, slope in zip("xyz", slopes, strict=True))
    elif layer == "ao_directional":
        yield layer, _FOUR, _unsigned(image)
    else:
        yield layer, {"irradiance": _LIGHT, "ao": _ONE, "shadowmask": _FOUR}[layer], image


def _unsigned(rgba: Array) -> Array:
    return rgba * np.array([0.5, 0.5, 0.5, 1], np.float32) + np.array([0.5, 0.5, 0.5, 0], np.float32)
