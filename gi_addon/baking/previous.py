"""Whether a partial bake may keep light from the last one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

from ..errors import InputError, Notice
from ..probes.sources import Sources
from ..scene.colors import working_space
from ..scene.snapshot import GEOMETRY, Snapshot
from ..settings.names import as_spelled
from ..settings.schema import Settings
from ..store.keeping import conflict, has_lightmaps
from ..store.manifest import NAME, DamagedManifestError, Manifest, read_manifest, reading


def selected_names(only: Sequence[str], whole: Snapshot, sources: Sources) -> list[str]:
    """The names as the scene spells them. One that the bake leaves out is no mistake: a selection may hold it."""
    if not only:
        return []
    probes: list[Any] = [*sources.volumes, *sources.clouds]
    known = {name for i in whole.level.instances for name in (i.name, i.owner, i.source)}
    known |= {name for source in probes for name in (source.entry.name, source.object)} - {""}
    known |= {obj.name for obj in bpy.data.objects if obj.type in GEOMETRY or obj.instance_collection}
    names = [as_spelled(name, known) for name in only]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{unknown[0]!r} is no object, volume or point cloud of this bake")
    return names


def previous_bake(
    folder: Path | None, only: Sequence[str], settings: Settings, lamps: list[dict[str, Any]], variant: bool
) -> tuple[Manifest | None, list[Notice]]:
    """The manifest of the bake to keep light from, if any; or else a notice if all its lightmaps are traced again."""
    if not folder or (settings.lightmaps.enabled and not only):
        return None, []
    # A variant that is new has nothing to keep, and is baked whole.
    if not (folder / NAME).exists() and (variant or not only):
        return None, []
    try:
        old = read_manifest(folder)
    except DamagedManifestError:
        if only:
            raise
        return None, []
    with reading(folder):
        if not (only or has_lightmaps(old)):
            return None, []
        if not (reason := conflict(old, lamps, working_space()["color_space"])):
            return old, []
        if not (settings.lightmaps.enabled or has_lightmaps(old)):
            return None, []
    return None, [Notice("nothing-kept", "", f"Everything was baked again, since {reason}.")]
