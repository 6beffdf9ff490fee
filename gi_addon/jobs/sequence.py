"""A bake of a scene and then of its variants, one worker after another."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import BakeError
from ..progress import Status
from ..settings.variants import Variant, check_variants
from ..store.folder import variant_name
from ..util import cache
from .process import Job, Running
from .request import Request


class BakeJob(Running):
    """With a `variant`, only that is baked; "" is the scene as it is. They all share one cache."""

    def __init__(
        self, prepare: Callable[[Path], Request], out: Path, source: Path | None = None, variant: str | None = None
    ) -> None:
        check_variants([Variant(variant)] if variant else [])
        self._out, self._source, self._alone = out, source, variant is not None
        self._names, self._manifests = [variant or ""], list[dict[str, Any]]()
        self._error: BakeError | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="gi-bake-", ignore_cleanup_errors=True)
        self._prepare = prepare
        self._request: Request | None = None
        try:
            self.job = self._start()
        except BaseException:
            self._folder.cleanup()
            raise

    def close(self) -> None:
        with self._folder:
            self.job.close()

    @property
    def status(self) -> Status:
        own, done = self.job.status, min(len(self._manifests), len(self._names) - 1)
        if len(self._names) == 1:
            return own
        left = own.seconds_left and own.seconds_left * (1 + (len(self._names) - done - 1) / max(1 - own.fraction, 0.01))
        return Status(
            f"{own.stage} ({self._names[done] or 'the scene'})", (done + own.fraction) / len(self._names), left
        )

    def poll(self) -> bool:
        if self._error or len(self._manifests) == len(self._names):
            return True
        ended = self.job.poll()
        if self.report is None and self.job.report:
            self.report = self.job.report
            self._names += [] if self._alone else self.report["variants"]
        if not ended:
            return False
        try:
            self._manifests.append(self.job.finish())
            if len(self._manifests) < len(self._names):
                self.job.close()
                self.job = self._start()
        except BakeError as error:
            if self._manifests:
                error.args = (f"In the variant {self._names[len(self._manifests)]!r}: {error}",)
            self._error = error
        return bool(self._error) or len(self._manifests) == len(self._names)

    def finish(self) -> dict[str, Any]:
        """The first bake's manifest."""
        if self._error:
            raise self._error
        return self._manifests[0]

    def _start(self) -> Job:
        name = self._names[len(self._manifests)]

        def prepare(_: Path) -> Request:
            self._request = self._request or self._prepare(Path(self._folder.name))
            return replace(self._request, variant=name, cache=str(self._out.absolute() / cache.NAME))

        return Job(prepare, self._out / variant_name(name) if name else self._out, self._source)
