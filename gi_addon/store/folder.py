"""Replace a bake so that its manifest names a whole one at every moment, and touch no other file.

The new files are written under `.gi-work`. One rename points the manifest at them, a second name for
each is then renamed over the old file, and a last rename points the manifest at those.
Renaming the folder itself would fail on a mount point, and would take the user's own files along.
"""

import copy
import os
import shutil
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import BakeError, InputError, Notice
from ..settings.names import canonical
from ..util import cache, disk
from ..util.lock import LockedFolder
from ..util.typed_json import JsonError, JsonObject, from_json, places, to_json
from .manifest import NAME, damaged_manifest, manifest_json, write_manifest
from .ownership import ELSEWHERE, REPLACES, SUBFOLDERS, WORK, OwnedFiles
from .records import FileName, Manifest, VariantRecord

_VARIANTS = "variants"
_INTERIM = "interim.json"
_UNFINISHED = Notice(
    "unfinished-swap",
    "",
    f"The bake is whole, but the manifest names its files in {WORK}, and some of those beside it are old. "
    "Close any program that has them open, see that they are not read-only, and bake again.",
)
_BACKED_UP = "backed-up"


def image_name(sheet: int | str, layer: str) -> str:
    return f"lightmaps/{sheet}_{layer}.exr"


def probes_name(kind: str, number: int, suffix: str = "npz") -> str:
    return f"probes/{kind}_{number}.{suffix}"


def variant_name(variant: str) -> str:
    return f"{_VARIANTS}/{canonical(variant)}"


def target_folder(staging: Path) -> Path:
    """The bake folder that a `StagedBake`'s staging folder will replace."""
    return staging.parents[1]


def cache_folder(folder: Path) -> Path:
    """A variant shares the cache of its scene."""
    return (folder.parents[1] if folder.parent.name == _VARIANTS else folder) / cache.NAME


def seal(staging: Path, manifest: Manifest) -> None:
    """Finish a staging folder whose files are written. After this it is a whole bake."""
    # A copy of another bake does not inherit what befell that one's folder.
    warnings = tuple(warning for warning in manifest.warnings if warning.code not in (_UNFINISHED.code, _BACKED_UP))
    old: set[str] = set()
    with suppress(InputError):  # `commit` refuses, and keeps the bake
        old = OwnedFiles(target_folder(staging)).names
    _write_manifests(staging, to_json(replace(manifest, warnings=warnings, replaces=None)), old)
    for path in filter(Path.is_file, staging.rglob("*")):
        with suppress(PermissionError):  # a scanner's hold is no reason to lose the bake
            disk.flush(path)


def _write_manifests(staging: Path, manifest: JsonObject, old: Iterable[str]) -> None:
    """The final one, and the one for mid-swap, which names the staged files."""
    interim = _warned(copy.deepcopy(manifest), _UNFINISHED) | {REPLACES: sorted(old)}
    for table, key in places(FileName, Manifest, interim):
        table[key] = f"{WORK}/{staging.name}/{table[key]}"
    for name, content in ((_INTERIM, interim), (NAME, manifest)):
        write_manifest(staging / "part.json", content)
        disk.move(staging / "part.json", staging / name)


def _warned(manifest: JsonObject, notice: Notice) -> JsonObject:
    return manifest | {"warnings": [*manifest["warnings"], to_json(notice)]}


