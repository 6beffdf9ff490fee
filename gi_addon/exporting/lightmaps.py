"""Pack lightmap layers into textures, as each layer describes them."""

from ..encodings.layers import LAYERS
from ..encodings.layers.storage import Texel
from ..util.typed_json import JsonObject
from .containers import CONTAINERS
from .output import Output
from .source import Sheet, Source

_Formats = dict[Texel, str]
_BLOCKS: _Formats = {Texel.LIGHT: "bc6h", Texel.FOUR: "bc7", Texel.ONE: "bc4"}
_HALVES: _Formats = {Texel.LIGHT: "rgba16f", Texel.FOUR: "rgba16f", Texel.ONE: "r16f"}
_BYTES: _Formats = {Texel.FOUR: "rgba8", Texel.ONE: "r8"}
_BY_CONTAINER = {"exr": _HALVES, "hdr": _BYTES | {Texel.LIGHT: "rgbe"}, "png": _BYTES | {Texel.LIGHT: "rgbm"}}
_RGBM_RANGE = 64.0  # the least scale, which a brighter texture raises; more leaves dark texels fewer steps


def pack_sheet(source: Source, out: Output, sheet: Sheet, container: str) -> JsonObject:
    """Write every layer of a sheet, and return its size and its textures by name."""
    formats = _BY_CONTAINER.get(container, _BLOCKS if source.settings.compress else _HALVES)
    textures = {}
    for layer in source.layers:
        packed = LAYERS[layer].pack(source.image(sheet, layer))
        for (name, kind), pixels in zip(LAYERS[layer].TEXTURES.items(), packed, strict=True):
            format, more = formats[kind], {}
            suffix = container if format in CONTAINERS[container].formats else "png"
            if format == "rgbm":
                more["scale"] = max(_RGBM_RANGE, float(pixels.max()))
                pixels = pixels / more["scale"]
            mips = source.mips(sheet, pixels) if CONTAINERS[suffix].for_gpu else []
            file = f"lightmaps/{sheet}_{name}.{suffix}"
            textures[name] = out.texture(file, pixels, format, mips, source.used(sheet)) | more
    return {"size": source.size(sheet), "textures": textures}
