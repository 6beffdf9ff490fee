"""Keep transfer and propagation volumes lit by the lamps and the world as they are now."""

import weakref
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..dynamic.atmosphere import Sky, suns_of
from ..dynamic.propagation import propagated
from ..errors import BakeError
from ..jobs.process import RelightJob
from ..jobs.request import Request
from ..probes.volume import Volume
from ..scene import nodes
from ..scene.fingerprint import Fingerprint
from ..scene.lamps import plain_gain, read_lamp
from ..settings.schema import Settings
from ..store.manifest import Manifest
from ..store.probes import blockers_of, read_volume, sky_of, transfer_of
from ..store.scenery import read_albedo_scene

_COMPARED = ("direction", "position", "color", "power", "angle", "spot_angle", "spot_blend", "bounce_multiplier")


class Relighting:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder, self._manifest = folder, manifest
        self.entries = {e["name"]: e for e in manifest["volumes"] if e["kind"] in ("transfer", "propagation")}
        self._lamps = manifest["lamps"]
        self._world = self._wanted = manifest.get("fingerprint", {}).get("world")
        self._sky: Sky | None = None  # None while it is the baked one
        self._fresh_sky = False
        self._job: tuple[RelightJob, str] | None = None

    def follow(self, scene: bpy.types.Scene, now: Fingerprint) -> dict[str, Volume]:
        """The volumes whose light is not what it was at the last call."""
        if not (self.entries and now):
            return {}
        self._wanted = now["world"]
        if self._wanted != self._world and (color := nodes.even_color(scene.world)) is not None:
            self._world, self._sky, self._fresh_sky = self._wanted, Sky.even(color), True
        lamps, changed = self._read_lamps(scene, now), {}
        suns = [[lamp for lamp in listed if lamp["type"] == "sun"] for listed in (lamps, self._lamps)]
        for name, entry in self.entries.items():
            if entry["kind"] == "propagation" and not _alike(lamps, self._lamps):
                changed[name] = propagated(self._whole[name], blockers_of(self._whole[name])[0], self._scenery, lamps)
            elif entry["kind"] == "transfer" and (self._fresh_sky or not _alike(*suns)):
                volume = self._whole[name]
                sky = self._sky or sky_of(volume)
                changed[name] = transfer_of(volume.more).relit(volume, sky, suns_of(lamps), entry["direct"])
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
                self._sky, self._fresh_sky = Sky(*map(np.array, job.finish().values())), True
            return True
        transfers = any(entry["kind"] == "transfer" for entry in self.entries.values())
        if transfers and scene.world and self._wanted != self._world:

            def prepare(folder: Path) -> Request:
                bpy.data.libraries.write(
                    str(folder / "world.blend"), {scene.world}, path_remap="ABSOLUTE", fake_user=True
                )
                return Request(str(folder / "world.blend"))

            self._job = RelightJob(prepare, None), self._wanted
            weakref.finalize(self, self._job[0].close)
        return False

    @cached_property
    def _whole(self) -> dict[str, Volume]:
        return {name: read_volume(entry, self._folder, whole=True) for name, entry in self.entries.items()}

    @cached_property
    def _scenery(self) -> Any:
        return read_albedo_scene(self._folder, self._manifest)

    def _read_lamps(self, scene: bpy.types.Scene, now: Fingerprint) -> list[dict[str, Any]]:
        """Those in instances stay as they were baked."""
        baked = self._manifest["fingerprint"]["objects"]
        lamps = [lamp for lamp in self._manifest["lamps"] if baked.get(lamp["name"], {}).get("type") != "LIGHT"]
        gains = {lamp["name"]: lamp["gain"] for lamp in self._manifest["lamps"] if "gain" in lamp}
        for name, entry in now["objects"].items():
            if entry["type"] == "LIGHT" and (obj := scene.objects.get(name)):
                lamp = read_lamp(obj, np.array(obj.matrix_world), Settings(), name, name, name)
                # Only Cycles can tell what other nodes do, so they count as they were baked.
                gain = plain_gain(obj.data) or gains.get(name, lamp.gain)
                lamps.append(replace(lamp, gain=tuple(gain)).described())
        return sorted(lamps, key=lambda lamp: lamp["name"])


def _alike(these: list[dict[str, Any]], those: list[dict[str, Any]]) -> bool:
    return len(these) == len(those) and all(
        (a["type"], a["mode"]) == (b["type"], b["mode"]) and all(np.allclose(a[k], b[k], atol=1e-6) for k in _COMPARED)
        for a, b in zip(these, those, strict=True)
    )
