"""A minimal IMAP server on 127.0.0.1 with scripted replies, for imitating providers' failures."""

import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import suppress

import pytest
import trustme

from nbdesk.network.imap.account import Account
from tests.support.relay import LOOPBACK

NO_REPLY = None


class ScriptedImapServer:
    """Replies OK to every command except those in `replies`.

    A reply is bytes in which TAG stands for the tag, a function from the command line to such bytes, or
    NO_REPLY. "handshake" and "greeting" count as commands. The connection is closed after a BYE.
    """

    def __init__(self, directory):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(directory / "scripted-ca.pem")
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(LOOPBACK).configure_cert(self._context)
        self._listener = socket.create_server((LOOPBACK, 0))
        port = self._listener.getsockname()[1]
        self.account = Account(LOOPBACK, "jo", port, ca_file=directory / "scripted-ca.pem", timeout=200)
        self.replies = {
            "handshake": b"",
            "greeting": b"* OK hello",
            "CAPABILITY": b"* CAPABILITY IMAP4rev1\r\nTAG OK done",
            "LOGOUT": b"* BYE goodbye\r\nTAG OK done",
        }
        self.received_lines = []
        self.no_reply_event = threading.Event()
        self._is_stopping, self._connection_threads = False, []
        self._thread = threading.Thread(target=self._accept_connections, daemon=True)
        self._thread.start()

    def get_command_lines(self, name):
        """Return the received lines whose command is `name`."""
        return [line for line in self.received_lines if line.split()[1:2] == [name.encode()]]

    def stop(self):
        self._is_stopping = True
        socket.create_connection(self._listener.getsockname()).close()
        self._thread.join()
        self._listener.close()
        for thread in self._connection_threads:
            thread.join()

    def _accept_connections(self):
        while True:
            peer = self._listener.accept()[0]
            if self._is_stopping:
                peer.close()
                return
            self._connection_threads.append(
                threading.Thread(target=self._serve_connection, args=[peer], daemon=True)
            )
            self._connection_threads[-1].start()

    def _serve_connection(self, tcp_socket):
        with suppress(OSError), tcp_socket:
            if self._send_reply(tcp_socket, "handshake"):
                with (
                    self._context.wrap_socket(tcp_socket, server_side=True) as peer,
                    peer.makefile("rb") as reader,
                ):
                    is_open = self._send_reply(peer, "greeting")
                    while is_open and (line := reader.readline().strip()):
                        self.received_lines.append(line)
                        is_open = self._send_reply(peer, line.split()[1].decode(), line)

    def _send_reply(self, peer, command, line=b"*"):
        """Send the scripted reply to `command`, and return whether the connection stays open."""
        reply = self.replies.get(command, b"TAG OK done")
        if reply is NO_REPLY:
            self.no_reply_event.set()
            while peer.recv(4096):
                pass
            return False
        if reply := reply(line) if callable(reply) else reply:
            peer.sendall(reply.replace(b"TAG", line.split()[0]) + b"\r\n")
        return b"* BYE" not in reply


@pytest.fixture
def scripted_server(tmp_path) -> Iterator[ScriptedImapServer]:
    """Yield a running `ScriptedImapServer`."""
    server = ScriptedImapServer(tmp_path)
    yield server
    server.stop()
