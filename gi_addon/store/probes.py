"""Volumes and point clouds in a bake folder: an entry in the manifest, and arrays in a .npz."""

from pathlib import Path
from typing import Any

import numpy as np

from ..basis.volumes import ENCODINGS, luminance_cube
from ..geometry.arrays import Array
from ..probes import cloud, visibility
from ..probes.cloud import Cloud
from ..probes.grid import Grid
from ..probes.volume import State, Volume
from .folder import probes_name
from .manifest import inside

Entry = dict[str, Any]

_VOLUME_ARRAYS = ("values", "state", "offset", "visibility", "maps", "behind")
_CLOUD_ARRAYS = ("positions", "values", "tetrahedra", "neighbours", "hull")


def write_volume(volume: Volume, folder: Path, number: int) -> Entry:
    grid, counts = volume.grid, np.bincount(volume.state, minlength=len(State))
    return {
        "name": volume.name,
        "kind": "baked",
        "encoding": volume.encoding,
        "file": _write(volume, _VOLUME_ARRAYS, folder, probes_name("volume", number)),
        "center": grid.center.tolist(),
        "axes": grid.axes.T.tolist(),
        "size": grid.size.tolist(),
        "resolution": list(grid.resolution),
        "scale": luminance_cube.scale(volume.values) if volume.encoding == "luminance_cube" else 1.0,
        "priority": volume.priority,
        "blend": volume.blend,
        "fallback": volume.fallback,
        "counts": {state.name.lower(): int(counts[state]) for state in State} | {"visibility": len(volume.maps)},
    }


def write_cloud(probes: Cloud, folder: Path, number: int) -> Entry:
    file = _write(probes, _CLOUD_ARRAYS, folder, probes_name("cloud", number))
    return {"name": probes.name, "file": file, "count": len(probes.positions), "tetrahedra": len(probes.tetrahedra)}


def read_volume(entry: Entry, folder: Path) -> Volume:
    x, y, z = map(int, entry["resolution"])
    centre, axes, size = (np.array(entry[key], float) for key in ("center", "axes", "size"))
    grid, arrays = Grid(centre.reshape(3), axes.reshape(3, 3).T, size.reshape(3), (x, y, z)), _read(entry, folder)
    stored: dict[str, Any] = {name: arrays[name] for name in _VOLUME_ARRAYS}
    stored |= {"priority": int(entry["priority"]), "blend": float(entry["blend"]), "fallback": int(entry["fallback"])}
    volume = Volume(entry["name"], grid, entry["encoding"], **stored)
    _require(volume.values, (len(grid), ENCODINGS[volume.encoding].CHANNELS))
    _require(volume.offset, (len(grid), 3))
    _require(volume.maps, (len(volume.maps), visibility.SIDE, visibility.SIDE, 3))
    _require(volume.state, (len(grid),), len(State))
    _require(volume.visibility, (len(grid),), len(volume.maps))
    _require(volume.behind, (len(grid),), len(grid))
    _require(np.array(volume.fallback), (), len(grid))
    return volume


def read_cloud(entry: Entry, folder: Path) -> Cloud:
    arrays = _read(entry, folder)
    probes = Cloud(entry["name"], *(arrays[name] for name in _CLOUD_ARRAYS))
    count, tetrahedra = entry["count"], entry["tetrahedra"]
    _require(probes.positions, (count, 3))
    _require(probes.values, (count, cloud.CHANNELS))
    _require(probes.tetrahedra, (tetrahedra, 4), count)
    _require(probes.neighbours, (tetrahedra, 4), tetrahedra)
    _require(probes.hull, (len(probes.hull), 3), count)
    return probes


def _write(source: Volume | Cloud, names: tuple[str, ...], folder: Path, file: str) -> str:
    (folder / file).parent.mkdir(exist_ok=True)
    np.savez(folder / file, **{name: getattr(source, name) for name in names})
    return file


def _read(entry: Entry, folder: Path) -> dict[str, Array]:
    with inside(folder, entry["file"]).open("rb") as file:
        return dict(np.load(file, allow_pickle=False))


def _require(values: Array, shape: tuple[int, ...], below: float = np.inf) -> None:
    if values.shape != shape or not (values < below).all():
        raise ValueError("its probes do not match its manifest")
