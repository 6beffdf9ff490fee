"""TEMPORARY(jobs): use tasks.SceneFile."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .tasks import SceneFile


@dataclass(frozen=True)
class Request:
    scene: str
    overrides: list[dict[str, Any]] = field(default_factory=list)
    allow_scripts: bool = False
    active: tuple[str, str] | None = None
    only: list[str] = field(default_factory=list)

    @property
    def file(self) -> SceneFile:
        return SceneFile(Path(self.scene), self.overrides, self.allow_scripts, self.active)
