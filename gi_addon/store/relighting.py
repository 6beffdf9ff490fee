"""Copy a bake, with its transfer volumes under another atmosphere."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ..dynamic.atmosphere import Sky, Sun
from ..errors import InputError, Notice
from .keeping import copy_files
from .manifest import Manifest, file_entries, read_manifest, reading
from .probes import read_volume, sky_arrays, transfer_of, write_volume

_STILL = "Only transfer volumes were relit. Lightmaps and other probes keep the light that they were baked in."


def relightable(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    with reading(folder):
        if not any(entry["kind"] == "transfer" for entry in manifest["volumes"]):
            raise InputError(f'The bake in {folder} has no volume of kind "transfer"; add one and bake again')
    return manifest


def relight(folder: Path, staging: Path, sky: Sky, suns: Sequence[Sun]) -> Manifest:
    """Write the files into `staging`, and return their manifest."""
    manifest = copy.deepcopy(relightable(folder))
    with reading(folder):
        relit = [entry for entry in manifest["volumes"] if entry["kind"] == "transfer"]
        others = [(table, key) for table, key in file_entries(manifest) if not any(table is e for e in relit)]
        volumes = {entry["name"]: read_volume(entry, folder, whole=True) for entry in relit}
        for entry in relit:
            old = volumes[entry["name"]]
            volumes[old.name] = transfer_of(old.more).relit(
                replace(old, more=old.more | sky_arrays(sky)), sky, suns, entry["direct"]
            )
        warnings = [warning for warning in manifest["warnings"] if warning["code"] != "not-relit"]
        if len(others) > 1:
            warnings.append(asdict(Notice("not-relit", "", _STILL)))
    copy_files(others, folder, staging)
    for entry in relit:
        entry |= write_volume(volumes[entry["name"]], staging, manifest["volumes"].index(entry))
    return manifest | {"warnings": warnings, "variants": [], "relit": {"suns": list(map(asdict, suns))}}
