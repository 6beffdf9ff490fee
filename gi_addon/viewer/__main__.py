"""The process behind the View in Browser button. It serves a bake until its standard input closes."""

import sys
import threading
from pathlib import Path

from ..errors import InputError
from .server import Server

try:
    with Server(Path(sys.argv[1])) as server:
        print(server.url, flush=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sys.stdin.read()
except InputError as error:
    print(error)
