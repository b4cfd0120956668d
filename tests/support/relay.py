"""A loopback TCP relay that can drop a connection after a given number of bytes."""

import select
import socket
import threading
from contextlib import suppress
from typing import Self

LOOPBACK = "127.0.0.1"


class TcpRelay:
    """A context manager that forwards one connection at a time to the local `target_port`."""

    def __init__(self, target_port):
        self._target = (LOOPBACK, target_port)
        self._listener = socket.create_server((LOOPBACK, 0))
        self._stop_sender, self._stop_receiver = socket.socketpair()
        self._thread = threading.Thread(target=self._serve_connections, daemon=True)
        self._remaining_bytes = None
        self.port = self._listener.getsockname()[1]
        self.chunk_sizes = []  # The size of each forwarded chunk, in either direction.

    def disconnect_after(self, byte_count):
        """Disconnect, once, after `byte_count` more bytes in both directions together. None cancels that."""
        self._remaining_bytes = byte_count

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop_sender.close()
        self._thread.join()
        self._stop_receiver.close()
        self._listener.close()

    def _wait_for_readable(self, *sockets):
        readable = select.select([self._stop_receiver, *sockets], [], [])[0]
        return None if self._stop_receiver in readable else readable[0]

    def _serve_connections(self):
        while self._wait_for_readable(self._listener):
            client = self._listener.accept()[0]
            with client, socket.create_connection(self._target, timeout=10) as server, suppress(OSError):
                self._forward_data(client, server)
                # The server finishes before the client sees the disconnection, for determinism.
                server.shutdown(socket.SHUT_WR)
                while server.recv(65536):
                    pass

    def _forward_data(self, client, server):
        for endpoint in (client, server):
            endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while (sender := self._wait_for_readable(client, server)) and (data := sender.recv(65536)):
            receiver = server if sender is client else client
            if self._remaining_bytes is not None:
                if len(data) > self._remaining_bytes:
                    data, self._remaining_bytes = data[: self._remaining_bytes], None
                    receiver.sendall(data)
                    return
                self._remaining_bytes -= len(data)
            self.chunk_sizes.append(len(data))
            receiver.sendall(data)
