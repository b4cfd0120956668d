"""An account on the Dovecot test server, with helpers to populate and inspect it."""

import itertools
import os
import shutil
import ssl
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from imapclient import IMAPClient, imap_utf7

from nbdesk.network.imap.account import Account
from nbdesk.network.imap.connection import connect_imap
from tests.support.relay import LOOPBACK, TcpRelay

MAILDIR_FLAGS = {r"\Draft": "D", r"\Flagged": "F", r"\Answered": "R", r"\Seen": "S", r"\Deleted": "T"}


def make_numbered_message(number, padding=0):
    """Return a small message that is unique to `number`, with about `padding` extra bytes."""
    text = f"From: a@example.org\r\nSubject: Letter {number}\r\n\r\nThis is letter {number}.\r\n"
    return text.encode() + b"12345678\r\n" * (padding // 10)


@dataclass(frozen=True)
class ServerMessage:
    """A message as stored on the server."""

    raw: bytes
    flags: frozenset
    arrival_time: datetime


class DovecotUser:
    """An account with an INBOX and a Junk folder. Its helpers bypass nbdesk, except for `connect`."""

    def __init__(self, server, name, password):
        self.account = Account(LOOPBACK, name, server.tls_port, ca_file=server.ca_file, timeout=10)
        self.password = password
        self.starttls_port = server.starttls_port
        self.home = server.root / "homes" / name
        self._server = server
        self._message_numbers = itertools.count()
        self.on_change: Callable[[], object] = lambda: None
        """Called after `add_messages` and after each `open_client` block."""

    def connect(self, **changes):
        """Return nbdesk's connection context manager, with `changes` applied to the account's fields."""
        return connect_imap(replace(self.account, **changes), self.password)

    def create_relay(self):
        """Return a `TcpRelay` to this account's server."""
        return TcpRelay(self.account.port)

    @contextmanager
    def open_client(self):
        """Yield an independent IMAPClient that is logged in to the account, like another mail client."""
        context = ssl.create_default_context(cafile=self.account.ca_file)
        with IMAPClient(LOOPBACK, self._server.tls_port, ssl_context=context, timeout=10) as client:
            client.plain_login(self.account.user, self.password)
            yield client
        self.on_change()

    def add_messages(self, folder, messages, flags=()):
        """Add `messages` to `folder` in order, with `flags` and distinct dates, creating it if necessary.

        Writes maildir files directly, which is faster than APPEND.
        """
        path = self.get_maildir(folder)
        for directory in (self.home / "mail", path, path / "cur", path / "new", path / "tmp"):
            directory.mkdir(exist_ok=True)
            self._server.chown_to_mail_user(directory)
        flag_letters = "".join(sorted(MAILDIR_FLAGS[flag] for flag in flags))
        for raw in messages:
            arrival_time = 1_700_000_000 + 60 * next(self._message_numbers)
            file = path / "tmp" / f"{arrival_time}.seeded:2,{flag_letters}"
            file.write_bytes(raw)
            os.utime(file, (arrival_time, arrival_time))
            self._server.chown_to_mail_user(file)
            file.rename(path / "cur" / file.name)
        self.on_change()

    def fetch_messages(self, folder):
        """Return a `ServerMessage` by UID for each message in `folder`."""
        with self.open_client() as client:
            client.select_folder(folder, readonly=True)
            responses = client.fetch(client.search(), ["BODY.PEEK[]", "FLAGS", "INTERNALDATE"])
        return {
            uid: ServerMessage(
                items[b"BODY[]"],
                frozenset(flag.decode() for flag in items[b"FLAGS"]) - {r"\Recent"},
                items[b"INTERNALDATE"],
            )
            for uid, items in responses.items()
        }

    def fetch_uid_validity(self, folder):
        with self.open_client() as client:
            return client.select_folder(folder, readonly=True)[b"UIDVALIDITY"]

    def reset_uid_validity(self, folder):
        """Give `folder` a new UIDVALIDITY and new UIDs, as a restore from backup does."""
        path = self.get_maildir(folder)
        for file in [path / "dovecot-uidlist", *path.glob("dovecot.index*")]:
            file.unlink()
        for file in (self.home / "mail").glob("dovecot.list.index*"):
            file.unlink()

    def set_rights(self, folder, rights):
        """Limit the user's RFC 4314 rights on `folder` to `rights`, such as "lr" for read-only."""
        file = self.get_maildir(folder) / "dovecot-acl"
        file.write_text(f"owner {rights}\n")
        self._server.chown_to_mail_user(file)

    @contextmanager
    def record_commands(self):
        """Yield a list that, after the block, holds its connections' commands from Dovecot's rawlog."""
        log_directory = self.home / "rawlog"
        log_directory.mkdir()
        self._server.chown_to_mail_user(log_directory)
        commands = []
        yield commands
        for file in sorted(log_directory.glob("*.in")):
            # Each line is a time, a tag and the command.
            commands += [line.split(" ", 2)[-1] for line in file.read_text().splitlines()]
        shutil.rmtree(log_directory)

    def get_maildir(self, folder: str) -> Path:
        name = "" if folder == "INBOX" else "." + imap_utf7.encode(folder).decode().replace("/", ".")
        return self.home / "mail" / name
