"""manifest.json as a file: whose it is, and of which version. `BakeFolder` reads its content."""

import json
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..util.disk import patiently
from ..util.typed_json import JsonError, JsonObject
from .records import FORMAT, VERSION

NAME = "manifest.json"


class NewerFormatError(InputError):
    """The folder holds a bake from a later GI Baker."""


class DamagedManifestError(InputError):
    """The folder holds a bake of ours whose manifest cannot be read. It may be baked over."""


def damaged_manifest(folder: Path, cause: JsonError) -> DamagedManifestError:
    return DamagedManifestError(f"{folder / NAME} is damaged ({cause}); bake again")


def manifest_json(folder: Path) -> JsonObject:
    """The unchecked content of a manifest that is ours, and of our version."""
    path = folder / NAME
    try:
        data = patiently(path.read_bytes, wait=1)
    except OSError as error:
        raise InputError(f"{folder} holds no bake: cannot read {NAME} ({error.strerror})") from error
    try:
        manifest = json.loads(data)
    except ValueError:
        manifest = None
    if isinstance(manifest, dict) and manifest.get("format") == FORMAT:
        if (version := manifest.get("version")) == VERSION:
            return manifest
        if isinstance(version, int) and version > VERSION:
            raise NewerFormatError(f"{path} has format version {version}, not {VERSION}; update GI Baker")
        raise damaged_manifest(folder, JsonError(f"must be {VERSION}", "version"))
    if manifest:
        raise InputError(f"{path} is not GI Baker's: its format is not {FORMAT}")
    if not (f'"{FORMAT}"'.encode() in data or _has_our_scene(folder)):
        raise InputError(f"{path} is damaged, or is not GI Baker's")
    raise DamagedManifestError(f"{path} is damaged; bake again")


def _has_our_scene(folder: Path) -> bool:
    with suppress(OSError), (folder / "scene.glb").open("rb") as file:
        return b'"generator": "GI Baker"' in file.read(256)
    return False


def write_manifest(path: Path, manifest: JsonObject) -> None:
    path.write_text(json.dumps(manifest, indent=1, ensure_ascii=False, allow_nan=False), encoding="utf-8")
