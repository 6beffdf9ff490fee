"""Keep the volumes whose light can change lit by the lamps and the world as they are now."""

import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import bpy
import numpy as np

from ..errors import BakeError
from ..geometry.level import LampRecord
from ..jobs.events import SkySamples
from ..jobs.job import Job
from ..jobs.tasks import SkyTask
from ..probes.albedo_scene import AlbedoScene
from ..probes.kinds import KINDS
from ..probes.kinds.base import Environment
from ..probes.sky import Sky, suns_of
from ..probes.volume import Volume
from ..scene import nodes
from ..scene.lamps import plain_gain, read_lamp
from ..settings.schema import Settings
from ..store.reader import BakeFolder
from ..store.records import Fingerprint

_COMPARED = ("direction", "position", "color", "power", "angle", "spot_angle", "spot_blend", "bounce_multiplier")


class Relighting:
    def __init__(self, folder: BakeFolder) -> None:
        self._folder, self._manifest = folder, folder.manifest
        self.records = [record for record in self._manifest.volumes if KINDS[record.kind].relightable]
        self._lamps: Sequence[LampRecord] = self._manifest.lamps
        # Digests of the world that `_sky` stands for, and of the scene's.
        self._world = self._wanted = self._manifest.fingerprint["world"]
        self._sky: Sky | None = None  # None while it is the baked one
        self._fresh_sky = False
        self._job: tuple[Job[SkySamples], str] | None = None  # and the digest of the world that it measures

    def follow(self, scene: bpy.types.Scene, now: Fingerprint) -> dict[str, Volume]:
        """The volumes whose light is not what it was at the last call."""
        self._wanted = now["world"]
        if self._wanted != self._world and (color := nodes.even_color(scene.world)) is not None:
            self._world, self._sky, self._fresh_sky = self._wanted, Sky.even(color), True
        lamps, changed = self._read_lamps(scene, now), {}
        suns = [[lamp for lamp in listed if lamp.type == "sun"] for listed in (lamps, self._lamps)]
        new_lamps, new_sky = not _alike(lamps, self._lamps), self._fresh_sky or not _alike(*suns)
        for record in self.records:
            kind = KINDS[record.kind]
            if (kind.follows_lamps and new_lamps) or (kind.follows_sky and new_sky):
                surfaces = self._albedo_scene if kind.follows_lamps else None
                environment = Environment(self._sky, suns_of(lamps), lamps, surfaces)
                changed[record.name] = kind.relight(self._whole[record.name], environment, record.direct)
        self._lamps, self._fresh_sky = lamps, False
        return changed

    def poll(self, scene: bpy.types.Scene) -> bool:
        """From a timer. Only Cycles can evaluate a world's nodes, so a worker does. True when it has answered."""
        if self._job:
            job, world = self._job
            if not job.poll():
                return False
            self._job, self._world = None, world
            with job, suppress(BakeError):  # the last sky stays
                samples = job.finish()
                self._sky, self._fresh_sky = Sky(np.array(samples.radiance), np.array(samples.sun)), True
            return True
        if scene.world and self._wanted != self._world and any(KINDS[r.kind].follows_sky for r in self.records):
            self._job = Job(partial(_save_world, scene.world)), self._wanted
            weakref.finalize(self, self._job[0].close)
        return False

    @cached_property
    def _whole(self) -> dict[str, Volume]:
        return {record.name: self._folder.volume(record, whole=True) for record in self.records}

    @cached_property
    def _albedo_scene(self) -> AlbedoScene:
        return self._folder.albedo_scene()

    def _read_lamps(self, scene: bpy.types.Scene, now: Fingerprint) -> list[LampRecord]:
        """Those in instances stay as they were baked."""
        objects = {name for name, entry in self._manifest.fingerprint["objects"].items() if entry["type"] == "LIGHT"}
        lamps = [lamp for lamp in self._manifest.lamps if lamp.name not in objects]
        gains = {lamp.name: lamp.gain for lamp in self._manifest.lamps}
        for name, entry in now["objects"].items():
            if entry["type"] == "LIGHT" and (obj := scene.objects.get(name)):
                lamp = read_lamp(obj, np.array(obj.matrix_world), Settings(), name, name, name)
                # Only Cycles can tell what other nodes do, so they count as they were baked.
                gain = plain_gain(obj.data) or gains.get(name) or lamp.gain
                lamps.append(replace(lamp, gain=tuple(gain)).record())
        return sorted(lamps, key=lambda lamp: lamp.name)


def _save_world(world: bpy.types.World, folder: Path) -> SkyTask:
    path = folder / "world.blend"
    bpy.data.libraries.write(str(path), {world}, path_remap="ABSOLUTE", fake_user=True)
    return SkyTask(path)


def _alike(these: Sequence[LampRecord], those: Sequence[LampRecord]) -> bool:
    return len(these) == len(those) and all(
        (a.type, a.mode) == (b.type, b.mode)
        and all(np.allclose(getattr(a, key), getattr(b, key), atol=1e-6) for key in _COMPARED)
        for a, b in zip(these, those, strict=True)
    )
