"""Everything that is decided before light is traced."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from .. import limits
from ..atlas.layout import Layout, lay_out
from ..cycles.denoiser import choose_denoiser
from ..cycles.devices import Device
from ..cycles.lamps import measured
from ..cycles.render_settings import prepare_scene
from ..encodings.layers import LAYERS
from ..errors import InputError, Notice
from ..geometry.level import Lamp, Level
from ..geometry.mesh import Mesh
from ..geometry.orientation import orientation_notices
from ..geometry.patches import Patches
from ..geometry.rays import RayScene
from ..geometry.tangents import corner_tangents
from ..lightmaps.adjustment import AdjustedSamples, settle
from ..lightmaps.samples import SamplePoints
from ..lightmaps.shadowmask import assign_channels
from ..probes.sources import Sources
from ..progress import Progress
from ..scene import variants
from ..scene.checks import file_notices
from ..scene.fingerprint import Fingerprint, fingerprint
from ..scene.snapshot import Snapshot, take_snapshot
from ..scene.variant_digests import variant_digests
from ..scene.volumes import read_sources
from ..settings.schema import BakeSettings, Settings
from ..settings.variants import Variant, find_variant
from ..store.manifest import Manifest
from ..util.arrays import Array
from ..util.cache import Cache
from .previous import previous_bake, selected_names

_PLANNING = 0.08  # of the progress bar
CHUNK = 2**22  # pixels that are traced and filtered together, unless one atlas is larger


@dataclass(frozen=True)
class Plan:
    settings: Settings
    device: Device
    denoiser: str
    snapshot: Snapshot
    layout: Layout
    layers: tuple[str, ...]
    channels: dict[str, int]  # lamp object → shadowmask channel
    notices: list[Notice]
    sources: Sources
    fingerprint: Fingerprint
    cache: Cache = field(default_factory=Cache)
    variant: Variant | None = None
    shared: Snapshot | None = None  # of all that any variant shows, if there are variants
    previous: Manifest | None = None  # of the bake whose light is kept in part
    only: tuple[str, ...] = ()  # the objects, volumes and clouds to trace, if the others keep their light
    allow_scripts: bool = False
    _blockers: dict[int, RayScene] = field(default_factory=dict)

    @property
    def level(self) -> Level:
        return self.snapshot.level

    @property
    def needs(self) -> set[str]:
        """The entries of the light field that the layers encode."""
        return {need for layer in self.layers for need in LAYERS[layer].NEEDS}

    def lamp_mode(self, lamp: Lamp) -> str:
        return _lamp_mode(lamp, self.channels)

    def tangents(self, mesh: Mesh) -> Array | None:
        return corner_tangents(mesh, self.level.surfaces) if "tangent" in self.needs else None

    def blockers(self, lod: int) -> RayScene:
        """Only the latest is kept, since each holds the whole level."""
        if lod not in self._blockers:
            self._blockers.clear()
            self._blockers[lod] = RayScene(self.level, lod)
        return self._blockers[lod]

    def settle(self, sites: SamplePoints) -> AdjustedSamples:
        def work() -> dict[str, Array]:
            settled = settle(self.level, sites, self.blockers)
            return {"position": settled.patches.position, "axes": settled.patches.axes} | {
                name: getattr(settled, name) for name in ("walls", "buried", "tight")
            }

        lods = np.array([instance.lod_level for instance in self.level.instances])[sites.instance]
        given = sites.position, sites.lift, sites.normal, sites.axes, sites.instance, lods
        found = self.cache(("samples", self.level.digest, *given), work)
        return AdjustedSamples(Patches(found.pop("position"), sites.normal, found.pop("axes")), **found)

    def report(self) -> dict[str, Any]:
        """What `check` prints."""
        pixels = [width * height for width, height in self.layout.sizes]
        channels = sum(len(LAYERS[layer].CHANNELS) for layer in self.layers)
        triangles = sum(len(self.level.meshes[instance.mesh]) for instance in self.level.instances)
        chunk = min(sum(pixels), max([CHUNK, *pixels]))
        working = 7e8 + 1200 * triangles + chunk * (330 + 12 * channels) + sum(pixels) * 4 * (channels + 6)
        working += 200 * min(sum(pixels) - chunk, chunk)  # the next chunk's samples
        working += 1000 * self.sources.count + 5e8 * bool(self.sources)
        memory = {"lightmap_bytes": 2 * channels * sum(pixels), "probe_bytes": self.sources.bytes}
        return {
            "warnings": [asdict(notice) for notice in self.notices],
            "left_out": [{"object": name, "reason": reason} for name, reason in self.level.left_out.items()],
            "atlas_count": len(pixels),
            "atlas_sizes": [list(size) for size in self.layout.sizes],
            "texels_per_meter": self.layout.density,
            "coverage": round(self.layout.coverage, 4),
            "probe_count": self.sources.count,
            "memory": memory | {"bake_bytes": int(working)},
            "device": self.device.name,
            "denoiser": self.denoiser,
            "variants": [variant.name for variant in self.settings.variants],
        }


def make_plan(
    scene: bpy.types.Scene,
    view_layer: bpy.types.ViewLayer,
    settings: Settings,
    progress: Progress,
    cache: Cache | None = None,
    variant: str = "",
    *,
    only: Sequence[str] = (),
    folder: Path | None = None,
    ticked_gpus: Sequence[str] = (),
) -> Plan:
    """The scene is left as the `variant` of that name shows it.

    With `only`, or with lightmaps off, the rest keeps the light of the bake in `folder`, if that still suits the lamps.
    """
    cache, denoiser = cache or Cache(), choose_denoiser(settings.lightmaps.denoise)
    chosen = find_variant(settings.variants, variant) if variant else None
    with progress.step("Reading the scene", "snapshot"):
        untouched = fingerprint(scene, view_layer, asdict(chosen) if chosen else None)
        if settings.variants:
            untouched["levels"] = variant_digests(scene, view_layer, settings.variants)
        # UVs and probe grids are made for all that any variant shows, so that each variant gets the same.
        with variants.apply(scene, view_layer, variants.everything(settings.variants)):
            device = prepare_scene(scene, view_layer, _own_device(settings), ticked_gpus)
            snapshot = whole = take_snapshot(scene, view_layer, settings)
            sources = read_sources(scene, view_layer, whole, settings)
        if settings.variants:
            variants.apply(scene, view_layer, chosen or Variant(""))
            snapshot = take_snapshot(scene, view_layer, settings)
        level = snapshot.level
        level.lamps[:] = measured(level.lamps, snapshot.objects, level.meters_per_unit)
        _require_bakeable(level, settings, sources)
        channels, crowded = assign_channels(level)
        only = selected_names(only, whole, sources)
        previous, retraced = previous_bake(folder, only, settings, describe_lamps(level, channels), bool(chosen))
    if retraced:
        only, settings = (), replace(settings, lightmaps=replace(settings.lightmaps, enabled=True))
    with progress.step("Unwrapping", "unwrap"):
        mapped = whole.level if settings.lightmaps.enabled else replace(level, instances=[])
        layout = lay_out(mapped, settings, lambda done: progress.mark("Unwrapping", _PLANNING * done), cache)
        if settings.variants and settings.lightmaps.enabled:
            layout = layout.for_part(whole.level, level)
    with progress.step("Checking", "check"):
        notices = [*file_notices(scene, snapshot, settings), *orientation_notices(level), *layout.notices, *crowded]
    if "shadowmask" in settings.layers and not channels:
        message = "No lamp is in Shadowmask mode, so the shadowmask is empty. Set the mode of the lamps that need it."
        notices.append(Notice("empty-shadowmask", "", message))
    layers = tuple(dict.fromkeys((*settings.layers, *(["shadowmask"] if channels else []))))
    return Plan(
        settings,
        device,
        denoiser,
        snapshot,
        layout,
        layers,
        channels,
        [*notices, *retraced],
        sources,
        untouched,
        cache,
        chosen,
        whole if settings.variants else None,
        previous,
        tuple(only) if previous else (),
    )


def describe_lamps(level: Level, channels: dict[str, int]) -> list[dict[str, Any]]:
    """As in the manifest."""
    return [
        lamp.described() | {"mode": _lamp_mode(lamp, channels), "channel": channels.get(lamp.source)}
        for lamp in level.lamps
    ]


def _lamp_mode(lamp: Lamp, channels: dict[str, int]) -> str:
    return "baked" if lamp.mode == "shadowmask" and lamp.source not in channels else lamp.mode


def _own_device(settings: Settings) -> BakeSettings:
    """With a farm, this machine traces next to nothing."""
    return replace(settings.bake, device="cpu") if settings.bake.scheduler else settings.bake


def _require_bakeable(level: Level, settings: Settings, sources: Sources) -> None:
    probes = sources or any(instance.ao_volume for instance in level.instances)
    if not probes and not settings.lightmaps.enabled:
        raise InputError("There is nothing to bake: lightmaps are off, and the scene has no volume or point cloud")
    if not probes and not any(instance.baked for instance in level.instances):
        reasons = [f"{i.owner!r}: it is animated or probe-lit" for i in level.instances if i.mode == "probe"]
        reasons += [f"{name!r}: {reason}" for name, reason in level.left_out.items()]
        why = "; ".join(reasons[:3]) or "it has no faces, or is not the kind of file that its name says"
        raise InputError(f"There is nothing to bake in the scene ({why})")
    triangles = sum(len(level.meshes[i.mesh]) for i in level.instances if i.mode == "vertex")
    limits.require(triangles, limits.VERTEX_TRIANGLES, "vertex-lit triangles", "make some objects probe-lit")
