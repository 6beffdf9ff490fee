"""Change files in a folder that other programs and people use too."""

import errno
import filecmp
import os
import secrets
import shutil
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

WAIT = 5.0  # seconds; longer outlasts a slower virus scanner, and delays the error for a file that stays open
HELD = "close any program that has it open, see that it is not read-only"

_Result = TypeVar("_Result")


def patiently(action: Callable[..., _Result], *arguments: object, wait: float | None = None) -> _Result:
    """Repeat an action for a few seconds. Windows refuses it while a scanner or an engine has the file open."""
    deadline = time.monotonic() + (WAIT if wait is None else wait)
    while True:
        try:
            return action(*arguments)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EBUSY) or time.monotonic() >= deadline:
                raise
        time.sleep(0.05)


def move(source: Path, target: Path) -> None:
    patiently(source.replace, target)


def delete(path: Path) -> None:
    patiently(lambda: path.unlink(missing_ok=True))


def remove_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            if not is_link(folder):  # Windows would remove a link, whatever lies behind it
                folder.rmdir()


def duplicate(source: Path, target: Path) -> None:
    """A second name for a file, which takes no room. FAT and some network drives can only copy."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:
        patiently(shutil.copyfile, source, target)
        flush(target)


def flush(path: Path) -> None:
    with patiently(path.open, "r+b") as file:
        os.fsync(file.fileno())


def alike(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and patiently(filecmp.cmp, first, second, False)


def new_name(parent: Path, prefix: str) -> Path:
    """Unlike what `tempfile` makes, a file or folder of this name is as open to others as its parent."""
    return parent / f"{prefix}{secrets.token_hex(4)}"


def is_link(path: Path) -> bool:
    """Whether the last part of a path is a symbolic link, or one of Windows' junctions."""
    return path.is_symlink() or path.resolve() != path.parent.resolve() / path.name


def back_up(folder: Path, names: Iterable[str]) -> Path:
    """Keep files that may be anyone's before they are replaced. Engines skip the hidden folder that is returned."""
    backup = new_name(folder, ".gi-backup-")
    for name in names:
        duplicate(folder / name, backup / name)
    return backup


def listed(folder: Path, names: Collection[str]) -> str:
    """For a message. A subfolder stands for its files if they are all among the names."""
    shown = set(names)
    for top in {name.split("/")[0] for name in names if "/" in name}:
        held = {path.relative_to(folder).as_posix() for path in (folder / top).rglob("*") if not path.is_dir()}
        if len(held) > 1 and held <= shown:
            shown = shown - held | {top}
    return ", ".join(sorted(shown))
