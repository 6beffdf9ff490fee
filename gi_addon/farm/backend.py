"""Send requests to a Dask cluster. Dask does the queueing, the transport and the retries."""

import operator
import pickle
import pkgutil
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import bpy

from ..cycles.versions import own_code
from ..errors import BakeError, InputError
from ..progress import Progress
from ..scene.snapshot import Snapshot
from ..settings.schema import Settings
from ..transport.request import T, TraceRequest
from ..util.arrays import Array
from . import packing

if TYPE_CHECKING:
    from distributed import Future

_CONNECT = 10  # seconds; longer suits a slow scheduler, and delays the error for a wrong address
_PATIENCE = 300  # seconds without any worker, unless Dask's own no-workers-timeout says otherwise


class FarmBackend:
    """Make it before the stage changes the scene."""

    def __init__(self, snapshot: Snapshot, settings: Settings, allow_scripts: bool, progress: Progress) -> None:
        self._address, self._progress = settings.bake.scheduler, progress
        self.answered: Counter[str] = Counter()  # requests, by worker
        self._devices: set[str] = set()
        try:
            import distributed
        except ImportError as error:
            advice = "install it as the farm's guide says (pip install distributed), or leave the setting empty"
            raise InputError(f"bake.scheduler needs Dask, which this Python lacks; {advice}") from error
        self._dask = distributed
        with progress.step("Sending the scene", "farm"):
            try:
                self._client = distributed.Client(self._address, timeout=_CONNECT)
            except Exception as error:
                raise InputError(f"Cannot reach the Dask scheduler at {self._address} ({error})") from error
            about = settings, bpy.context.view_layer.name, len(snapshot.level.instances), allow_scripts
            self._job = uuid.uuid4().hex, bpy.app.version_string, own_code()
            # As a task's result it reaches each worker once, outlives any of them, and goes when this process does.
            self._scene = self._submit(bytes, pickle.dumps((packing.pack(), *about)))
            # By name, so that the scheduler needs nothing but Dask.
            self._trace = self._submit(pkgutil.resolve_name, "gi_addon.farm.worker:trace")

    def __enter__(self) -> "FarmBackend":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):
            self._client.close(timeout=2)

    @property
    def device(self) -> str:
        return f"Farm ({', '.join(sorted(self._devices)) or 'unused'})"

    def trace(self, requests: Iterable[tuple[T, TraceRequest]]) -> Iterator[tuple[T, Array]]:
        """A worker gets one request at a time, so that a fast one takes more, and a late one finds some left."""
        waiting = iter(requests)
        running: dict[Future, tuple[T, str, float, str]] = {}  # a request's tag, label and seconds, and its worker
        ahead, last_staffed = next(waiting, None), time.monotonic()
        while ahead or running:
            with self._failures():
                workers = self._client.nthreads()
                for worker in sorted(workers.keys() - {worker for *_, worker in running.values()}):
                    if ahead:
                        tag, request = ahead
                        call = operator.call, self._trace, *self._job, self._scene, pickle.dumps(request)
                        future = self._submit(*call, worker=worker)
                        running[future] = tag, request.label, request.seconds, worker
                        ahead = next(waiting, None)
                last_staffed = self._await_workers(last_staffed) if not workers else time.monotonic()
                with suppress(TimeoutError):
                    self._dask.wait(list(running), 0.5, "FIRST_COMPLETED")
                finished = [(running.pop(future), future.result()) for future in list(running) if future.done()]
            for (tag, label, seconds, _), (worker, device, values) in finished:
                if isinstance(values, str):
                    raise (BakeError if device else InputError)(f"The Dask worker {worker} {values}")
                self.answered[worker] += 1
                self._devices.add(device)
                self._progress.advance(label, seconds)
                yield tag, values

    def _await_workers(self, since: float) -> float:
        import dask

        limit = dask.config.get("distributed.scheduler.no-workers-timeout", None)
        if time.monotonic() - since > (seconds := dask.utils.parse_timedelta(limit or _PATIENCE)):
            raise BakeError(f"The Dask scheduler at {self._address} has had no worker for {seconds:g} s; start one")
        self._progress.advance("Waiting for a Dask worker", 0)
        time.sleep(0.5)
        return since

    def _submit(self, function: Callable[..., object], *arguments: object, worker: str = "") -> "Future":
        """On that worker, unless it has gone."""
        key, workers = f"gi-bake-{uuid.uuid4().hex}", [worker] if worker else None
        return self._client.submit(function, *arguments, key=key, workers=workers, allow_other_workers=bool(worker))

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except BakeError:
            raise
        except ImportError as error:
            raise InputError(f"A Dask worker cannot load GI Baker ({error}); install it there") from error
        except Exception as error:
            advice = "bake again to go on from the finished batches"
            raise BakeError(
                f"The farm at {self._address} failed ({type(error).__name__}: {error}); {advice}"
            ) from error
