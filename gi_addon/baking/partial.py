"""What Bake Selected keeps of the last bake."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..decode.decoder import Bake
from ..encodings.layers import LAYERS
from ..errors import InputError
from ..lightmaps.pixels import first_pixels
from ..lightmaps.samples import SamplePoints
from ..lightmaps.texels import Texels, gather
from ..probes.sources import VolumeSource
from ..store.manifest import reading
from ..store.probes import read_volume
from ..util.arrays import Array, members
from .plan import Plan


class PreviousBake:
    """All but the named objects, volumes and clouds. What is new, moved or reshaped has no light to keep."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan, self._bake, level, chosen = plan, Bake(folder), plan.level, set(plan.only)
        self._found: dict[str, Any] = {}  # about the sheet that is being written
        if plan.settings.lightmaps.enabled and self._bake.layers and set(self._bake.layers) != set(plan.layers):
            raise InputError("The layers have changed since the last bake, so none of it can be kept; bake everything")
        shapes = {entry["name"]: entry.get("shape") for entry in self._bake.entries}
        self.instances = {
            number
            for number, i in enumerate(level.instances)
            if chosen.isdisjoint((i.name, i.owner, i.source)) and shapes.get(i.name) == level.shape_of(i)
        }

        def spared(sources: list[Any], key: str, fits: Callable[[Any, dict[str, Any]], bool]) -> dict[str, Any]:
            old = {entry["name"]: entry for entry in self._bake.manifest[key]}
            left = (s for s in sources if s.entry.name in old and chosen.isdisjoint((s.entry.name, s.object)))
            return {s.entry.name: old[s.entry.name] for s in left if fits(s, old[s.entry.name])}

        with reading(folder):
            volumes = spared(plan.sources.volumes, "volumes", _same_volume)
            clouds = spared(plan.sources.clouds, "probes", lambda source, entry: source.entry.direct == entry["direct"])
            self.volumes = {name: read_volume(entry, folder, whole=True) for name, entry in volumes.items()}
        self.clouds, self.entries = {name: self._bake.clouds[name] for name in clouds}, volumes | clouds

    def restore(self, atlas: int, layer: str, pixels: Array) -> None:
        """Put the kept light into an atlas's (pixels, channels) encoded values."""
        texels, sites, kept = self._atlas(atlas)
        rows = kept[texels.nearest]
        if self._bake.manifest.get("layout") == self._plan.layout.digest:
            pixels[rows] = self._bake.pixels(layer)[first_pixels(self._plan.layout.sizes)[atlas] :][: len(pixels)][rows]
        else:
            pixels[rows] = self.read(layer, sites, kept, atlas)[texels.nearest[rows]]

    def read(self, layer: str, sites: SamplePoints, kept: Array, key: Any) -> Array:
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

    def _atlas(self, atlas: int) -> tuple[Texels, SamplePoints, Array]:
        if self._found.get("atlas") != atlas:
            plan = self._plan
            texels, sites = gather(plan.level, plan.layout, range(atlas, atlas + 1), lambda mesh: None)
            self._found.update(atlas=atlas, texels=(texels, sites, np.isin(sites.instance, list(self.instances))))
        return self._found["texels"]


def _same_volume(source: VolumeSource, old: dict[str, Any]) -> bool:
    """Whether a manifest's volume has these probes, and holds the same kind of light in them."""
    entry, grid = source.entry, source.grid
    holds = entry.kind, entry.stored_encoding, entry.direct and entry.kind != "propagation", list(grid.resolution)
    box = {"center": grid.center, "size": grid.size, "axes": grid.axes.T}
    placed = all(np.allclose(old[key], values, atol=1e-5) for key, values in box.items())
    return placed and holds == tuple(old[key] for key in ("kind", "encoding", "direct", "resolution"))
