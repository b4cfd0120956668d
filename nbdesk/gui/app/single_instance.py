"""One process per library: a second launch raises the first one's window through a local socket."""

import hashlib
import os
import sys
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

CONNECT_TIMEOUT_MS = 1000


def _get_socket_name(library_path: Path) -> str:
    name = (
        "nbdesk-"
        + hashlib.sha256(os.fsencode(Path.home()) + os.fsencode(library_path.resolve())).hexdigest()[:20]
    )
    # Qt's default on Linux is /tmp, which all users share.
    runtime_directory = os.environ.get("XDG_RUNTIME_DIR") if sys.platform == "linux" else None
    return (
        f"{runtime_directory}/{name}" if runtime_directory and os.access(runtime_directory, os.W_OK) else name
    )


def activate_running_instance(library_path: Path) -> bool:
    """Ask the process that has `library_path` open to show its window. Return whether there is one."""
    socket = QLocalSocket()
    socket.connectToServer(_get_socket_name(library_path))
    return socket.waitForConnected(CONNECT_TIMEOUT_MS)


class InstanceServer(QObject):
    """The local socket server that `activate_running_instance` connects to."""

    activation_requested = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._on_new_connection)

    def claim_library(self, library_path: Path) -> None:
        """Listen on the socket for `library_path`, instead of any previous one."""
        self.release_library()
        # A crash leaves a stale socket file.
        QLocalServer.removeServer(_get_socket_name(library_path))
        self._server.listen(_get_socket_name(library_path))

    def release_library(self) -> None:
        """Stop listening."""
        self._server.close()

    def _on_new_connection(self) -> None:
        while connection := self._server.nextPendingConnection():
            connection.deleteLater()
        self.activation_requested.emit()
