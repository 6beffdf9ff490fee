"""What a target reads: a bake in the colours that engines read, and the encodings that can soundly be had from it."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..decode.decoder import Bake
from ..encodings.layers import LAYERS
from ..errors import InputError
from ..settings.export import Export
from ..store.exr import read_exr
from ..store.glb import Glb
from ..store.manifest import Manifest, inside, reading
from ..util.arrays import Array
from .charts import reductions, used_texels
from .recoloring import recoloring

Sheet = int | str  # an atlas's number, or "vertex"

_NODE = {"name": str, "node": int}
_HEAD: dict[str, Any] = {"meters_per_unit": int | float, "color_space": str}
_ENTRIES: dict[str, dict[str, Any]] = {
    "instances": _NODE,
    "vertex_instances": _NODE,
    "probe_instances": _NODE,
    "volumes": {"direct": bool},
    "probes": {"direct": bool},
    "lamps": {"name": str, "type": str, "mode": str, "position": list, "direction": list, "color": list},
}


class Source:
    def __init__(self, folder: Path, settings: Export) -> None:
        self.folder, self.settings = folder, settings
        self.bake = Bake(folder)
        baked, self.layers = self.bake.manifest, self.bake.layers
        _require_whole(folder, baked)
        with reading(folder):
            self.colors = recoloring(baked)
            lamps = [lamp | {"color": self.colors.light(np.array(lamp["color"])).tolist()} for lamp in baked["lamps"]]
        self.manifest: Manifest = baked | {"lamps": lamps, "color_space": self.colors.space}
        self.bake.volumes = {name: self.colors.volume(volume) for name, volume in self.bake.volumes.items()}
        self.bake.clouds = {name: self.colors.cloud(cloud) for name, cloud in self.bake.clouds.items()}
        self.sheets: dict[Sheet, dict[str, Any]] = dict(enumerate(self.manifest["atlases"]))
        if self.manifest["vertex_lightmap"]:
            self.sheets["vertex"] = self.manifest["vertex_lightmap"]
        self._used: dict[Sheet, Array] = {}
        self._reductions: dict[Sheet, list[Any]] = {}

    def glb(self) -> Glb:
        """A copy of scene.glb that the caller may change."""
        return self.colors.model(Glb.read(inside(self.folder, self.manifest["scene"])), light="COLOR_1")

    def image(self, sheet: Sheet, layer: str) -> Array:
        """(height, width, channels) float32, top row first, in the order of the layer's `CHANNELS`."""
        path = inside(self.folder, self.sheets[sheet]["layers"][layer])
        image = read_exr(path, LAYERS[layer].CHANNELS)
        if list(image.shape[1::-1]) != self.sheets[sheet]["size"] or not np.isfinite(image).all():
            raise InputError(f"{path} is damaged, or does not match its manifest; bake again")
        return self.colors.layer(layer, image)

    def mips(self, sheet: Sheet, pixels: Array) -> list[Array]:
        """The mips below a sheet's (height, width, channels) pixels, as far as charts stay apart."""
        if sheet == "vertex" or not self.settings.mipmaps:
            return []
        if sheet not in self._reductions:
            self._reductions[sheet] = reductions(self.bake.surfaces.lookup[self.triangles(sheet)], self.used(sheet))
        chain = [pixels]
        for matrix in self._reductions[sheet]:
            height, width, channels = chain[-1].shape
            chain.append((matrix @ chain[-1].reshape(-1, channels)).reshape(height // 2, width // 2, channels))
        return chain[1:]

    def triangles(self, sheet: Sheet) -> Array:
        """The rows of `bake.surfaces` that a sheet lights."""
        return np.flatnonzero(self.bake.surfaces.atlas == (-1 if sheet == "vertex" else sheet))

    def used(self, sheet: Sheet) -> Array:
        """(height, width) whether a shader reads a texel."""
        if sheet not in self._used:
            width, height = self.sheets[sheet]["size"]
            lookup = self.bake.surfaces.lookup[self.triangles(sheet)]
            self._used[sheet] = (
                np.ones((height, width), bool) if sheet == "vertex" else used_texels(lookup, width, height)
            )
        return self._used[sheet]


def _require_whole(folder: Path, manifest: Manifest) -> None:
    """Check what the targets rely on beyond what the decoder reads."""
    try:
        json.dumps(manifest, allow_nan=False)
        sheets = list(filter(None, (*manifest["atlases"], manifest["vertex_lightmap"])))
        entries = [(sheet["layers"], dict.fromkeys(["irradiance", *sheets[0]["layers"]], str)) for sheet in sheets]
        entries += [(entry, keys) for name, keys in _ENTRIES.items() for entry in manifest[name]]
        for entry, keys in [(manifest, _HEAD), *entries]:
            for key, kind in keys.items():
                if not isinstance(entry[key], kind):
                    raise TypeError(f"{key} is {entry[key]!r}")
    except (LookupError, TypeError, ValueError) as error:
        reason = f"no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"The bake in {folder} is damaged ({reason}); bake again") from error


def turn_on(layer: str, purpose: str) -> str:
    """The words for a note or an error about a layer that was not baked."""
    return f'For {purpose}, add "{layer}" to lightmaps.layers (Layers in the sidebar) and bake again'


def file_stems(names: Iterable[str]) -> list[str]:
    """For each of the user's names, one that is safe and distinct on every file system."""
    stems: list[str] = []
    for name in names:
        stem = base = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:48] or "unnamed"
        number = 1
        while stem in stems or re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", stem):
            number += 1
            stem = f"{base}_{number}"
        stems.append(stem)
    return stems
