"""One writer at a time in a folder."""

import os
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from .disk import is_link, remove_empty


class LockedFolder:
    """A folder, and a hidden one in it to `work` in. A kill frees the lock, and any thread may release it."""

    def __init__(self, folder: Path, work: str, writer: str) -> None:
        """`writer` is what messages call those who compete for it."""
        from filelock import FileLock, Timeout

        self.work = folder / work
        if is_link(self.work) or self.work.is_file():
            raise InputError(f"{self.work} is a link or a file, where the {writer} needs a folder; move it away")
        self.created = [path for path in (folder, *folder.parents) if not path.exists()]  # removed if left empty
        self.work.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.work / "lock", timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except OSError as error:
            remove_empty((self.work, *self.created))
            cause = "" if isinstance(error, Timeout) else f" ({error.strerror})"
            advice = f"if another {writer} is writing to it, wait for it to end; or choose another folder"
            raise InputError(f"Cannot lock {folder}{cause}: {advice}") from error

    def release(self) -> None:
        if not self._lock.is_locked:
            return
        # The file must never go while another holds it. Windows sees to that, and refuses the holder too.
        if os.name == "nt":
            self._lock.release()
        with suppress(OSError):
            (self.work / "lock").unlink()
        self._lock.release()
        remove_empty((self.work, *self.created))
