"""What Bake Selected keeps of the last bake."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..basis import LAYERS
from ..errors import InputError
from ..geometry.arrays import Array, members
from ..lightmaps.pixels import first_pixels
from ..lightmaps.sites import Sites
from ..lightmaps.texels import Texels, gather
from ..store.decoder import Bake
from ..store.manifest import reading
from ..store.probes import read_volume
from .plan import Plan


class Kept:
    """All but the named objects, volumes and clouds. What is new, moved or reshaped has no light to keep."""

    def __init__(self, plan: Plan, folder: Path, names: Sequence[str]) -> None:
        self._plan, self._bake, level, chosen = plan, Bake(folder), plan.level, set(names)
        self._found: dict[str, Any] = {}  # about the sheet that is being written
        sources: list[Any] = [*plan.sources.volumes, *plan.sources.clouds]
        known = [(i.name, i.owner, i.source) for i in level.instances] + [(s.entry.name, s.object) for s in sources]
        if not plan.settings.variants and (unknown := chosen.difference(*known)):
            raise InputError(f"{min(unknown)!r} is no object, volume or point cloud of this bake")
        if plan.settings.lightmaps.enabled and self._bake.layers and set(self._bake.layers) != set(plan.layers):
            raise InputError("The layers have changed since the last bake, so none of it can be kept; bake everything")
        shapes = {entry["name"]: entry.get("shape") for entry in self._bake.entries}
        self.instances = {
            number
            for number, instance in enumerate(level.instances)
            if chosen.isdisjoint(known[number]) and shapes.get(instance.name) == level.shape_of(instance)
        }
        spared = {source.entry.name for source in sources if chosen.isdisjoint((source.entry.name, source.object))}
        self.entries = {
            e["name"]: e for key in ("volumes", "probes") for e in self._bake.manifest[key] if e["name"] in spared
        }
        with reading(folder):
            old = [self.entries.get(source.entry.name, {}) for source in plan.sources.volumes]
            self.volumes = {e["name"]: read_volume(e, folder, whole=True) for e in old if "kind" in e}
        self.clouds = {
            s.entry.name: c
            for s in plan.sources.clouds
            if s.entry.name in spared and (c := self._bake.clouds.get(s.entry.name))
        }

    def restore(self, atlas: int, layer: str, pixels: Array) -> None:
        """Put the kept light into an atlas's (pixels, channels) encoded values."""
        texels, sites, kept = self._atlas(atlas)
        rows = kept[texels.nearest]
        if self._bake.manifest.get("layout") == self._plan.layout.digest:
            pixels[rows] = self._bake.pixels(layer)[first_pixels(self._plan.layout.sizes)[atlas] :][: len(pixels)][rows]
        else:
            pixels[rows] = self.read(layer, sites, kept, atlas)[texels.nearest[rows]]

    def read(self, layer: str, sites: Sites, kept: Array, key: Any) -> Array:
        """(n, channels) stored values at the `kept` sites. Calls with one `key` ask about the same sites."""
        if self._found.get("key") != key:
            level, rows = self._plan.level, np.flatnonzero(kept)
            triangle, weights = np.zeros(len(sites), int), np.zeros((len(sites), 3))
            for own in (rows[group] for group in members(sites.instance[rows])):
                name, points = level.instances[sites.instance[own[0]]].name, sites.position[own] + level.origin
                triangle[own], weights[own] = self._bake.locate(points, sites.normal[own], name)
            self._found.update(key=key, place=(triangle, weights))
        values = np.zeros((len(sites), len(LAYERS[layer].CHANNELS)), np.float32)
        values[kept] = self._bake.read(layer, *(part[kept] for part in self._found["place"]))
        return values

    def _atlas(self, atlas: int) -> tuple[Texels, Sites, Array]:
        if self._found.get("atlas") != atlas:
            plan = self._plan
            texels, sites = gather(plan.level, plan.layout, range(atlas, atlas + 1), lambda mesh: None)
            self._found.update(atlas=atlas, texels=(texels, sites, np.isin(sites.instance, list(self.instances))))
        return self._found["texels"]
