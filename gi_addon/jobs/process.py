"""TEMPORARY(jobs): use job.Job(CheckTask or SkyTask), job.Running, job.ticked_gpus and sequence.BakeSequence."""

from pathlib import Path
from typing import Any

from ..util.typed_json import to_json
from . import job
from .job import ticked_gpus  # noqa: F401
from .sequence import BakeSequence
from .tasks import CheckTask, SkyTask

Running = Any


class _NoExport(BakeSequence):
    def _export(self, *_: Any) -> Any:
        yield from ()


class Job(job.Running[Any]):
    def __init__(self, prepare: Any, out: Path | None, variant: str | None = None) -> None:
        def saved(folder: Path) -> Any:
            request = prepare(folder)
            only.extend(request.only)
            return request.file

        only: list[str] = []
        self.inner: Any = (
            _NoExport(saved, out, variant=variant, only=only) if out else job.Job(lambda f: CheckTask(saved(f)))
        )

    @property
    def status(self) -> Any:
        return self.inner.status

    @property
    def _process(self) -> Any:
        return self.inner.job._process

    def poll(self) -> bool:
        ended = self.inner.poll()
        self.report = to_json(self.inner.report)
        return ended

    def finish(self) -> Any:
        result = self.inner.finish()
        return getattr(result, "manifest", None) or to_json(result)

    def close(self) -> None:
        self.inner.close()


class RelightJob(Job):
    def __init__(self, prepare: Any, out: None) -> None:
        self.inner = job.Job(lambda folder: SkyTask(Path(prepare(folder).scene)))
