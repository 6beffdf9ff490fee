"""manifest.json, which names every other file of a bake."""

import json
import math
from collections.abc import Sized
from contextlib import suppress
from pathlib import Path

from ..encodings.probes import STORED
from ..errors import InputError
from ..probes.kinds import KINDS
from ..util.disk import patiently
from ..util.typed_json import JsonError, JsonObject, from_json
from .records import FORMAT, VERSION, Manifest

NAME = "manifest.json"


class NewerFormatError(InputError):
    """The folder holds a bake from a later GI Baker."""


class DamagedManifestError(InputError):
    """The folder holds a bake of ours whose manifest cannot be read. It may be baked over."""


def load_manifest(folder: Path) -> Manifest:
    data = manifest_json(folder)
    try:
        manifest = from_json(Manifest, data)
        _check_references(manifest)
    except JsonError as error:
        raise damaged_manifest(folder, error) from error
    return manifest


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


def _check_references(manifest: Manifest) -> None:
    """What types cannot say: ranges, lengths, and keys that must agree with others."""

    def require(holds: object, problem: str, *keys: str | int) -> None:
        if not holds:
            raise JsonError(problem, *keys)

    def require_length(values: Sized, length: int, *keys: str | int) -> None:
        require(len(values) == length, f"must be a list of {length}", *keys)

    require(manifest.meters_per_unit > 0, "must be positive", "meters_per_unit")
    layers = dict.fromkeys(["irradiance", *(layer for sheet in manifest.sheets for layer in sheet.layers)])
    for number, sheet in enumerate(manifest.sheets):
        keys: tuple[str | int, ...] = ("vertex_lightmap",) if sheet is manifest.vertex_lightmap else ("atlases", number)
        require(min(sheet.size) > 0, "must be positive", *keys, "size")
        for layer in layers:
            require(layer in sheet.layers, "is missing", *keys, "layers", layer)
    for number, instance in enumerate(manifest.instances):
        require(0 <= instance.atlas < len(manifest.atlases), "is none of the atlases", "instances", number, "atlas")
    require(manifest.vertex_lightmap or not manifest.vertex_instances, "is missing", "vertex_lightmap")
    for number, volume in enumerate(manifest.volumes):
        require(volume.kind in KINDS, "is unknown", "volumes", number, "kind")
        require(volume.encoding in STORED, "is unknown", "volumes", number, "encoding")
        require(min(volume.resolution) > 0, "must be positive", "volumes", number, "resolution")
        require(-1 <= volume.fallback < math.prod(volume.resolution), "is no probe", "volumes", number, "fallback")
    for number, lamp in enumerate(manifest.lamps):
        for key in ("position", "direction", "color", "gain"):
            if (vector := getattr(lamp, key)) is not None:
                require_length(vector, 3, "lamps", number, key)
        require(lamp.channel in (None, 0, 1, 2, 3), "must be from 0 to 3", "lamps", number, "channel")
    for number, prop in enumerate(manifest.props):
        for index, placed in enumerate(prop.instances):
            require_length(placed.matrix, 16, "props", number, "instances", index, "matrix")
    for number, character in enumerate(manifest.figures):
        for index, capsule in enumerate(character.capsules):
            require_length(capsule.world, 7, "figures", number, "capsules", index, "world")
    for name, color in manifest.material_colors.items():
        require_length(color, 4, "material_colors", name)
    for name, entry in manifest.fingerprint["objects"].items():
        require_length(entry["matrix"], 16, "fingerprint", "objects", name, "matrix")


def _has_our_scene(folder: Path) -> bool:
    with suppress(OSError), (folder / "scene.glb").open("rb") as file:
        return b'"generator": "GI Baker"' in file.read(256)
    return False


def write_manifest(path: Path, manifest: JsonObject) -> None:
    path.write_text(json.dumps(manifest, indent=1, ensure_ascii=False, allow_nan=False), encoding="utf-8")
