"""What a target reads: a bake, and the encodings that can soundly be had from it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..basis import LAYERS
from ..errors import InputError
from ..geometry.arrays import Array
from ..settings.export import Export
from ..store.decoder import Bake
from ..store.exr import read_exr
from ..store.glb import Glb
from ..store.manifest import inside

Sheet = int | str  # an atlas's number, or "vertex"


class Source:
    def __init__(self, folder: Path, settings: Export) -> None:
        self.folder, self.settings = folder, settings
        self.bake = Bake(folder)
        self.manifest, self.layers = self.bake.manifest, self.bake.layers
        self.sheets: dict[Sheet, dict[str, Any]] = dict(enumerate(self.manifest["atlases"]))
        if self.manifest["vertex_lightmap"]:
            self.sheets["vertex"] = self.manifest["vertex_lightmap"]

    def glb(self) -> Glb:
        """A copy of scene.glb that the caller may change."""
        return Glb.read(inside(self.folder, self.manifest["scene"]))

    def image(self, sheet: Sheet, layer: str) -> Array:
        """(height, width, channels) float32, top row first, in the order of the layer's `CHANNELS`."""
        path = inside(self.folder, self.sheets[sheet]["layers"][layer])
        image = read_exr(path, LAYERS[layer].CHANNELS)
        if list(image.shape[1::-1]) != self.sheets[sheet]["size"]:
            raise InputError(f"{path} does not match its manifest; bake again")
        return image

    def mips(self, sheet: Sheet, pixels: Array) -> list[Array]:
        """The levels below a sheet's (height, width, channels) pixels, as far as charts stay apart."""
        return []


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
