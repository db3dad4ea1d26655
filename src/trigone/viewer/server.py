"""The viewer's server, on loopback and in a thread of its own."""

import socket
import threading
import webbrowser
from pathlib import Path
from typing import Self

import uvicorn

from trigone.core.errors import InputError
from trigone.viewer.app import create_app
from trigone.viewer.guard import Guard
from trigone.viewer.session import ViewerSession

_LOOPBACK = "127.0.0.1"


class Viewer:
    """A running viewer. `address` opens it, and holds the token that every request needs."""

    def __init__(self, study: Path, port: int, sam: str | Path | None, device: str) -> None:
        self._guard = Guard(create_app(ViewerSession(study), sam, device))
        try:
            listener = socket.create_server((_LOOPBACK, port))
        except (OSError, OverflowError) as error:
            raise InputError(f"Port {port} is in use or not allowed. Choose another, or 0 for any free one.") from error
        # asyncio sets this only on its own sockets. Without it each small answer waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._root = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
        self.address = f"{self._root}?token={self._guard.token}"
        config = uvicorn.Config(
            self._guard,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def __repr__(self) -> str:
        return f"Viewer({self.address!r})"

    def open_browser(self) -> None:
        """Open the viewer in the default browser.

        The address has a single-use token, because other users of the machine can read a program's arguments.
        """
        webbrowser.open(f"{self._root}?token={self._guard.single_use_token()}")

    def wait(self) -> None:
        """Block until the viewer is closed, or Ctrl+C."""
        while self._thread.is_alive():
            self._thread.join(0.5)

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
