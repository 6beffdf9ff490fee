"""TEMPORARY(store): use BakeFolder.volume and .cloud, and Volume.payload."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..dynamic import atmosphere, propagation
from ..dynamic.atmosphere import Sky
from ..dynamic.transfer import Transfer
from ..encodings.probes import STORED
from ..probes import cloud, visibility
from ..probes.cloud import Cloud
from ..probes.grid import Grid
from ..probes.volume import State, Volume
from ..util.arrays import Array
from .manifest import inside

Entry = dict[str, Any]

_VOLUME_ARRAYS = ("values", "state", "offset", "visibility", "maps", "behind")
_CLOUD_ARRAYS = ("positions", "values", "tetrahedra", "neighbours", "hull")
_TRANSFER_ARRAYS = ("row", "fixed", "bounce", "open")


# TEMPORARY(store): use BakeFolder.volume
def read_volume(entry: Entry, folder: Path, whole: bool = False) -> Volume:
    """`whole` also reads what its kind stores besides, which may be large."""
    x, y, z = map(int, entry["resolution"])
    centre, axes, size = (np.array(entry[key], float) for key in ("center", "axes", "size"))
    grid = Grid(centre.reshape(3), axes.reshape(3, 3).T, size.reshape(3), (x, y, z))
    arrays = read_arrays(entry, folder, None if whole else _VOLUME_ARRAYS)
    stored: dict[str, Any] = {name: arrays.pop(name) for name in _VOLUME_ARRAYS} | {
        "kind": entry["kind"],
        "more": arrays,
    }
    stored |= {"priority": int(entry["priority"]), "blend": float(entry["blend"]), "fallback": int(entry["fallback"])}
    volume = Volume(entry["name"], grid, entry["encoding"], **stored)
    require(volume.values, (len(grid), STORED[volume.encoding].CHANNELS))
    require(volume.offset, (len(grid), 3))
    require(volume.maps, (len(volume.maps), visibility.SIDE, visibility.SIDE, 3))
    require(volume.state, (len(grid),), len(State))
    require(volume.visibility, (len(grid),), len(volume.maps))
    require(volume.behind, (len(grid),), len(grid))
    require(np.array(volume.fallback), (), len(grid))
    if whole and volume.kind == "transfer":
        rows = len(arrays["fixed"])
        require(arrays["row"], (len(grid),), rows)
        require(arrays["fixed"], (rows, 9, 3))
        require(arrays["bounce"][..., 0, 0], (rows, len(atmosphere.beams())))
        require(arrays["open"], (rows, len(atmosphere.SKY_DIRECTIONS) // 8))
        require(arrays["sky"], atmosphere.SKY_DIRECTIONS.shape)
    for level, walls in enumerate(blockers_of(volume)):
        require(walls, (*propagation.padded(grid, level).resolution[::-1], 3))
    return volume


def transfer_of(more: dict[str, Array]) -> Transfer:
    return Transfer(*(more[name] for name in _TRANSFER_ARRAYS))


def sky_arrays(sky: Sky) -> dict[str, Array]:
    return {"sky": sky.radiance, "glare": sky.glare}


def sky_of(volume: Volume) -> Sky:
    """That under which a whole transfer volume has its values."""
    return Sky(volume.more["sky"], volume.more["glare"])


def blockers_of(volume: Volume) -> list[Array]:
    """Of each cascade of a whole propagation volume."""
    return [walls for name, walls in sorted(volume.more.items()) if name.startswith("blockers_")]


# TEMPORARY(store): use BakeFolder.cloud
def read_cloud(entry: Entry, folder: Path) -> Cloud:
    arrays = read_arrays(entry, folder)
    probes = Cloud(entry["name"], *(arrays[name] for name in _CLOUD_ARRAYS))
    count, tetrahedra = entry["count"], entry["tetrahedra"]
    require(probes.positions, (count, 3))
    require(probes.values, (count, cloud.CHANNELS))
    require(probes.tetrahedra, (tetrahedra, 4), count)
    require(probes.neighbours, (tetrahedra, 4), tetrahedra)
    require(probes.hull, (len(probes.hull), 3), count)
    return probes


def read_arrays(entry: Entry, folder: Path, names: Iterable[str] | None = None) -> dict[str, Array]:
    with inside(folder, entry["file"]).open("rb") as file:
        stored = np.load(file, allow_pickle=False)
        return {name: stored[name] for name in names or stored}


def require(values: Array, shape: tuple[int, ...], below: float = np.inf) -> None:
    if values.shape != shape or not (values < below).all():
        raise ValueError("its probes do not match its manifest")
