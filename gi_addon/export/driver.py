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
    if read_manifest(source.folder) != source.manifest:
        raise BakeError(f"The bake in {source.folder} was replaced during the export; export again")
    return {"target": target} | out.report()


def export(folder: Path, target: str, destination: Path, settings: Export) -> Report:
    """A whole export in this process. Without Blender's reader, the error of block formats goes unmeasured."""
    source, delivery = Source(folder, settings), Delivery(destination, target)
    try:
        return delivery.commit(stage(source, target, delivery.staging))
    finally:
        delivery.release()
