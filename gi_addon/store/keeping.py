"""Carry a bake's lightmaps over into the next, when only probes are baked."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import InputError
from .manifest import NAME, Manifest, file_entries, inside, read_manifest

# All that describes the surfaces, and the lamps and scene for which they were lit.
_KEPT = ("scene", "atlases", "instances", "vertex_lightmap", "vertex_instances", "probe_instances", "lamps")
_PROBES = ("volumes", "probes", "props", "figures")


def keep_lightmaps(folder: Path, staging: Path) -> Manifest | None:
    """Copy the lightmaps and scene in `folder` to `staging`, and return their manifest; None if there are none."""
    if not (folder / NAME).exists():
        return None
    old = read_manifest(folder)
    try:
        if not (old["atlases"] or old["vertex_lightmap"]):
            return None
        copy_files(file_entries(old | dict.fromkeys(_PROBES, ())), folder, staging)
    except (LookupError, TypeError) as error:
        raise InputError(f"The lightmaps in {folder} are damaged ({error}); bake everything again") from error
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


def merged(new: Manifest, old: Manifest) -> Manifest:
    """The manifest of new probes beside old lightmaps. It is as out of date as they are."""
    kept = {key: old[key] for key in (*_KEPT, "fingerprint", "layout", "partial") if key in old}
    counts = {key: old["stats"][key] for key in ("texels", "repaired_texels", "vertices", "coverage")}
    settings = new["settings"] | {"lightmaps": old["settings"]["lightmaps"]}
    kept["partial"] = kept.get("partial", False) or new["partial"]
    return new | kept | {"settings": settings, "stats": new["stats"] | counts}
