"""An export as a job: a worker packs, and this process puts the files in place."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..exporting.delivery import StagedExport
from ..settings.export import TARGETS
from ..settings.loading import resolve
from ..store.folder import cache_folder
from ..store.manifest import Manifest, baked_variants, file_entries, read_manifest, reading
from ..util import cache
from .process import Job
from .request import Request

_TEXEL = 16  # bytes of a layer, more than in any format


class ExportJob(Job):
    """Exports the bake in `folder` to each target's destination. `overrides` apply over the bake's own settings."""

    _WORKER = "worker.export"

    def __init__(
        self, folder: Path, destinations: Mapping[str, Path], overrides: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        for target, destination in destinations.items():
            if target not in TARGETS:
                raise InputError(f"The target must be one of {', '.join(TARGETS)}, not {target!r}")
            if destination.resolve() == folder.resolve():
                raise InputError(f"{destination} is the bake's own folder; export to another")
        settings = asdict(resolve([_saved(folder), *overrides]).export)
        _make_room(folder, destinations.values())
        with ExitStack() as stack:
            self._deliveries = {}
            for target, destination in destinations.items():
                self._deliveries[target] = StagedExport(destination, target)
                stack.callback(self._deliveries[target].release)
            exports = {target: str(delivery.staging) for target, delivery in self._deliveries.items()}
            super().__init__(lambda _: Request(str(folder.absolute()), [{"export": settings}], exports=exports), None)
            self._releases = stack.pop_all()

    def close(self) -> None:
        with self._releases:
            super().close()

    def finish(self) -> dict[str, Any]:
        """Each target's report."""
        return {target: self._deliveries[target].commit(report) for target, report in super().finish().items()}


def after_bake(manifest: Manifest, parent: Path) -> dict[str, Path]:
    """The destinations that a finished bake's settings ask for."""
    settings = manifest["settings"]["export"]
    return {target: parent / target for target in settings["targets"] if settings["after_bake"]}


def _saved(folder: Path) -> dict[str, Any]:
    manifest = read_manifest(folder)
    try:
        saved = {"export": manifest.get("settings", {}).get("export", {})}
        resolve([saved])
    except (AttributeError, InputError) as error:
        raise InputError(f"The bake in {folder} is damaged, or from a newer GI Baker ({error}); bake again") from error
    return saved


def _make_room(folder: Path, destinations: Iterable[Path]) -> None:
    """Drop as much of the bake's cache as the exports to the same disk may need."""
    with suppress(InputError), reading(folder):  # the worker says what is wrong with a damaged bake
        levels = folder, *baked_variants(folder, read_manifest(folder)).values()
        nearest = (next(filter(Path.exists, (path, *path.absolute().parents))) for path in destinations)
        count = sum(path.stat().st_dev == folder.stat().st_dev for path in nearest)
        cache.give_way(cache_folder(folder.resolve()), count * sum(map(_export_bytes, levels)))


def _export_bytes(folder: Path) -> int:
    """A generous guess."""
    manifest = read_manifest(folder)
    sheets = filter(None, (*manifest["atlases"], manifest["vertex_lightmap"]))
    texels = sum(sheet["size"][0] * sheet["size"][1] * len(sheet["layers"]) for sheet in sheets)
    return _TEXEL * texels + 2 * sum((folder / table[key]).stat().st_size for table, key in file_entries(manifest))
