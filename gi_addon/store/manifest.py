"""manifest.json, which names every other file of a bake."""

import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from ..errors import InputError
from ..util.disk import patiently

NAME = "manifest.json"
FORMAT = "gi-bake"
VERSION = 1

Manifest = dict[str, Any]


class NewerFormatError(InputError):
    """The folder holds a bake from a later GI Baker."""


class DamagedManifestError(InputError):
    """The folder holds a bake of ours whose manifest cannot be read. It may be baked over."""


def read_manifest(folder: Path) -> Manifest:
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
    elif manifest:
        raise InputError(f"{path} is not GI Baker's")
    elif not (f'"{FORMAT}"'.encode() in data or _has_our_scene(folder)):
        raise InputError(f"{path} is damaged, or is not GI Baker's")
    raise DamagedManifestError(f"{path} is damaged; bake again")


def _has_our_scene(folder: Path) -> bool:
    with suppress(OSError), (folder / "scene.glb").open("rb") as file:
        return b'"generator": "GI Baker"' in file.read(256)
    return False


def write_manifest(path: Path, manifest: Manifest) -> None:
    path.write_text(json.dumps(manifest, indent=1, ensure_ascii=False, allow_nan=False), encoding="utf-8")


def file_entries(manifest: Manifest) -> Iterator[tuple[dict[str, Any], str]]:
    """Each (table, key) whose value is a file's relative path."""
    yield manifest, "scene"
    for image in filter(None, (*manifest["atlases"], manifest["vertex_lightmap"])):
        yield from ((image["layers"], layer) for layer in image["layers"])
        if "repaired" in image:
            yield image, "repaired"
    yield from ((entry, "file") for entry in (*manifest["volumes"], *manifest["probes"]))
    yield from ((entry, "file") for entry in (*manifest.get("props", ()), *manifest.get("figures", ())))


def baked_variants(folder: Path, manifest: Manifest) -> dict[str, Path]:
    """The folders of those of a bake's variants that have been baked."""
    with reading(folder):
        listed = {entry["name"]: inside(folder, entry["folder"]) for entry in manifest.get("variants", ())}
    return {name: path for name, path in listed.items() if (path / NAME).exists()}


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, struct.error, BadZipFile) as error:
        raise InputError(f"The bake in {folder} is damaged ({error}); bake again") from error


def inside(folder: Path, name: str) -> Path:
    path = (folder / name).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise InputError(f"{folder / NAME} names {name!r}, which is outside the bake; bake again")
    return path
