"""The artist's side of a live worker: send it edits, and take in its light.

Both ways there are only JSON lines and plain arrays, in the worker's private folder.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import BakeError
from .process import Job
from .request import Request

INBOX, BAKE = "inbox.jsonl", "bake"


class Session(Job):
    _WORKER = "worker.live"

    def __init__(self, prepare: Callable[[Path], Request]) -> None:
        self.sheets: list[np.ndarray] = []  # (height, width, 3) B of each atlas, then of the vertex lightmap
        self.changed: set[int] = set()  # sheets with new light; for the reader to clear
        self.sent = self.answered = 0  # messages sent, and how many of them the light reflects
        self.stage, self.fraction, self.finished = "", 0.0, False
        self.outdated = False  # the worker met an edit that only a new copy can carry
        super().__init__(prepare, None)

    @property
    def bake_folder(self) -> Path:
        """An ordinary bake of the copy, with no light in it."""
        return self._folder / BAKE

    @property
    def converged(self) -> bool:
        return self.finished and self.answered == self.sent

    def send(self, message: dict[str, Any]) -> None:
        self.sent += 1
        with (self._folder / INBOX).open("a", encoding="utf-8") as inbox:
            print(json.dumps(message), file=inbox)

    def halt(self) -> None:
        """End the worker, but keep its folder."""
        self._process.kill()
        self._process.wait()

    def receive(self) -> None:
        """Take in the worker's news. It never ends by itself, so its end is an error."""
        try:
            if self.poll():
                raise self._failure()
        except (OSError, ValueError) as error:
            raise BakeError(f"Cannot read the live light: {error}") from error

    def _hear(self, event: dict[str, Any]) -> None:
        if "sizes" in event:
            counts = [width * height for width, height in event["sizes"]]
            self._starts, self._pixels = np.cumsum([0, *counts]), np.zeros((sum(counts), 3), np.float32)
            parts = zip(np.split(self._pixels, self._starts[1:-1]), event["sizes"], strict=True)
            self.sheets = [part.reshape(height, width, 3) for part, (width, height) in parts]
        elif "light" in event:
            path = self._folder / f"light{int(event['light'])}.npz"
            with np.load(path, allow_pickle=False) as update:
                pixels = update["pixels"]
                self._pixels[pixels] = update["values"]
            path.unlink()
            self.changed |= set(np.flatnonzero(np.diff(np.searchsorted(pixels, self._starts))).tolist())
        elif "answered" in event:
            self.answered, self.stage, self.fraction = event["answered"], event["stage"], event["fraction"]
            self.finished = event["finished"]
        elif "outdated" in event:
            self.outdated = True
        else:
            super()._hear(event)
