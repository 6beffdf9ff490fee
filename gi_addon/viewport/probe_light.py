"""A bake's volumes and point clouds on the GPU, for lighting surfaces."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..decode import textures
from ..probes.volume import Volume, precedence
from . import upload
from .probes.stored import Stored
from .relighting import Relighting

_HEAD = 7  # texels that describe a volume
_ENDLESS = 1e30  # a blend distance over which a volume never fades


class ProbeLight:
    def __init__(self, folder: Path, manifest: dict[str, Any]) -> None:
        self._folder, self._manifest = folder, manifest
        self.relighting = Relighting(folder, manifest)
        self._edited: dict[str, Volume] = {}
        self._texture: tuple[str, Any] = "", None

    @cached_property
    def stored(self) -> Stored:
        return Stored(self._folder, self._manifest)

    @property
    def usual(self) -> str:
        """The source that lights what has no lightmap, if any. Sources are named as for `gi-bake sample`."""
        clouds = (f"probes:{entry['name']}" for entry in self._manifest["probes"])
        return (
            "volumes" if any(entry["kind"] != "occlusion" for entry in self._manifest["volumes"]) else next(clouds, "")
        )

    def has(self, source: str) -> bool:
        kind, _, name = source.partition(":")
        entries = {"volume": self._manifest["volumes"], "probes": self._manifest["probes"]}.get(kind, ())
        return any(entry["name"] == name for entry in entries)

    def replace(self, name: str, volume: Volume) -> None:
        self._edited[name], self._texture = volume, ("", None)

    def follow(self, scene: bpy.types.Scene, now: Any) -> None:
        """Take up the scene's lamps and world. `now` is its fingerprint."""
        if relit := self.relighting.follow(scene, now):
            self.stored, self._texture = self.stored.relit(relit), ("", None)
            self._edited = {name: volume for name, volume in self._edited.items() if name not in relit}

    def texture(self, source: str) -> Any:
        """Only one is kept."""
        if self._texture[0] != source:
            (kind, _, name), volumes = source.partition(":"), self.stored.volumes | self._edited
            if kind == "probes":
                made = upload.texture(textures.cloud(self.stored.clouds[name]), precision="32F")
            else:
                made = lone_table(volumes[name]) if kind == "volume" else _table(precedence(list(volumes.values())))
            self._texture = source, made
        return self._texture[1]


def lone_table(volume: Volume) -> Any:
    """A volume that lights all space, by its nearest probes."""
    return _table([replace(volume, blend=_ENDLESS)])


def _table(volumes: list[Volume]) -> Any:
    """Volumes by precedence in one texture, as probe_light.glsl reads it. Blocks start on whole rows of it."""
    head = np.zeros((1 + _HEAD * len(volumes), 4), np.float32)
    head[0, 0], blocks = len(volumes), [head]
    for number, volume in enumerate(volumes):
        starts = []
        for block in (textures.light(volume), textures.state(volume), textures.map_tiles(volume)):
            starts.append(sum(-(-len(rows) // upload.TABLE_WIDTH) for rows in blocks))
            blocks.append(block.reshape(-1, block.shape[-1]))
        described = head[1 + _HEAD * number :][:_HEAD]
        described[:6], described[6, :2] = textures.parameters(volume), starts[:2]
        described[5, 3] = starts[2]
    padded = [np.pad(rows, ((0, -len(rows) % upload.TABLE_WIDTH), (0, 4 - rows.shape[1]))) for rows in blocks]
    return upload.table(np.concatenate(padded))
