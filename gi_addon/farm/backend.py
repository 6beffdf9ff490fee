"""Send batches to a Dask cluster. Dask does the queueing, the transport and the retries."""

import operator
import pickle
import pkgutil
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import bpy

from ..baking.batches import Tagged
from ..baking.plan import Plan
from ..cycles.versions import own_code
from ..errors import BakeError, InputError
from ..progress import Progress
from ..util.arrays import Array
from . import packing

_CONNECT = 10  # seconds
_PATIENCE = 300  # seconds without any worker, unless Dask's own no-workers-timeout says otherwise


class DaskFarm:
    """A `Farm`. Make it before the stage changes the scene."""

    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._address, self._progress = plan.settings.bake.scheduler, progress
        self._done: Counter[str] = Counter()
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
            about = plan.settings, bpy.context.view_layer.name, len(plan.level.instances), plan.allow_scripts
            self._job = uuid.uuid4().hex, bpy.app.version_string, own_code()
            # As a task's result it reaches each worker once, outlives any of them, and goes when this process does.
            self._scene = self._submit(bytes, pickle.dumps((packing.pack(), *about)))
            # By name, so that the scheduler needs nothing but Dask.
            self._trace = self._submit(pkgutil.resolve_name, "gi_addon.farm.worker:trace")

    def __enter__(self) -> "DaskFarm":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):
            self._client.close(timeout=2)

    @property
    def stats(self) -> dict[str, Any]:
        return {"device": f"Farm ({', '.join(sorted(self._devices)) or 'unused'})", "workers": dict(self._done)}

    def __call__(self, batches: Iterator[Tagged]) -> Iterator[tuple[Any, Array]]:
        """A worker gets one batch at a time, so that a fast one takes more, and a late one finds some left."""
        running: dict[Any, tuple[Any, str]] = {}
        ahead, manned = next(batches, None), time.monotonic()
        while ahead or running:
            with self._failures():
                workers = self._client.nthreads()
                for worker in sorted(workers.keys() - {worker for _, worker in running.values()}):
                    if ahead:
                        call = operator.call, self._trace, *self._job, self._scene, pickle.dumps(ahead[1])
                        running[self._submit(*call, workers=[worker], allow_other_workers=True)] = ahead[0], worker
                        ahead = next(batches, None)
                manned = self._await_workers(manned) if not workers else time.monotonic()
                with suppress(TimeoutError):
                    self._dask.wait(list(running), 0.5, "FIRST_COMPLETED")
                finished = [(running.pop(future)[0], future.result()) for future in list(running) if future.done()]
            for tag, (worker, device, values) in finished:
                if isinstance(values, str):
                    raise (BakeError if device else InputError)(f"The Dask worker {worker} {values}")
                self._done[worker] += 1
                self._devices.add(device)
                yield tag, values

    def _await_workers(self, since: float) -> float:
        import dask

        limit = dask.config.get("distributed.scheduler.no-workers-timeout", None)
        if time.monotonic() - since > (seconds := dask.utils.parse_timedelta(limit or _PATIENCE)):
            raise BakeError(f"The Dask scheduler at {self._address} has had no worker for {seconds:g} s; start one")
        self._progress.advance("Waiting for a Dask worker", 0)
        time.sleep(0.5)
        return since

    def _submit(self, *call: Any, **where: Any) -> Any:
        return self._client.submit(*call, key=f"gi-bake-{uuid.uuid4().hex}", **where)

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
