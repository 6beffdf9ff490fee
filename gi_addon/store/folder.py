"""Replace a bake so that its manifest names a whole one at every moment, and touch no other file.

The new files are written twice under `.gi-work`. One rename points the manifest at the first set,
the second set is then renamed over the old files, and a last rename points the manifest at those.
Renaming the folder itself would fail on a mount point, and would take the user's own files along.
"""

import copy
import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..settings.option import options
from ..settings.schema import Lightmaps
from . import cache
from .manifest import NAME, Manifest, file_entries, read_manifest, write_manifest

_WORK = ".gi-work"
_IMAGES = "|".join([*(options(Lightmaps)["layers"][0].choices or ()), "repaired"])
# The folders that a bake writes into, and the names in each that are its own.
_OURS = {
    "lightmaps": re.compile(rf"(\d+|vertex)_({_IMAGES})\.exr"),
    "probes": re.compile(r"(volume|cloud|prop)_\d+\.npz|figure_\d+\.glb"),
}


def image_name(sheet: int | str, layer: str) -> str:
    return f"lightmaps/{sheet}_{layer}.exr"


def probes_name(kind: str, number: int, suffix: str = "npz") -> str:
    return f"probes/{kind}_{number}.{suffix}"


def variant_name(variant: str) -> str:
    return f"variants/{variant}"


def claimed_folder(staging: Path) -> Path:
    """The bake folder that a `Claim`'s staging folder will replace."""
    return staging.parents[1]


def seal(staging: Path, manifest: Manifest) -> None:
    """Finish a staging folder whose files are written. After this the swap needs no disk space."""
    interim = copy.deepcopy(manifest)
    for table, key in file_entries(interim):
        twin = staging / "twin" / table[key]
        twin.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(staging / table[key], twin)
        table[key] = f"{_WORK}/{staging.name}/{table[key]}"
    write_manifest(staging / "interim.json", interim)
    write_manifest(staging / NAME, manifest)
    for path in filter(Path.is_file, staging.rglob("*")):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


class Claim:
    """The sole right to bake into a folder, and a staging folder inside it."""

    def __init__(self, folder: Path, scene: Path | None = None) -> None:
        self.folder = folder = folder.resolve()
        self._work = folder / _WORK
        try:
            self._created = [path for path in (folder, *folder.parents) if not path.exists()]
            self._refuse_foreign_files(scene)
            self._work.mkdir(parents=True, exist_ok=True)
            self.staging = Path(tempfile.mkdtemp(prefix="bake-", dir=self._work))
        except OSError as error:
            raise InputError(f"Cannot write to the output folder {folder}: {error.strerror}") from error
        try:
            # SQLite's lock is portable, and the system frees it if this process is killed.
            self._lock = sqlite3.connect(self._work / "lock", timeout=0, check_same_thread=False)
            self._lock.execute("PRAGMA journal_mode = OFF")
            self._lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            shutil.rmtree(self.staging, ignore_errors=True)
            raise InputError(f"Cannot lock {folder} ({error}); is another bake writing to it?") from error
        self.staging.chmod(self._work.stat().st_mode)
        self._sweep(self.staging)

    def commit(self) -> Manifest:
        manifest = read_manifest(self.staging)
        names = [table[key] for table, key in file_entries(manifest)]
        for name in names:
            (self.folder / name).parent.mkdir(exist_ok=True)
        (self.staging / "interim.json").replace(self.folder / NAME)
        for old in self._our_names():
            if old.relative_to(self.folder).as_posix() not in names:
                old.unlink()
        for name in names:
            (self.staging / "twin" / name).replace(self.folder / name)
        (self.staging / NAME).replace(self.folder / NAME)
        return manifest

    def clear(self) -> None:
        """Delete the bake's own files, and its cache."""
        for path in (*self._our_names(), self.folder / NAME):
            path.unlink(missing_ok=True)
        cache.clear(self.folder / cache.NAME)
        for name in (*_OURS, "variants"):
            with suppress(OSError):
                (self.folder / name).rmdir()
        self._created = self._created or [self.folder]

    def release(self) -> None:
        self._sweep()
        self._lock.close()
        with suppress(OSError):  # the folders stay if anything is in them
            (self._work / "lock").unlink()
            for path in (self._work, *self._created):
                path.rmdir()

    def _sweep(self, keep: Path | None = None) -> None:
        """Remove what earlier bakes left, except the files that the manifest names after a kill in mid-swap."""
        live = ""
        with suppress(InputError):
            live = str(read_manifest(self.folder).get("scene"))
        for path in self._work.glob("bake-*"):
            if path != keep and path.name not in live.split("/"):
                shutil.rmtree(path, ignore_errors=True)

    def _our_names(self) -> list[Path]:
        own = [
            path for name, ours in _OURS.items() for path in self.folder.glob(f"{name}/*") if ours.fullmatch(path.name)
        ]
        return [*self.folder.glob("scene.glb"), *own]

    def _refuse_foreign_files(self, scene: Path | None) -> None:
        taken = self._our_names()
        for blocker in (self.folder / name for name in _OURS):
            if blocker.exists() and not blocker.is_dir():
                raise InputError(f"{blocker} is in the way of the {blocker.name} folder; choose another output folder")
        if scene and scene.resolve() in taken:
            raise InputError(f"The bake would overwrite its own input, {scene}; choose another output folder")
        if (self.folder / NAME).exists():
            try:
                read_manifest(self.folder)
            except InputError as error:
                raise InputError(f"{error}; remove it, or choose another output folder") from error
        elif taken:
            raise InputError(f"{taken[0]} is not from a bake and would be overwritten; choose another output folder")
