"""An IMAP proxy in front of Dovecot, for imitating providers' reported behaviour and injecting faults."""

import re
import select
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from tests.support.relay import LOOPBACK

LITERAL_PATTERN = re.compile(rb"\{(\d+)\}\r\n$")
FETCH_UID_PATTERN = re.compile(rb"\* \d+ FETCH \(.*?UID (\d+)", re.DOTALL)

type Session = dict[str, Any]


class ImapProxy:
    """A context manager; log in to its `account`. Subclasses rewrite commands and replies."""

    extra_capabilities = b""
    greeting = b""
    """Replaces Dovecot's greeting, if set."""

    def __init__(self, user):
        self._user, self._listener = user, socket.create_server((LOOPBACK, 0))
        self._upstream_port = user.account.port
        self.account = replace(user.account, port=self._listener.getsockname()[1])
        self._context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._context.load_cert_chain(user.account.ca_file.with_name("server.pem"))
        self._open_sockets, self._remaining_reply_count = [], None
        self.commands = []
        self.downloaded_bytes = 0
        self.is_unresponsive = False

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept_connections, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.disconnect_all()

    def disconnect_after(self, reply_count):
        """Close all connections, once, instead of forwarding the last of the next `reply_count` replies."""
        self._remaining_reply_count = reply_count

    def disconnect_all(self):
        while self._open_sockets:
            with suppress(OSError, IndexError):
                socket.socket.shutdown(self._open_sockets.pop(), socket.SHUT_RDWR)

    def rewrite_command(self, line, session):
        """Return what Dovecot receives instead of the command `line`. `session` is per-connection state."""
        return line

    def rewrite_reply(self, lines, command, session):
        """Return what the client receives instead of the reply `lines`. A final BYE closes the connection."""
        return lines

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                threading.Thread(
                    target=self._serve_connection, args=self._listener.accept()[:1], daemon=True
                ).start()

    def _serve_connection(self, client_socket):
        upstream_context = ssl.create_default_context(cafile=self.account.ca_file)
        with (
            suppress(OSError, ValueError),
            client_socket,
            socket.create_connection((LOOPBACK, self._upstream_port)) as upstream_socket,
            upstream_context.wrap_socket(upstream_socket, server_hostname=LOOPBACK) as server,
            self._context.wrap_socket(client_socket, server_side=True) as client,
            client.makefile("rb") as client_reader,
            server.makefile("rb") as server_reader,
        ):
            self._open_sockets += [client, server]
            for endpoint in (client, server):
                endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            upstream_greeting = server_reader.readline()
            client.sendall(self.greeting or upstream_greeting)
            session = {}
            while line := client_reader.readline():
                self.commands.append(line.partition(b" ")[2].strip().decode())
                server.sendall(self.rewrite_command(line, session))
                if line.endswith(b"IDLE\r\n"):
                    self._relay_idle(client, server, line)
                elif (lines := self._read_reply(server_reader, line, session)) is None:
                    return
                elif not self.is_unresponsive:
                    self.downloaded_bytes += sum(map(len, lines))
                    client.sendall(b"".join(lines))
                    if lines[-1].startswith(b"* BYE"):
                        return

    def _read_reply(self, server_reader, command, session):
        """Return the rewritten lines of the complete reply to `command`, or None after a disconnection."""
        lines, tag = [], command.split()[0] + b" "
        while not (lines and lines[-1].startswith(tag)):
            if not (line := server_reader.readline()):
                return None
            while literal := LITERAL_PATTERN.search(line[-20:]):
                line += server_reader.read(int(literal[1])) + server_reader.readline()
            lines.append(line)
        if self._remaining_reply_count is not None:
            self._remaining_reply_count -= 1
            if self._remaining_reply_count <= 0:
                self._remaining_reply_count = None
                return self.disconnect_all()
        if self.extra_capabilities:
            lines = [
                line.replace(b"CAPABILITY IMAP4rev1", b"CAPABILITY IMAP4rev1 " + self.extra_capabilities)
                for line in lines
            ]
        return self.rewrite_reply(lines, command, session)

    def _relay_idle(self, client, server, command):
        """Forward data in both directions until the IDLE `command` completes."""
        tag = command.split()[0] + b" "
        while True:
            readable = [endpoint for endpoint in (client, server) if endpoint.pending()] or select.select(
                [client, server], [], []
            )[0]
            if not (data := readable[0].recv(65536)):
                raise OSError
            if not self.is_unresponsive:
                (server if readable[0] is client else client).sendall(data)
            if readable[0] is server and tag in data:
                return


def parse_fetch_uid(line):
    """Return the UID in the FETCH response `line`, or None for any other line."""
    return int(match[1]) if (match := FETCH_UID_PATTERN.match(line)) else None


def map_copyuid(
    line: bytes, map_source: Callable[[int], int], map_destination: Callable[[int], int]
) -> bytes:
    """Return `line` with the source and destination UIDs of its COPYUID code, if any, mapped."""

    def map_uid_set(uid_set: bytes, map_uid: Callable[[int], int]) -> bytes:
        ranges = [[int(bound) for bound in part.split(b":")] for part in uid_set.split(b",")]
        return b",".join(
            b"%d" % map_uid(uid) for bounds in ranges for uid in range(bounds[0], bounds[-1] + 1)
        )

    return re.sub(
        rb"(COPYUID \d+) ([\d:,]+) ([\d:,]+)",
        lambda code: b" ".join(
            [code[1], map_uid_set(code[2], map_source), map_uid_set(code[3], map_destination)]
        ),
        line,
    )


def replace_status_line(lines, status):
    """Return the reply `lines` with `status`, such as b"NO Try later", after the tag of the last line."""
    return [*lines[:-1], lines[-1].split()[0] + b" " + status + b"\r\n"]
