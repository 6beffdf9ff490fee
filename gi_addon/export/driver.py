"""Run one target, and put its files in place."""

import importlib
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ..settings.export import Export
from .output import Output
from .source import Source


def export(folder: Path, target: str, destination: Path, settings: Export) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as staging:
        out = Output(Path(staging))
        importlib.import_module(f".{target}", __package__).write(Source(folder, settings), out)
        shutil.copytree(staging, destination, dirs_exist_ok=True)
    return {"target": target, "out": str(destination), "files": list(out.textures.values()), "notes": out.notes}
