"""Stand in for another program that has a file open, and for a user who follows an error's advice."""

import errno
import itertools
import math
import re
from pathlib import Path

from gi_addon.util import disk


def hold(monkeypatch, held, tries=math.inf):
    """Refuse to rename, replace or delete a file, as Windows does, for so many tries."""
    count = itertools.count()

    def refusing(action):
        def refused(*paths, **more):
            if held in paths and next(count) < tries:
                raise PermissionError(errno.EACCES, "Access is denied", str(paths[0]), None, str(paths[-1]))
            return action(*paths, **more)

        return refused

    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    if tries == math.inf:
        monkeypatch.setattr(disk, "WAIT", 0)


def move_away(error, folder, elsewhere):
    """Move exactly what the message says to move."""
    if several := re.search(r": ([^:]*); move them away", str(error.value)):
        names = several[1].split(", ")
    else:
        names = [Path(re.match(r"(.*?) is .*; move it away", str(error.value))[1]).relative_to(folder)]
    for name in names:
        (elsewhere / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(elsewhere / name)
