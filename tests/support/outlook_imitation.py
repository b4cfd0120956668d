"""An imitation of the IMAP server of Outlook.com and Microsoft 365, as a proxy in front of Dovecot.

It lists INBOX as "Inbox", skips UIDs, lists non-mail folders that hold stub items, reports a storage size
as RFC822.SIZE, and throttles on request. `user.open_client` and `user.fetch_messages` bypass the proxy and
see Dovecot's own UIDs.
"""

import re
import zlib
from collections.abc import Sequence

from tests.support.dovecot_user import DovecotUser
from tests.support.imap_proxy import ImapProxy, Session, map_copyuid, replace_status_line

NON_MAIL_FOLDERS = ("Calendar", "Calendar/Birthdays", "Contacts", "Tasks", "Journal", "Sync Issues")
THROTTLED_RESPONSE = b"NO Request is throttled. Suggested Backoff Time: 299910 milliseconds"
UID_STRIDE = 3
UNUSED_UID = b"4000000000"
UID_SET_ARGUMENT = re.compile(rb"^(\S+ UID (?:FETCH|MOVE|COPY|STORE|EXPUNGE|SEARCH UID) )([\d:,]+)")
SESSION_COMMAND = re.compile(rb"\S+ (CAPABILITY|LOGIN|LOGOUT)\b")


def make_stub_item(item_number: int) -> bytes:
    """Return the placeholder that Exchange serves for an item that is not a message."""
    return (
        b"From: Microsoft Exchange Server\r\n"
        b"Subject: Retrieval using the IMAP4 protocol failed for the following message: %d\r\n"
        b"\r\nThis item has no MIME form.\r\n" % item_number
    )


class OutlookImitation(ImapProxy):
    """A proxy for `user` that creates `non_mail_folders`, each with one stub item."""

    greeting = b"* OK The Microsoft Exchange IMAP4 service is ready.\r\n"

    def __init__(self, user: DovecotUser, non_mail_folders: Sequence[str] = NON_MAIL_FOLDERS) -> None:
        super().__init__(user)
        for item_number, folder in enumerate(non_mail_folders, 1):
            user.add_messages(folder, [make_stub_item(item_number)])
        self.stop_throttling()

    def start_throttling(
        self, trigger: bytes, response: bytes = THROTTLED_RESPONSE, *, after: bool = False
    ) -> None:
        """Reject every command from the first that contains `trigger`, or with `after`, from the next."""
        self._trigger, self._response, self._executes_trigger = trigger, response, after

    def stop_throttling(self) -> None:
        self._trigger: bytes | None = None
        self._is_throttling = False
        self.throttled_commands: list[bytes] = []

    def rewrite_command(self, line: bytes, session: Session) -> bytes:
        is_trigger = self._trigger is not None and self._trigger in line
        is_rejected = self._is_throttling or (is_trigger and not self._executes_trigger)
        self._is_throttling |= is_trigger
        session["is_rejected"] = is_rejected and not SESSION_COMMAND.match(line)
        if session["is_rejected"]:
            self.throttled_commands.append(line)
            return line.split()[0] + b" NOOP\r\n"
        if selection := re.match(rb"\S+ (?:SELECT|EXAMINE) (.*)", line):
            session["folder"] = selection[1]
        return UID_SET_ARGUMENT.sub(lambda match: match[1] + _to_dovecot_uids(match[2]), line)

    def rewrite_reply(self, lines: list[bytes], command: bytes, session: Session) -> list[bytes]:
        if session["is_rejected"]:
            return replace_status_line(lines[-1:], self._response)
        return [self._rewrite_response(line, session) for line in lines]

    def _rewrite_response(self, response: bytes, session: Session) -> bytes:
        line, separator, literal = response.partition(b"\r\n")
        if line.startswith(b"* LIST"):
            line = re.sub(rb'("/" "?)INBOX\b', rb"\1Inbox", line)
        elif line.startswith(b"* SEARCH"):
            line = re.sub(rb"\d+", lambda match: b"%d" % _to_client_uid(int(match[0])), line)
        elif uid := re.match(rb"\* \d+ FETCH .*?UID (\d+)", line):
            line = line.replace(b"UID " + uid[1], b"UID %d" % _to_client_uid(int(uid[1])), 1)
            overhead = 1000 + zlib.crc32(session["folder"] + uid[1]) % 4000
            line = re.sub(rb"(?<=RFC822.SIZE )\d+", lambda size: b"%d" % (int(size[0]) + overhead), line)
        else:
            line = re.sub(
                rb"(?<=UIDNEXT )\d+", lambda match: b"%d" % (_to_client_uid(int(match[0]) - 1) + 1), line
            )
            line = map_copyuid(line, _to_client_uid, _to_client_uid)
        return line + separator + literal


def _to_client_uid(dovecot_uid: int) -> int:
    return dovecot_uid * UID_STRIDE


def _to_dovecot_uids(uid_set: bytes) -> bytes:
    ranges = []
    for part in uid_set.split(b","):
        bounds = [int(bound) for bound in part.split(b":")]
        first, last = -(-min(bounds) // UID_STRIDE), max(bounds) // UID_STRIDE
        if first <= last:
            ranges.append(b"%d:%d" % (first, last))
    return b",".join(ranges) or UNUSED_UID