class StagedBake:
    """The sole right to bake into a folder, and a staging folder inside it."""

    def __init__(self, folder: Path, scene: Path | None = None) -> None:
        self._scene, self._finished = scene, False
        try:
            if link := _variant_link(folder):
                raise InputError(f"{link} is a link, and a bake follows none; move it away, or {ELSEWHERE}")
            self.folder = folder.resolve()
            cache.give_way(cache_folder(self.folder))
            with ExitStack() as stack:
                self._lock = LockedFolder(self.folder, WORK, "bake")
                stack.callback(self._lock.release)
                self.staging = disk.new_name(self._lock.work, "bake-")
                OwnedFiles(self.folder).require_room(["scene.glb"], scene)
                self._sweep()
                self.staging.mkdir()
                stack.pop_all()
        except OSError as error:
            raise InputError(f"Cannot write to the output folder {folder.absolute()}: {error.strerror}") from error

    def commit(self) -> JsonObject:
        """Swap the sealed bake in, and return the folder's manifest as JSON. If that fails, the bake is kept."""
        self._finished = True
        kept = f"The finished bake is kept in {self.staging}, until another lands"
        try:
            manifest = manifest_json(self.staging)
            names = [table[key] for table, key in places(FileName, Manifest, manifest)]
            old = OwnedFiles(self.folder)
            if doubtful := old.require_room(names, self._scene):
                manifest = self._back_up(manifest, doubtful, old.names)
            disk.move(self.staging / _INTERIM, self.folder / NAME)
        except InputError as error:
            raise InputError(f"{error}. {kept}") from error
        except OSError as error:
            advice = disk.HELD if isinstance(error, PermissionError) else "mend that"
            cause = f"Cannot replace {self.folder / NAME} ({error.strerror})"
            raise BakeError(f"{cause}; {advice}, and bake again. {kept}") from error
        self._sweep(superseded=True)
        try:
            for name in sorted(old.names.difference(names)):
                disk.delete(self.folder / name)
            for name in names:
                (self.folder / name).parent.mkdir(exist_ok=True)
                disk.duplicate(self.staging / name, self.staging / "twin" / name)
                disk.move(self.staging / "twin" / name, self.folder / name)
            disk.move(self.staging / NAME, self.folder / NAME)
        except OSError:
            shutil.rmtree(self.staging / "twin", ignore_errors=True)
            return manifest_json(self.folder)  # which names the staged files, and warns of that
        return manifest

    def clear(self) -> None:
        """Delete the files that the manifest names, and the cache."""
        old = OwnedFiles(self.folder)
        if old.damaged and not old.names:
            raise InputError(f"{self.folder / NAME} is damaged, so its files are not known; bake again, then clear")
        try:
            # The manifest goes last, so that another try still knows the files.
            for name in (*sorted(old.names), NAME):
                disk.delete(self.folder / name)
            cache.clear(self.folder / cache.NAME)
        except OSError as error:
            advice = f"{disk.HELD}, and clear again"
            raise BakeError(f"Cannot delete {error.filename} ({error.strerror}); {advice}") from error
        for staging in old.stagings:
            shutil.rmtree(self._lock.work / staging, ignore_errors=True)
        disk.remove_empty(self.folder / name for name in (*SUBFOLDERS, _VARIANTS))
        self._lock.created = self._lock.created or [self.folder]

    def release(self) -> None:
        if not (self._finished and (self.staging / NAME).exists()):
            shutil.rmtree(self.staging, ignore_errors=True)
        self._lock.release()

    def _back_up(self, manifest: JsonObject, doubtful: set[str], old: set[str]) -> JsonObject:
        """A damaged manifest cannot tell whose the files are, so those that would change are kept."""
        changed = [name for name in doubtful if not disk.alike(self.folder / name, self.staging / name)]
        backup = disk.back_up(self.folder, changed)
        message = f"The last manifest was damaged, so the files that this bake replaced are kept in {backup.name}."
        manifest = _warned(manifest, Notice(_BACKED_UP, "", f"{message} Delete that folder if none is yours."))
        _write_manifests(self.staging, manifest, old | doubtful - {NAME})
        return manifest

    def _sweep(self, superseded: bool = False) -> None:
        """Remove what earlier bakes left. A whole one, which the manifest may name, stays until it is `superseded`."""
        for path in self._lock.work.glob("bake-*"):
            if path != self.staging and (superseded or not os.path.lexists(path / NAME)):
                shutil.rmtree(path, ignore_errors=True)


@dataclass(frozen=True)
class _Variants:
    """All that clearing needs of a manifest beside its files."""

    variants: tuple[VariantRecord, ...] = ()


def clear_bake(folder: Path) -> None:
    """Delete a bake, the variants that it lists, and its cache."""
    try:
        variants = [folder / variant.folder for variant in from_json(_Variants, manifest_json(folder)).variants]
    except JsonError as error:
        raise damaged_manifest(folder, error) from error
    own = [path for path in variants if path.parent == folder / _VARIANTS and path.name != ".."]
    for bake in (*(path for path in own if (path / NAME).exists() and not _variant_link(path)), folder):
        staged = StagedBake(bake)
        try:
            staged.clear()
        finally:
            staged.release()


def _variant_link(folder: Path) -> Path | None:
    """The output folder itself may be a link, since the user named it. A variant's may not."""
    links = filter(disk.is_link, (folder.parent, folder))
    return next(links, None) if folder.parent.name == _VARIANTS else None
