"""Run a target: a module of this package, named in the settings, with `write(source, out)`."""

import importlib
from pathlib import Path

from ..errors import BakeError
from ..settings.export import Export
from ..store.manifest import read_manifest
from .delivery import Delivery, Report
from .output import BlockReader, Output
from .source import Source


def stage(source: Source, target: str, staging: Path, read_blocks: BlockReader | None = None) -> Report:
    """Write a target's files into an empty folder, and report on them."""
    out = Output(staging, read_blocks)
    importlib.import_module(f".{target}", __package__).write(source, out)
    if target not in ("generic", "three"):
        _note_omissions(source, out)
    if read_manifest(source.folder) != source.manifest:
        raise BakeError(f"The bake in {source.folder} was replaced during the export; export again")
    return {"target": target} | out.report()


def _note_omissions(source: Source, out: Output) -> None:
    """What an engine's own lighting has no place for."""
    bake, generic = source.bake, "the generic and three.js targets have"
    if any(volume.kind != "baked" for volume in bake.volumes.values()):
        out.note(f"Transfer and propagation volumes keep the light that they were baked in; {generic} the rest")
    if bake.occlusion or bake.movers.sources:
        out.note(f"Occlusion volumes and capsules are left out; {generic} them")
    if source.manifest.get("variants"):
        out.note("Each variant is a bake of its own, in the folder variants; export those that you need")


def export(folder: Path, target: str, destination: Path, settings: Export) -> Report:
    """A whole export in this process. Without Blender's reader, the error of block formats goes unmeasured."""
    source, delivery = Source(folder, settings), Delivery(destination, target)
    try:
        return delivery.commit(stage(source, target, delivery.staging))
    finally:
        delivery.release()
