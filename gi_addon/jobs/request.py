"""What a front end asks of a worker."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError

SCENE_SUFFIXES = (".blend", ".glb", ".gltf", ".fbx", ".obj", ".usd", ".usda", ".usdc", ".usdz")


@dataclass(frozen=True)
class Request:
    scene: str  # a file's path
    overrides: list[dict[str, Any]] = field(default_factory=list)  # applied over the file's settings, in order
    allow_scripts: bool = False
    staging: str = ""  # where to write the bake; empty only checks
    active: tuple[str, str] | None = None  # for a copy of an open file: its scene and view layer
    exports: dict[str, str] = field(default_factory=dict)  # each target's staging folder; `scene` is then a bake
    variant: str = ""  # empty for the scene as it is
    only: list[str] = field(default_factory=list)  # for a partial bake, the objects, volumes and clouds to trace
    ticked_gpus: list[str] = field(default_factory=list)  # Cycles' ids, from the artist's Preferences
    cache: str = ""  # its folder
    bake: str = ""  # the folder that is relit; `scene` is then the atmosphere


def require_scene_file(path: Path) -> None:
    if not path.exists():
        raise InputError(f"The scene {path} does not exist")
    if not path.is_file() or path.suffix.lower() not in SCENE_SUFFIXES:
        raise InputError(f"{path} is not a scene file; GI Baker reads {', '.join(SCENE_SUFFIXES)}")
