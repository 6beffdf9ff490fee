"""Keep a live worker in step with the open file."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy

from ..jobs.live import Session
from ..jobs.request import Request
from .watching import Watcher

_CALM = 1.0  # seconds without an edit before the file is copied again


class Link:
    """Close it, whatever happens."""

    def __init__(self, prepare: Callable[[Path], Request], depsgraph: bpy.types.Depsgraph) -> None:
        """`prepare` saves a copy of the open file in a folder, and makes the request for it."""
        self._prepare, self._edited = prepare, 0.0
        self.shown: Session | None = None  # the latest session that has light
        self._start(depsgraph)

    @property
    def outdated(self) -> bool:
        """Whether a new copy of the file is due."""
        return self.watcher.outdated or self.session.outdated

    def notice(self, depsgraph: bpy.types.Depsgraph) -> None:
        self.watcher.notice(depsgraph)
        self._edited = time.monotonic()

    def exchange(self, depsgraph: bpy.types.Depsgraph, wishes: dict[str, Any], may_copy: bool = True) -> None:
        """Send the edits and those `wishes` that are new, and take in the light. Raises `BakeError`."""
        changes = self.watcher.changes(depsgraph)
        if self.outdated and may_copy and time.monotonic() - self._edited > _CALM:
            # The old light stays on show, so its folder stays too.
            self.session.halt() if self.session is self.shown else self.session.close()
            self._start(depsgraph)
            changes = {}
        message = {key: wish for key, wish in wishes.items() if self._wishes.get(key) != wish}
        self._wishes |= message
        # A value may belong to a node that the worker's copy lacks.
        if changes and not self.watcher.outdated:
            message["changes"] = changes
        if message:
            self.session.send(message)
        self.session.receive()
        if self.session.answered and self.shown is not self.session:
            old, self.shown = self.shown, self.session
            if old:
                old.close()

    def close(self) -> None:
        for session in filter(None, (self.session, self.shown)):
            session.close()

    def _start(self, depsgraph: bpy.types.Depsgraph) -> None:
        self._wishes: dict[str, Any] = {}
        self.watcher = Watcher(depsgraph)
        self.session = Session(self._prepare)
