"""The socket of an IMAP connection: TLS, TCP keepalive, cancellation and capture of error responses.

Import this module lazily, since IMAPClient is slow to import.
"""

import imaplib
import re
import socket
import ssl
from collections import deque
from contextlib import ExitStack, suppress
from typing import Any, override

from imapclient import IMAPClient
from imapclient.imap4 import ResumableIMAP4

from nbdesk.core.cancellable_wait import CancelCheck, call_cancellably, interrupt_on_cancel, shut_down_socket
from nbdesk.core.redaction import redact_text
from nbdesk.network.imap.account import Account
from nbdesk.network.imap.throttling import Backoff, is_throttling_text

# By default the first probe is sent after two hours, and routers drop an idle connection much earlier.
# Each system has only some of these options: macOS calls the first one TCP_KEEPALIVE.
KEEPALIVE_OPTIONS = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}

_ERROR_RESPONSE = re.compile(rb"\S+ (NO|BAD|BYE|OK(?= \[ALERT\]))\b(.*)", re.IGNORECASE)


class Transport:
    """Opens one connection, and records the server's error responses, which imaplib garbles or drops."""

    def __init__(
        self, account: Account, check_cancelled: CancelCheck, cleanup: ExitStack, backoff: Backoff
    ) -> None:
        self.account, self.check_cancelled, self._cleanup = account, check_cancelled, cleanup
        self.error_responses: deque[tuple[str, str]] = deque(maxlen=3)
        """The status and text of the latest NO, BAD, BYE and alert lines."""
        self.secrets: list[str] = []
        self.backoff = backoff
        self.throttling_response: str | None = None
        """The text of the response that asked to retry later. No command is sent after it."""

    def format_error_responses(self, *statuses: str) -> str:
        """Return the redacted text of the error responses, only those with one of `statuses` if given."""
        texts = [text for status, text in self.error_responses if not statuses or status in statuses]
        return redact_text(" ".join(dict.fromkeys(texts)), self.secrets)

    def open_client(self, context: ssl.SSLContext) -> Any:
        """Return an IMAPClient that has received the greeting. With STARTTLS, it is not encrypted yet."""
        transport, account = self, self.account

        class RecordingImap4(ResumableIMAP4):  # type: ignore[misc]
            def _create_socket(self, timeout: float | None) -> socket.socket:
                tcp_socket = transport._open_socket()
                return (
                    tcp_socket
                    if account.starttls
                    else context.wrap_socket(tcp_socket, server_hostname=account.host)
                )

            def readline(self) -> bytes:
                line: bytes = super().readline()
                if match := _ERROR_RESPONSE.match(line):
                    status, text = (part.decode(errors="replace").strip() for part in match.groups())
                    transport.error_responses.append((status.upper(), text))
                    # A response code counts only on a command's result; a rejected login has its own rules.
                    is_result = not line.startswith(b"*") and self.state != "NONAUTH"
                    if is_throttling_text(text) or (is_result and transport.backoff.is_temporary_code(text)):
                        transport.throttling_response = text
                return line

            def _command(self, name: str, *arguments: object) -> Any:
                if transport.throttling_response:
                    raise self.abort(f"{name} not sent: the server is throttling this connection")
                return super()._command(name, *arguments)

            def _check_bye(self) -> None:
                # Some servers send BYE before the reason for rejecting the login.
                if self.state != "NONAUTH":
                    super()._check_bye()

        class TransportClient(IMAPClient):  # type: ignore[misc]
            @override
            def _create_IMAP4(self) -> imaplib.IMAP4:
                return RecordingImap4(account.host, account.port)

        client = TransportClient(
            account.host, account.port, ssl=not account.starttls, timeout=account.timeout
        )
        self._cleanup.callback(_close_client, client)
        # IMAPClient turns on imaplib's trace, which would hand all traffic to the logging module.
        client._imap.debug = 0
        return client

    def _open_socket(self) -> socket.socket:
        address, timeout = (self.account.host, self.account.port), self.account.timeout
        tcp_socket = call_cancellably(
            lambda: socket.create_connection(address, timeout), self.check_cancelled, socket.socket.close
        )
        self._cleanup.enter_context(tcp_socket)
        tcp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in KEEPALIVE_OPTIONS.items():
            with suppress(AttributeError, OSError):
                tcp_socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        # `wrap_socket` detaches the socket. Another thread can shut down a duplicate, even in the handshake.
        duplicate_socket = self._cleanup.enter_context(tcp_socket.dup())
        self._cleanup.enter_context(
            interrupt_on_cancel(self.check_cancelled, lambda: shut_down_socket(duplicate_socket))
        )
        return tcp_socket


def _close_client(client: Any) -> None:
    with suppress(OSError):
        client.shutdown()
