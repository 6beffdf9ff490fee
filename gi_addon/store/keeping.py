"""Carry a bake's lightmaps over into the next, when only probes are baked."""

import copy
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError
from ..geometry.level import LampRecord
from . import records
from .glb import Glb
from .grafting import Graft
from .manifest import Manifest, file_entries, inside, reading
from .reader import BakeFolder
from .records import InstanceRecord
from .writer import BakeWriter

# All that describes the surfaces, and the lamps and scene for which they were lit.
_KEPT = ("scene", "atlases", "instances", "vertex_lightmap", "vertex_instances", "probe_instances", "lamps")
_PROBES = ("volumes", "probes", "props", "figures")
_LIT = ("instances", "vertex_instances")
_SHINE = ("position", "direction", "color", "power", "radius", "angle", "spot_angle", "spot_blend", "bounce_multiplier")

_COUNTS = ("texels", "repaired_texels", "vertices", "coverage")

Placed = TypeVar("Placed", bound=InstanceRecord)
Entries = list[dict[str, Any]]


def why_not_kept(old: records.Manifest, lamps: Sequence[LampRecord], color_space: str) -> str:
    """Why light from an earlier bake would be wrong beside a manifest with these lamps, or "" if it would not.

    An engine adds whatever the manifest says that the bake lacks, so a lamp would count twice or never.
    """
    if old.color_space != color_space:
        return "the working colour space has changed"
    before, now = ({lamp.name: lamp for lamp in listed} for listed in (old.lamps, lamps))
    for name in sorted(before.keys() | now.keys()):
        if name not in before or name not in now:
            return f"the lamp {name!r} is {'new' if name in now else 'gone'}"
        if before[name].mode != now[name].mode:
            return f"the mode of the lamp {name!r} has changed"
        if now[name].mode in ("indirect", "shadowmask") and not _shine_alike(before[name], now[name]):
            return f"the real-time lamp {name!r} has changed"
    return ""


class KeptLightmaps:
    """The lightmaps and scene.glb of an earlier bake. They are copied at once, so that damage shows before tracing."""

    def __init__(self, earlier: BakeFolder, out: BakeWriter) -> None:
        old, self._out, self._scene = earlier.manifest, out, earlier.scene
        self._kept = replace(
            old,
            scene=out.keep_file(earlier, old.scene),
            atlases=tuple(out.keep(earlier, atlas) for atlas in old.atlases),
            vertex_lightmap=old.vertex_lightmap and out.keep(earlier, old.vertex_lightmap),
        )
        self.lit = {instance.name for instance in old.lit_instances}  # the instances that they light

    def replace_probe_lit(self, scene: Glb, probe_lit: Sequence[InstanceRecord]) -> None:
        """Replace the probe-lit objects of the kept scene.glb by those nodes of another."""
        old, names = self._kept, {instance.name for instance in probe_lit}

        def joined(source: Glb, instances: Sequence[InstanceRecord]) -> tuple[Glb, records.Manifest]:
            graft = Graft()

            def grafted(glb: Glb, listed: Iterable[Placed]) -> tuple[Placed, ...]:
                return tuple(replace(instance, node=graft.node(glb, instance.node)) for instance in listed)

            return graft.glb, replace(
                old,
                instances=grafted(self._scene, (i for i in old.instances if i.name not in names)),
                vertex_instances=grafted(self._scene, (i for i in old.vertex_instances if i.name not in names)),
                probe_instances=grafted(source, instances),
            )

        (glb, manifest), (same, before) = joined(scene, probe_lit), joined(self._scene, old.probe_instances)
        # A file that would hold the same is left alone, so that an engine does not import it again.
        if (glb.document, glb.binary, manifest) != (same.document, same.binary, before):
            self._out.scene(glb)
            self._kept = manifest

    def merged(self, new: records.Manifest, shapes: dict[str, str]) -> records.Manifest:
        """The manifest of new probes beside the kept lightmaps. `shapes` are those of today's baked instances."""
        old = self._kept
        then, now = old.fingerprint, new.fingerprint
        changed = [
            shapes != {instance.name: instance.shape for instance in old.lit_instances},
            not all(map(_shine_alike, old.lamps, new.lamps)),
            then["world"] != now["world"],
            any(then["materials"].get(name, look) != look for name, look in now["materials"].items()),
        ]
        settings = new.settings.copy()
        settings["lightmaps"] = old.settings["lightmaps"]
        return replace(
            new,
            **{key: getattr(old, key) for key in (*_KEPT, "fingerprint", "layout")},
            partial=old.partial or new.partial or any(changed),
            settings=settings,
            stats=replace(new.stats, **{key: getattr(old.stats, key) for key in _COUNTS}),
        )


