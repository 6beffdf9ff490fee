"""Copy a bake, with its transfer volumes under another atmosphere."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..dynamic.atmosphere import Sky, Sun
from ..errors import InputError, Notice
from .color_spaces import is_identity, to_rec709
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


def relight(folder: Path, staging: Path, sky: Sky, suns: Sequence[Sun], space: Mapping[str, Any]) -> Manifest:
    """Write the files into `staging`, and return their manifest.

    `space` describes the working space of `sky` and `suns` as a manifest does.
    """
    manifest = copy.deepcopy(relightable(folder))
    with reading(folder):
        sky, suns = _in_space_of(manifest, space, sky, suns)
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


def _in_space_of(bake: Manifest, space: Mapping[str, Any], sky: Sky, suns: Sequence[Sun]) -> tuple[Sky, Sequence[Sun]]:
    """A channel beyond the bake's gamut is clipped."""
    wanted, given = to_rec709(bake), to_rec709(space)
    if wanted is None or given is None:
        if bake["color_space"] == space["color_space"]:
            return sky, suns
        raise InputError(
            f"The atmosphere's working space is {space['color_space']} and the bake's is {bake['color_space']}. "
            "GI Baker cannot convert between them; give both files the same"
        )
    matrix = np.linalg.solve(wanted, given)
    if is_identity(matrix):
        return sky, suns

    def converted(colors: Any) -> Any:
        # A negative sun stays one.
        sign = np.where(np.sum(colors, axis=-1, keepdims=True) < 0, -1, 1)
        return (sign * np.maximum(sign * colors @ matrix.T, 0)).astype(np.float32)

    sky = Sky(converted(sky.radiance), np.concatenate([sky.glare[:3], converted(sky.glare[3:])]))
    return sky, [replace(sun, light=tuple(converted(sun.light).tolist())) for sun in suns]
