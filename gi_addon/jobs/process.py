"""Start a worker, follow it without blocking, and clean up after it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

from ..errors import BakeError, InputError
from ..progress import Status, Step
from ..store.folder import StagedBake
from .request import Request


class Running(ABC):
    """Work in the background. Close it, whatever happens."""

    report: dict[str, Any] | None = None  # what `check` prints, once a worker has planned

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def poll(self) -> bool: ...

    @abstractmethod
    def finish(self) -> dict[str, Any]: ...

    @abstractmethod
    def close(self) -> None: ...

    def wait(self, progress: Callable[[Status], Any] | None = None) -> dict[str, Any]:
        while not self.poll():
            if progress:
                progress(self.status)
            time.sleep(0.05)
        return self.finish()


class Job(Running):
    """One bake into `out`, or one check when that is None."""

    _WORKER = "worker.main"  # the module whose `run` the worker calls

    def __init__(self, prepare: Callable[[Path], Request], out: Path | None, source: Path | None = None) -> None:
        """`prepare` makes the request, and may put files in the job's own folder. `source` is never overwritten."""
        self._step, self._heard = Step(), time.monotonic()
        self._outcome: dict[str, Any] = {}
        self._unread = b""
        with ExitStack() as stack:
            self._claim = StagedBake(out, source) if out else None
            if self._claim:
                stack.callback(self._claim.release)
            folder = tempfile.TemporaryDirectory(prefix="gi-bake-", ignore_cleanup_errors=True)
            self._folder = Path(stack.enter_context(folder))
            staging = str(self._claim.staging) if self._claim else ""
            self._request = replace(prepare(self._folder), staging=staging, ticked_gpus=ticked_gpus())
            job = {"request": asdict(self._request), "path": [path for path in sys.path if Path(path).is_absolute()]}
            (self._folder / "job.json").write_text(json.dumps(job | {"worker": self._WORKER}), encoding="utf-8")
            self._events = stack.enter_context((self._folder / "events.jsonl").open("w+b", buffering=0))
            self._process = _start(self._folder)
            stack.callback(_stop, self._process)
            self._cleanup = stack.pop_all()

    def close(self) -> None:
        """Stop the worker if it still runs, and remove all that it has not committed."""
        self._cleanup.close()

    @property
    def status(self) -> Status:
        return self._step.after(time.monotonic() - self._heard)

    def poll(self) -> bool:
        """Take in the worker's news. True once it has ended."""
        ended = self._process.poll() is not None
        *lines, self._unread = (self._unread + self._events.read()).split(b"\n")
        for event in map(json.loads, lines):
            self._hear(event)
        return ended

    def _hear(self, event: dict[str, Any]) -> None:
        if "step" in event:
            self._step, self._heard = Step(**event["step"]), time.monotonic()
        elif "report" in event:
            self.report = event["report"]
        else:
            self._outcome = event

    def finish(self) -> dict[str, Any]:
        """Once the worker has ended: swap the bake in and return its manifest, or a check's report."""
        if "result" not in self._outcome:
            raise self._failure()
        try:
            return self._claim.commit() if self._claim else self._outcome["result"]
        except OSError as error:
            raise BakeError(f"Cannot replace {error.filename2 or error.filename}: {error.strerror}") from error

    def _failure(self) -> BakeError:
        log = (self._folder / "worker.log").read_text(encoding="utf-8", errors="replace").strip().splitlines()
        code, stage = self._process.returncode, self._step.stage
        error: BakeError
        if "error" in self._outcome:
            error = (InputError if self._outcome["input"] else BakeError)(self._outcome["error"])
        elif stage == "Loading" and code != -9:
            error = InputError(f"Blender crashed while reading {self._request.scene}, which may be damaged")
        else:
            cause = "it was killed, perhaps for lack of memory" if code == -9 else log[-1] if log else "no message"
            error = BakeError(f"The worker stopped with status {code} at the stage {stage!r}: {cause}")
        error.add_note(self._outcome.get("details") or "\n".join(log[-20:]))
        return error


class RelightJob(Job):
    _WORKER = "worker.relight"


def ticked_gpus() -> list[str]:
    """From the Preferences of the Blender that this runs in, if any. A worker starts with the factory's."""
    bpy = sys.modules.get("bpy")
    if not (cycles := bpy and bpy.context.preferences.addons.get("cycles")):
        return []
    saved = cycles.preferences
    return [gpu.id for gpu in saved.devices if gpu.use and gpu.type == saved.compute_device_type]


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    assert process.stdin
    process.stdin.close()
    # Ctrl-C in the middle of `poll` can leave Popen's own lock held, and then a plain wait never returns.
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)


def _start(folder: Path) -> subprocess.Popen[bytes]:
    boot = str(Path(__file__).parents[1] / "worker" / "boot.py")
    # The bpy module has no executable, and is not worth importing just to learn that.
    if blender := getattr(getattr(sys.modules.get("bpy"), "app", None), "binary_path", ""):
        flags = ["--background", "--factory-startup", "--disable-autoexec", "--python-exit-code", "1"]
        command = [blender, *flags, "--python", boot, "--", str(folder)]
    else:
        command = [sys.executable, "-P", boot, str(folder)]
    # With folders of its own, the worker cannot touch the artist's preferences or extensions, or leave litter.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("BLENDER_USER_")}
    environment |= dict.fromkeys(("BLENDER_USER_RESOURCES", "TMPDIR", "TEMP", "TMP"), str(folder))
    with (folder / "worker.log").open("wb") as log:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
