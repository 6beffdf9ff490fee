"""Run the viewer's server beside Blender, which allows no threads of its own."""

import os
import subprocess
import sys
from pathlib import Path

from ..errors import BakeError


class Viewer:
    """Serves `folder` at `url` until it is closed, or this process ends."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # A plain Python knows neither this extension nor its wheels.
        paths = [str(Path(__file__).parents[2]), *(path for path in sys.path if Path(path).is_absolute())]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gi_addon.viewer", str(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONIOENCODING": "utf-8:backslashreplace"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._process.stdout
        self.url = self._process.stdout.readline().strip()
        if not self.url.startswith("http://"):
            self.close()
            raise BakeError(self.url or "The viewer did not start; the system console says why")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._process.communicate()
