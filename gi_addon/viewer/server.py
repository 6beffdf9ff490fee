"""Serve the viewer's page and a three.js export of one bake, on loopback."""

import shutil
import sys
import tempfile
import threading
import webbrowser
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socket import socket

from ..errors import BakeError, InputError
from ..exporting.driver import export
from ..settings.export import Export
from ..store.manifest import NAME
from ..store.reader import BakeFolder

_PAGE = Path(__file__).with_name("page")
# Not from `mimetypes`, which on Windows may call a script plain text.
_TYPES = {".html": "text/html; charset=utf-8", ".js": "text/javascript", ".css": "text/css"}


def serve(folder: Path, port: int = 0, open_browser: bool = True) -> None:
    """Print the page's address, and serve it until interrupted. Port 0 is any free one."""
    with Server(folder, port) as server:
        server.files()  # a damaged bake is told here, and not only in the page
        print(server.url, flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        server.serve_forever()


class Server(ThreadingHTTPServer):
    """A request is looked up in a table of files, and never becomes a path."""

    allow_reuse_address = sys.platform != "win32"  # where it would take a port that is in use

    def __init__(self, folder: Path, port: int = 0, settings: Export | None = None) -> None:
        BakeFolder(folder)  # refuses a folder that holds no bake
        self._folder, self._settings = folder, settings or Export(compress=False)
        self._scratch = tempfile.TemporaryDirectory(prefix="gi-view-", ignore_cleanup_errors=True)
        self._lock = threading.Lock()
        self._exported: tuple[list[int], dict[str, Path]] | None = None
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot serve on port {port} ({error}); choose another") from error
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def files(self, refresh: bool = True) -> dict[str, Path]:
        """The export's files by address. With `refresh`, a bake that has been replaced is exported again."""
        with self._lock:
            if refresh or not self._exported:
                folders = self._folder, *BakeFolder(self._folder).baked_variants().values()
                stamp, out = [(folder / NAME).stat().st_mtime_ns for folder in folders], Path(self._scratch.name)
                if not self._exported or self._exported[0] != stamp:
                    export(self._folder, "three", out, self._settings)
                    self._exported = stamp, _listed(out, "/bake/")
            return self._exported[1]

    def handle_error(self, request: socket | tuple[bytes, socket], client_address: object) -> None:
        """A request may be cut short at any time, by a tab that closes or by this server's own end."""
        if not isinstance(sys.exception(), ConnectionError) and self.socket.fileno() != -1:
            super().handle_error(request, client_address)

    def server_close(self) -> None:
        super().server_close()
        self._scratch.cleanup()


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        # Another site can point its own name at loopback, but cannot make the browser send ours.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            return self.send_error(HTTPStatus.FORBIDDEN)
        address = self.path.partition("?")[0]
        try:
            if address.startswith("/bake/"):
                files = self.server.files(refresh=address == "/bake/lighting.json")
            else:
                files = _listed(_PAGE, "/") | {"/": _PAGE / "index.html"}
        except BakeError as error:
            self._head(HTTPStatus.CONFLICT, "text/plain; charset=utf-8")
            self.wfile.write(str(error).encode(errors="replace"))
            return None
        if address not in files:
            return self.send_error(HTTPStatus.NOT_FOUND)
        with files[address].open("rb") as file:
            self._head(HTTPStatus.OK, _TYPES.get(files[address].suffix, "application/octet-stream"))
            shutil.copyfileobj(file, self.wfile)
        return None

    def _head(self, status: HTTPStatus, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        # A bake from elsewhere could name an image on the web; the page fetches from nowhere else.
        self.send_header("Content-Security-Policy", "connect-src 'self' blob: data:; img-src 'self' blob: data:")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def _listed(folder: Path, prefix: str) -> dict[str, Path]:
    return {prefix + path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
