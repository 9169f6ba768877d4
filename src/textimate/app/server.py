"""Listening: on this computer alone, and for coders on one more address if that is asked for."""

from __future__ import annotations

import signal
import socket
from contextlib import suppress
from pathlib import Path
from threading import Thread

import uvicorn

from textimate.app.guard import LOOPBACK, Access
from textimate.app.project import Project
from textimate.app.routes import build
from textimate.app.sentence import Sentence, scored
from textimate.core.errors import TextimateError

USUAL_PORT = 8765
"""The same at each start where it can be, so that coders' links last."""


class Server:
    """It listens from the moment that it is made, so its address can be opened before `run`."""

    def __init__(self, folder: Path, *, port: int | None = None, share: str | None = None) -> None:
        try:
            self._sockets = [_listening(LOOPBACK, USUAL_PORT if port is None else port)]
        except TextimateError:
            if port is not None:
                raise
            self._sockets = [_listening(LOOPBACK, 0)]
        self.access = Access(self._sockets[0].getsockname()[1], share)
        if share:
            self._sockets.append(_listening(share, self.access.port))
        self.project = Project(folder)

    def run(self) -> None:
        app, runs = build(self.project, self.access)
        Thread(target=scored, args=[Sentence("This loads the models.")], daemon=True).start()
        # The access log would record tokens, and no proxy stands in front whose headers could be trusted.
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=2,
        )
        # uvicorn passes a signal on once it has stopped, and this way both lead to the same tidy end.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run(self._sockets)
        finally:
            runs.close()


def _listening(host: str, port: int) -> socket.socket:
    try:
        if (address := socket.gethostbyname(host)) == "0.0.0.0":
            raise TextimateError("Share at the one address that coders will open, and not at 0.0.0.0.")
        listener = socket.create_server((address, port))
    except OSError as error:
        raise TextimateError(
            f"Cannot listen at {host}:{port}: {error.strerror}. The address must be this computer's, and "
            "the port free."
        ) from error
    # Without this, each reply on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
