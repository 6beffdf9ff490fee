"""The files on disk that a data-block reads."""

import glob
import re
from pathlib import Path

import bpy

# The collections of `bpy.data` whose members may name a file that affects light.
KINDS = ("images", "volumes", "fonts", "cache_files", "movieclips")


def path_of(block: bpy.types.ID, stored: str | None = None) -> Path:
    """`stored` is a path that one of the block's nodes holds; by default it is the block's own."""
    library = block.original.library if not isinstance(block, bpy.types.Library) else None
    return Path(
        bpy.path.native_pathsep(bpy.path.abspath(block.filepath if stored is None else stored, library=library))
    )


def files_of(block: bpy.types.ID) -> list[Path]:
    """Those that exist: every tile, and every frame of a sequence. None for what is packed."""
    if getattr(block, "packed_file", None) or not block.filepath or getattr(block, "source", "") == "GENERATED":
        return []
    path = path_of(block)
    pattern = re.sub(r"<UDIM>|<UVTILE>", "*", glob.escape(path.name))
    if getattr(block, "source", "") == "SEQUENCE" or getattr(block, "is_sequence", False):
        pattern = re.sub(r"\d+(?=\D*$)", "*", pattern)
    return sorted(filter(Path.is_file, path.parent.glob(pattern))) if pattern else []
