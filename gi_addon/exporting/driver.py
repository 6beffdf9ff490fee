"""Run a target, and report on what it wrote and what it had to leave out."""

from pathlib import Path

from ..errors import BakeError
from ..probes.kinds import KINDS
from ..settings.export import WITH_VARIANTS, Export
from ..store.reader import BakeFolder
from ..util.typed_json import to_json
from .delivery import Report, StagedExport
from .freshness import freshness_notes
from .output import BlockReader, Output
from .source import Source
from .targets import WRITERS


def stage(source: Source, target: str, staging: Path, read_blocks: BlockReader | None = None) -> Report:
    """Write a target's files into an empty folder, and report on them."""
    out, folder = Output(staging, read_blocks), source.folder
    out.note(*freshness_notes(folder))
    WRITERS[target](source, out)
    if target not in WITH_VARIANTS:
        _note_omissions(source, out)
    out.note(*source.colors.notes())
    if BakeFolder(folder.path).manifest != folder.manifest:
        raise BakeError(f"The bake in {folder.path} was replaced during the export; export again")
    return to_json(out.report(target, source.colors.space))


def _note_omissions(source: Source, out: Output) -> None:
    """What an engine's own lighting has no place for."""
    manifest, generic = source.manifest, "the generic and three.js targets have"
    if kinds := sorted({volume.kind for volume in manifest.volumes if KINDS[volume.kind].relightable}, reverse=True):
        out.note(f"{' and '.join(kinds).capitalize()} volumes do not follow changing light here; {generic} that")
    held = {
        "occlusion volumes": source.bake.occlusion,
        "props' AO volumes": manifest.props,
        "capsules": manifest.figures,
    }
    if names := [name for name, own in held.items() if own]:
        out.note(f"The {' and '.join(names)} are left out; {generic} them")
    if source.folder.baked_variants():
        out.note("Each variant is a bake of its own, in the folder variants; export those that you need")


def export(folder: Path, target: str, destination: Path, settings: Export) -> Report:
    """A whole export in this process. Without Blender's reader, the error of block formats goes unmeasured."""
    source, staged = Source(folder, settings), StagedExport(destination, target)
    try:
        return staged.commit(stage(source, target, staged.staging))
    finally:
        staged.release()