def _shine_alike(one: LampRecord, other: LampRecord) -> bool:
    """Two machines may differ in a matrix's last bits."""
    same = (one.type, one.channel) == (other.type, other.channel)
    return same and all(np.allclose(getattr(one, key), getattr(other, key), rtol=1e-4, atol=1e-5) for key in _SHINE)


# TEMPORARY(store): use Manifest.sheets
def has_lightmaps(manifest: Manifest) -> bool:
    return bool(manifest["atlases"] or manifest["vertex_lightmap"])


# TEMPORARY(store): use why_not_kept
def conflict(old: Manifest, lamps: Sequence[dict[str, Any]], color_space: str) -> str:
    """Why light from an earlier bake would be wrong beside a manifest with these lamps, or "" if it would not.

    An engine adds whatever the manifest says that the bake lacks, so a lamp would count twice or never.
    """
    if old["color_space"] != color_space:
        return "the working colour space has changed"
    before, now = ({lamp["name"]: lamp for lamp in listed} for listed in (old["lamps"], lamps))
    for name in sorted(before.keys() | now.keys()):
        if name not in before or name not in now:
            return f"the lamp {name!r} is {'new' if name in now else 'gone'}"
        if before[name]["mode"] != now[name]["mode"]:
            return f"the mode of the lamp {name!r} has changed"
        if now[name]["mode"] in ("indirect", "shadowmask") and not _alike(before[name], now[name]):
            return f"the real-time lamp {name!r} has changed"
    return ""


# TEMPORARY(store): use KeptLightmaps
def keep_lightmaps(old: Manifest, folder: Path, staging: Path) -> Manifest:
    """Copy the lightmaps and scene of the bake in `folder` to `staging`, and return their manifest."""
    old = copy.deepcopy(old)
    with reading(folder):
        entries = list(file_entries(old | dict.fromkeys(_PROBES, ())))
    copy_files(entries, folder, staging)
    return old | {"scene": "scene.glb"}


def copy_files(entries: Iterable[tuple[dict[str, Any], str]], folder: Path, staging: Path) -> None:
    """Copy some of `file_entries`, and point them at the copies."""
    for table, key in entries:
        # After a kill in mid-swap the files lie deeper, under the same names.
        source = inside(folder, table[key])
        if not source.is_file():
            raise InputError(f"The bake in {folder} is damaged ({table[key]} is missing); bake everything again")
        table[key] = source.name if key == "scene" else f"{source.parent.name}/{source.name}"
        (staging / table[key]).parent.mkdir(exist_ok=True)
        shutil.copyfile(source, staging / table[key])


# TEMPORARY(store): use KeptLightmaps
def with_probe_lit(old: Manifest, staging: Path, scene: Glb, probe_lit: Entries) -> Manifest:
    """Replace the probe-lit objects of a kept scene.glb by those nodes of another, and return its manifest."""
    kept, names = Glb.read(staging / "scene.glb"), {entry["name"] for entry in probe_lit}
    lit = {key: [entry for entry in old[key] if entry["name"] not in names] for key in _LIT}

    def joined(source: Glb, entries: Entries) -> tuple[Glb, Manifest]:
        graft = Graft()
        tables = {key: [e | {"node": graft.node(kept, e["node"])} for e in lit[key]] for key in _LIT}
        return graft.glb, tables | {"probe_instances": [e | {"node": graft.node(source, e["node"])} for e in entries]}

    (glb, tables), (same, before) = joined(scene, probe_lit), joined(kept, old["probe_instances"])
    if (glb.document, glb.binary, tables) == (same.document, same.binary, before):
        return old  # so that an engine does not import it again
    glb.write(staging / "scene.glb")
    return old | tables


# TEMPORARY(store): use KeptLightmaps
def merged(new: Manifest, old: Manifest, shapes: dict[str, str]) -> Manifest:
    """The manifest of new probes beside old lightmaps. `shapes` are those of today's baked instances."""
    kept = {key: old[key] for key in (*_KEPT, "fingerprint", "layout") if key in old}
    counts = {key: old["stats"][key] for key in ("texels", "repaired_texels", "vertices", "coverage")}
    settings = new["settings"] | {"lightmaps": old["settings"]["lightmaps"]}
    then, now = old["fingerprint"], new["fingerprint"]
    changed = [
        shapes != {entry["name"]: entry.get("shape") for key in _LIT for entry in old[key]},
        not all(map(_alike, old["lamps"], new["lamps"])),
        then["world"] != now["world"],
        any(then["materials"].get(name, look) != look for name, look in now["materials"].items()),
    ]
    partial = old["partial"] or new["partial"] or any(changed)
    return new | kept | {"partial": partial, "settings": settings, "stats": new["stats"] | counts}


def _alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether two lamps shine alike. Two machines may differ in a matrix's last bits."""
    same = all(one[key] == other[key] for key in ("type", "channel"))
    return same and all(np.allclose(one[key], other[key], rtol=1e-4, atol=1e-5) for key in _SHINE)
