"""Watching a folder for added or removed messages, with IMAP IDLE or by polling."""

import time
from collections.abc import Iterator

from nbdesk.network.imap.connection import ImapConnection
from nbdesk.network.imap.server_folders import open_folder

IDLE_RENEWAL_SECONDS = 45.0
"""The interval at which IDLE is reissued, which also detects a dead connection."""
POLL_INTERVAL_SECONDS = 20.0
"""The polling interval for a server without IDLE."""
_CHANGE_RESPONSES = {b"EXISTS", b"EXPUNGE", b"VANISHED"}


def watch_folders(connection: ImapConnection, folder: str, polled_folder: str | None) -> Iterator[None]:
    """Yield once when watching starts and then after each change, until the connection fails.

    IDLE covers only `folder`, so `polled_folder` is checked between IDLE commands.
    """
    previous_statuses = None
    while True:
        current_statuses = [open_folder(connection, name) for name in (polled_folder, folder) if name]
        if current_statuses != previous_statuses:
            yield
        previous_statuses = current_statuses
        if connection.has_capability("IDLE"):
            yield from _run_idle(connection)
        else:
            with connection.use_client("wait for mail") as client:
                # This only waits on the socket. Unlike sleeping, it returns when the connection closes.
                client.idle_check(POLL_INTERVAL_SECONDS)


def _run_idle(connection: ImapConnection) -> Iterator[None]:
    """Run one IDLE command, and yield for each batch of responses that reports a change."""
    with connection.use_client("wait for mail") as client:
        client.idle()
        deadline = time.monotonic() + IDLE_RENEWAL_SECONDS
        # The result is empty on timeout or disconnection; `idle_done` raises in the second case.
        while responses := client.idle_check(max(deadline - time.monotonic(), 0)):
            if any(
                token in _CHANGE_RESPONSES
                for response in responses
                for token in response[:2]
                if isinstance(token, bytes)
            ):
                yield
        client.idle_done()
