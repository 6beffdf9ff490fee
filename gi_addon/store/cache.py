"""Results by their content's digest, in the bake folder. Any of it may be deleted or damaged at any time."""

import os
import re
import tempfile
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ..geometry.memo import Arrays, digest

NAME = ".gi-cache"
_OURS = re.compile(r"[0-9a-f]{32}\.(npz|\w+\.part)")
# A flipped bit in a zip's own headers can raise nearly any of these.
_DAMAGE = OSError, EOFError, ValueError, LookupError, RuntimeError, MemoryError, BadZipFile, zlib.error


class Cache:
    """Keeps at most `limit` bytes, dropping first what was used longest ago, but nothing that this bake has used."""

    def __init__(self, folder: Path | None = None, limit: float = 0, version: str = "") -> None:
        """`version` stands for the programs that make the results. Without a folder, nothing is kept."""
        self._folder, self._limit, self._version = folder, limit, version
        self.enabled = bool(folder and limit)
        self.found: Counter[str] = Counter()  # by kind of result
        self._books = threading.Lock()  # sample points are placed while light is traced
        self._idle = entries(folder) if folder else {}
        self._size = sum(self._idle.values())
        self._make_room(0)

    def key(self, *inputs: Any) -> str:
        return digest(self._version, *inputs) if self.enabled else ""

    def get(self, key: str, kind: str) -> Arrays | None:
        if not (self._folder and key):
            return None
        path = self._folder / f"{key}.npz"
        with suppress(*_DAMAGE), path.open("rb") as file:
            # Each array is checked against its CRC as it is read. The seal tells that none is missing or misnamed.
            arrays = dict(np.load(file, allow_pickle=False))
            if str(arrays.pop("seal")) == _seal(key, arrays):
                with self._books:
                    self._idle.pop(path, None)
                    os.utime(path)
                    self.found[kind] += 1
                return arrays
        return None

    def put(self, key: str, arrays: Arrays) -> None:
        size = sum(values.nbytes + 512 for values in arrays.values()) + 1024
        # A full disk costs only the cache.
        with self._books, suppress(OSError):
            if not (self._folder and key and self._make_room(size)):
                return
            self._folder.mkdir(exist_ok=True)
            handle, name = tempfile.mkstemp(".part", f"{key}.", self._folder)
            try:
                with os.fdopen(handle, "wb") as file:
                    np.savez(file, seal=_seal(key, arrays), **arrays)  # type: ignore[arg-type]
                Path(name).chmod(self._folder.stat().st_mode & 0o666)
                self._size += size - self._idle.pop(Path(name).replace(self._folder / f"{key}.npz"), 0)
            finally:
                Path(name).unlink(missing_ok=True)

    def __call__(self, inputs: Sequence[Any], work: Callable[[], Arrays]) -> Arrays:
        """A `Memo`. The first input names the kind of result."""
        key = self.key(*inputs)
        if (arrays := self.get(key, inputs[0])) is None:
            self.put(key, arrays := work())
        return arrays

    def _make_room(self, size: int) -> bool:
        while self._idle and self._size + size > self._limit and size <= self._limit:
            path = next(iter(self._idle))
            self._size -= self._idle.pop(path)
            with suppress(OSError):
                path.unlink()
        return self._size + size <= self._limit


def entries(folder: Path) -> dict[Path, int]:
    """The cache's own files and their bytes, from the longest unused."""
    found = []
    for path in folder.glob("*"):
        with suppress(OSError):
            if _OURS.fullmatch(path.name):
                found.append((path.stat().st_mtime_ns, path, path.stat().st_size))
    return {path: size for _, path, size in sorted(found)}


def clear(folder: Path) -> None:
    for path in entries(folder):
        path.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _seal(key: str, arrays: Arrays) -> str:
    return digest(key, sorted((name, values.shape, values.dtype.str) for name, values in arrays.items()))
