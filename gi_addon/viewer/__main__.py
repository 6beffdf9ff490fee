"""The process behind the View in Browser button. It serves a bake until its standard input closes."""

import sys
import threading
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from .server import Server

try:
    with Server(Path(sys.argv[1])) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        with suppress(KeyboardInterrupt):  # Ctrl-C in Blender's console comes here too
            print(server.url, flush=True)
            sys.stdin.read()
        server.shutdown()  # on Windows, a socket must not close while a thread waits on it
except InputError as error:
    print(error)
