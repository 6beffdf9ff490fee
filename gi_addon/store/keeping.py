"""Carry a bake's lightmaps over into the next, when only probes are baked."""

import shutil
from pathlib import Path

from ..errors import InputError
from .manifest import NAME, Manifest, file_entries, inside, read_manifest

# All that describes the surfaces, and the lamps and scene for which they were lit.
_KEPT = ("scene", "atlases", "instances", "vertex_lightmap", "vertex_instances", "probe_instances", "lamps")


def keep_lightmaps(folder: Path, staging: Path) -> Manifest | None:
    """Copy the lightmaps and scene in `folder` to `staging`, and return their manifest; None if there are none."""
    if not (folder / NAME).exists():
        return None
    old = read_manifest(folder)
    try:
        if not (old["atlases"] or old["vertex_lightmap"]):
            return None
        for table, key in file_entries(old | {"volumes": [], "probes": []}):
            # After a kill in mid-swap the files lie deeper, under the same names.
            source = inside(folder, table[key])
            table[key] = source.name if key == "scene" else f"lightmaps/{source.name}"
            (staging / table[key]).parent.mkdir(exist_ok=True)
            shutil.copyfile(source, staging / table[key])
    except (FileNotFoundError, LookupError, TypeError) as error:
        raise InputError(f"The lightmaps in {folder} are damaged ({error}); bake everything again") from error
    return old | {"scene": "scene.glb"}


def merged(new: Manifest, old: Manifest) -> Manifest:
    """The manifest of new probes beside old lightmaps. It is as out of date as they are."""
    kept = {key: old[key] for key in (*_KEPT, "fingerprint") if key in old}
    counts = {key: old["stats"][key] for key in ("texels", "repaired_texels", "vertices", "coverage")}
    settings = new["settings"] | {"lightmaps": old["settings"]["lightmaps"]}
    return new | kept | {"settings": settings, "stats": new["stats"] | counts}
