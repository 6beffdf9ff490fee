"""The volumes and clouds of a bake folder, as they were baked."""

import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...decode.decoder import Bake
from ...geometry.rays import Rays
from ...probes.volume import Volume
from ...store.probes import read_cloud, read_volume
from ...util.arrays import Array


class Stored:
    def __init__(self, folder: Path, manifest: dict[str, Any]) -> None:
        self.folder, self.manifest = folder, manifest
        self.volumes = {entry["name"]: read_volume(entry, folder) for entry in manifest["volumes"]}
        self.clouds = {entry["name"]: read_cloud(entry, folder) for entry in manifest["probes"]}
        self.objects = {entry["name"]: entry["object"] for entry in (*manifest["volumes"], *manifest["probes"])}

    def relit(self, volumes: dict[str, Volume]) -> "Stored":
        """A copy in which these volumes have other light."""
        other = copy.copy(self)
        other.volumes = self.volumes | volumes
        return other

    def level(self) -> tuple[Rays, Array]:
        """Rays against the baked surfaces, and where their space has its zero. Built for the first new map."""
        return self._level

    @cached_property
    def _level(self) -> tuple[Rays, Array]:
        bake = Bake(self.folder)
        finest = np.array([not entry.get("lod") for entry in bake.entries], bool)
        corners = bake.surfaces.corners[finest[bake.surfaces.entry]]
        origin = np.mean([volume.grid.center for volume in self.volumes.values()], axis=0)
        return Rays(corners - origin), origin
