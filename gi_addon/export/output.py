"""What a target writes to: a staging folder that keeps a report of its files."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry.arrays import Array
from ..runtime_files import RUNTIME
from .containers import CONTAINERS, Encoded
from .formats import FORMATS, Format


class Output:
    """Names are relative paths with forward slashes, and hold none of the user's text; see `file_stems`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.textures: dict[str, dict[str, Any]] = {}
        self.notes: list[str] = []

    def path(self, name: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def text(self, name: str, text: str) -> None:
        self.path(name).write_bytes(text.encode())

    def json(self, name: str, value: Any) -> None:
        self.text(name, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")

    def runtime(self, source: str, name: str) -> None:
        """Copy a file of runtime/, or a folder's files."""
        origin = RUNTIME / source
        for path in filter(Path.is_file, origin.rglob("*")) if origin.is_dir() else [origin]:
            shutil.copyfile(path, self.path(str(Path(name) / path.relative_to(origin))))

    def note(self, message: str) -> None:
        """Tell the user of a conversion, or of what was left out and which setting would bring it."""
        if message not in self.notes:
            self.notes.append(message)

    def texture(self, name: str, pixels: Array, format: str, mips: Sequence[Array] = ()) -> dict[str, Any]:
        """Write (height, width, channels) or (depth, height, width, channels) pixels, top row first.

        The suffix picks the container. Missing channels are 0, and alpha is 1. A block format pads
        the right and bottom to a multiple of 4; the returned `size` includes that.
        """
        container, texel = CONTAINERS[name.rpartition(".")[2]], FORMATS[format]
        assert format in container.formats and (container.for_gpu or (pixels.ndim == 3 and not mips)), name
        top = _fitted(pixels, texel)
        levels = [
            texel.encode(level.reshape(-1, *level.shape[-2:])) for level in (top, *(_fitted(m, texel) for m in mips))
        ]
        size = top.shape[-2::-1]
        container.write(self.path(name), Encoded(texel, size, levels, pixels.shape[-1]))
        entry = {"file": name, "format": format, "size": list(size), "levels": len(levels)}
        self.textures[name] = entry
        return dict(entry)


def _fitted(pixels: Array, format: Format) -> Array:
    """Clipped to the format's range, with its channels, in whole blocks."""
    fitted = np.zeros((*pixels.shape[:-1], format.channels), np.float32)
    fitted[..., 3:] = 1
    np.clip(pixels, format.low, format.high, out=fitted[..., : pixels.shape[-1]])
    spare = [(0, -side % format.block) for side in pixels.shape[-3:-1]]
    return np.pad(fitted, [(0, 0)] * (pixels.ndim - 3) + spare + [(0, 0)], mode="edge")
