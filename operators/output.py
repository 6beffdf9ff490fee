"""Where a scene's bake goes, and what that folder holds."""

import os
import re
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import bpy

from ..gi_addon.errors import InputError
from ..gi_addon.store import manifest
from ..gi_addon.util import cache
from . import state

_EXTENSION = __name__.rsplit(".", 2)[0]


@dataclass(frozen=True)
class Sheet:
    """An atlas, or the texture of vertex light."""

    name: str
    size: tuple[int, int]
    layers: dict[str, Path]


@dataclass(frozen=True)
class BakeSummary:
    """As much of a manifest as the sidebar shows."""

    folder: Path
    sheets: list[Sheet]
    findings: dict[str, Any]  # "warnings" and "left_out", as in a check's report
    stats: dict[str, Any]
    density: float
    partial: bool


def folder(scene: bpy.types.Scene) -> Path:
    stem = Path(bpy.data.filepath or "untitled").stem
    default = f"{stem}_{_file_name(scene)}_gi" if len(bpy.data.scenes) > 1 else f"{stem}_gi"
    return _beside_blend(scene.gi_baker.output) or _parent() / default


def export_folder(scene: bpy.types.Scene) -> Path:
    """Holds a folder for each target."""
    return _beside_blend(scene.gi_baker.export_folder) or folder(scene) / "export"


def _parent() -> Path:
    """Relative paths start beside the .blend, or in the extension's own folder while the file is unsaved."""
    return Path(bpy.data.filepath).parent if bpy.data.filepath else Path(bpy.utils.extension_path_user(_EXTENSION))


def _beside_blend(chosen: str) -> Path | None:
    if chosen.startswith("//"):
        chosen = "./" + chosen[2:].replace("\\", "/")
    # Unlike Path's method, this one does not raise for a "~name" that is no user's.
    return Path(os.path.normpath(_parent() / os.path.expanduser(chosen))) if chosen else None  # noqa: PTH111


def _file_name(scene: bpy.types.Scene) -> str:
    """Safe on every system, and different for every scene even where case is ignored."""
    name = scene.name_full
    safe = re.sub(r"[^\w .-]", "_", name)[:48]
    twins = sum(other.name_full.casefold() == name.casefold() for other in bpy.data.scenes)
    return safe if safe == name and twins == 1 else f"{safe}-{zlib.crc32(name.encode()):08x}"


def last_bake(scene: bpy.types.Scene) -> BakeSummary | None:
    """The bake in the scene's output folder. It is parsed again only when it has been replaced."""
    # All unsaved files share a folder, which may hold another one's bake.
    if not (bpy.data.filepath or scene.gi_baker.output or state.outcome(scene).baked):
        return None
    path = folder(scene)
    try:
        stamp = (path / manifest.NAME).stat()
    except OSError:
        return None
    return _read(path, stamp.st_mtime_ns, stamp.st_size)


def cache_bytes(scene: bpy.types.Scene) -> int:
    try:
        return _cache_bytes(path := folder(scene) / cache.NAME, path.stat().st_mtime_ns)
    except OSError:
        return 0


@lru_cache(maxsize=1)
def _cache_bytes(path: Path, stamp: int) -> int:
    return sum(cache.entries(path).values())


@lru_cache(maxsize=8)
def _read(path: Path, *stamp: int) -> BakeSummary | None:
    try:
        saved = manifest.read_manifest(path)
        images = {f"Atlas {number}": atlas for number, atlas in enumerate(saved["atlases"])}
        sheets = [
            Sheet(name, tuple(image["size"]), {key: manifest.inside(path, at) for key, at in image["layers"].items()})
            for name, image in (images | {"Vertex Light": saved["vertex_lightmap"]}).items()
            if image
        ]
        findings = {key: saved[key] for key in ("warnings", "left_out")}
        return BakeSummary(
            path, sheets, findings, saved["stats"], saved["settings"]["lightmaps"]["texels_per_meter"], saved["partial"]
        )
    except (InputError, LookupError, TypeError):
        return None  # not a whole manifest of ours, so there is nothing to show
