"""Put an export's files in place, all or none, and touch no other file.

The folder is usually part of a game's project, where the engine keeps files of its own beside ours.
So it cannot be swapped whole, and a record lists which files the last export wrote.
"""

import filecmp
import json
import shutil
import sqlite3
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ..errors import BakeError, InputError
from ..store.manifest import write_manifest

RECORD = "gi-export.json"
FORMAT = "gi-export"
VERSION = 1
_WORK = ".gi-export"  # Godot and Unity skip hidden folders
_ELSEWHERE = "choose another folder"

Report = dict[str, Any]


class Delivery:
    """The sole right to export into a folder, and a staging folder inside it. Release it, whatever happens."""

    def __init__(self, folder: Path, target: str) -> None:
        self.folder, self._target = folder.resolve(), target
        self._work = self.folder / _WORK
        self.staging, self._old = self._work / "new", self._work / "old"
        try:
            self._created = [path for path in (self.folder, *self.folder.parents) if not path.exists()]
            self._ours()
            self._work.mkdir(parents=True, exist_ok=True)
            self._lock = sqlite3.connect(self._work / "lock", timeout=0, check_same_thread=False)
            self._lock.execute("PRAGMA journal_mode = OFF")
            self._lock.execute("BEGIN EXCLUSIVE")
            self._sweep()
            self.staging.mkdir()
        except OSError as error:
            raise InputError(f"Cannot write to the export folder {self.folder}: {error.strerror}") from error
        except sqlite3.Error as error:
            raise InputError(f"Cannot lock {self.folder} ({error}); is another export writing to it?") from error

    def commit(self, report: Report) -> Report:
        """Move the staged files that the report lists into place, and remove those of ours that it does not."""
        ours, new = self._ours(), set(report["files"])
        for name in sorted(new):
            self._refuse_obstacles(name, ours)
        record = {"format": FORMAT, "version": VERSION} | report
        try:
            with ExitStack() as undo:
                # Should the process be killed from here on, the next export knows every file as its own.
                self._write_record(record | {"files": dict.fromkeys(sorted(ours | new)), "unfinished": True}, undo)
                for name in sorted(ours | new):
                    self._swap(name, undo)
                self._write_record(record, ExitStack())
                undo.pop_all()
        except OSError as error:
            raise BakeError(f"Cannot replace {error.filename2 or error.filename}: {error.strerror}") from error
        for parent in sorted({parent for name in ours - new for parent in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):
                (self.folder / parent).rmdir()
        return report | {"out": str(self.folder)}

    def release(self) -> None:
        self._sweep()
        self._lock.close()
        with suppress(OSError):  # the folders stay if anything is in them
            (self._work / "lock").unlink()
            for path in (self._work, *self._created):
                path.rmdir()

    def _sweep(self) -> None:
        for path in (self.staging, self._old):
            shutil.rmtree(path, ignore_errors=True)

    def _swap(self, name: str, undo: ExitStack) -> None:
        new, live, old = self.staging / name, self.folder / name, self._old / name
        if live.is_file():
            if new.exists() and filecmp.cmp(new, live, shallow=False):
                return  # so that the engine does not import it again
            old.parent.mkdir(parents=True, exist_ok=True)
            live.replace(old)
            undo.callback(old.replace, live)
        if new.exists():
            for parent in reversed(live.parents):
                if not parent.exists():
                    parent.mkdir()
                    undo.callback(parent.rmdir)
            new.replace(live)
            undo.callback(live.unlink)

    def _write_record(self, record: Report, undo: ExitStack) -> None:
        live, old = self.folder / RECORD, self._old / RECORD
        write_manifest(self.staging / RECORD, record)
        self._old.mkdir(exist_ok=True)
        if not live.exists():
            undo.callback(live.unlink, missing_ok=True)
        elif not old.exists():
            shutil.copy2(live, old)
            undo.callback(old.replace, live)
        (self.staging / RECORD).replace(live)

    def _ours(self) -> set[str]:
        path = self.folder / RECORD
        if not path.exists():
            return set()
        try:
            record = json.loads(path.read_bytes())
            known = (record["format"], record["version"]) == (FORMAT, VERSION)
            target, names = record["target"], set(record["files"].keys())
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            known = False
        if not known:
            raise InputError(f"{path} is damaged, or from a newer GI Baker; remove that export, or {_ELSEWHERE}")
        if target != self._target:
            raise InputError(f"{self.folder} holds an export for {target}; {_ELSEWHERE} for {self._target}")
        return {name for name in names if self._inside(name) and name != RECORD}

    def _inside(self, name: str) -> bool:
        return (self.folder / name).resolve().is_relative_to(self.folder) and not {"..", "/"} & set(Path(name).parts)

    def _refuse_obstacles(self, name: str, ours: set[str]) -> None:
        path = self.folder / name
        if not self._inside(name):
            raise InputError(f"{path} leads out of the export folder through a link; {_ELSEWHERE}")
        if path.is_dir() or (path.exists() and name not in ours):
            raise InputError(f"{path} is not from an export and would be overwritten; move it, or {_ELSEWHERE}")
        if blocker := next((parent for parent in path.parents if parent.is_file()), None):
            raise InputError(f"{blocker} is in the way of a folder of the export; move it, or {_ELSEWHERE}")
