"""An imitation of Gmail's IMAP server: a proxy, plus label semantics applied to Dovecot's maildir files.

- Messages with equal bytes are one message, with one X-GM-MSGID and at most one UID in each folder.
- All Mail holds every message outside Spam and Trash, so removing the last label archives a message.
- Spam and Trash exclude every other folder. The most recently added location wins.
- \\Seen, \\Flagged and \\Answered belong to the message, not to the folder.
"""

import hashlib
import re
import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from imapclient import imap_utf7

from tests.support.dovecot_user import DovecotUser
from tests.support.imap_proxy import ImapProxy, Session, map_copyuid

ALL_MAIL_FOLDER, SPAM_FOLDER, TRASH_FOLDER = "[Gmail]/All Mail", "[Gmail]/Spam", "[Gmail]/Trash"
SHARED_FLAGS = frozenset("FRS")
BODY_LITERAL = re.compile(rb"BODY\[\] \{(\d+)\}\r\n")
MUTATING_COMMAND = re.compile(rb"\S+ UID (MOVE|COPY|STORE|EXPUNGE) ")


def compute_message_id(raw: bytes) -> int:
    """Return the X-GM-MSGID of `raw`. Bit 63 is set, to exercise unsigned 64-bit storage."""
    return int.from_bytes(hashlib.sha256(raw.replace(b"\r\n", b"\n")).digest()[:8]) | 1 << 63


@dataclass(frozen=True)
class MaildirFile:
    """A message file and the folder that it belongs to."""

    folder: str
    path: Path

    @property
    def key(self) -> tuple[str, str]:
        """The folder and the part of the file name that survives flag changes."""
        return self.folder, self.path.name.partition(":")[0]

    @property
    def flags(self) -> frozenset[str]:
        return frozenset(self.path.name.partition(":2,")[2])


class GmailImitation(ImapProxy):
    """Changes made through `user.add_messages` and `user.open_client` follow Gmail's rules too.

    `junk_folder` renames the \\Junk folder, for tests that are shared with other servers.
    """

    extra_capabilities = b"X-GM-EXT-1"
    reports_existing_uid = True
    """Whether COPYUID names the UID that a message already had in the destination, or is omitted."""

    def __init__(self, user: DovecotUser, junk_folder: str = SPAM_FOLDER) -> None:
        super().__init__(user)
        self._junk_folder = junk_folder
        self._attributes = {ALL_MAIL_FOLDER: rb"\All", SPAM_FOLDER: rb"\Junk", TRASH_FOLDER: rb"\Trash"}
        self._lock = threading.RLock()
        self._previous_flags: dict[tuple[str, str], frozenset[str]] = {}
        self._message_ids: dict[tuple[str, str], int] = {}
        for folder in (ALL_MAIL_FOLDER, junk_folder, TRASH_FOLDER):
            user.add_messages(folder, [])
        user.on_change = self.apply_label_rules

    def rewrite_command(self, line: bytes, session: Session) -> bytes:
        if re.match(rb"\S+ (SELECT|EXAMINE) ", line):
            session["folder"] = imap_utf7.decode(line.split(b" ", 2)[2].strip().strip(b'"'))
        if b" UID SEARCH " in line:
            return re.sub(
                rb"X-GM-MSGID (\d+)", lambda key: self._make_uid_key(session["folder"], int(key[1])), line
            )
        if session.get("folder") == ALL_MAIL_FOLDER:
            line = line.replace(b" UID MOVE ", b" UID COPY ")
        return line.replace(b"X-GM-MSGID", b"BODY.PEEK[]")

    def rewrite_reply(self, lines: list[bytes], command: bytes, session: Session) -> list[bytes]:
        if b"X-GM-MSGID" in command and b" UID FETCH " in command:
            return [_replace_body_with_id(line) for line in lines]
        if re.match(rb"\S+ LIST ", command):
            hides_junk = self._junk_folder != "Junk"
            return [
                self._add_attribute(line)
                for line in lines
                if not (hides_junk and line.endswith(b'"/" Junk\r\n'))
            ]
        if MUTATING_COMMAND.match(command) and (existing_uids := self.apply_label_rules()):
            if not self.reports_existing_uid:
                return [re.sub(rb"\[COPYUID [^\]]*\] ", b"", line) for line in lines]
            return [map_copyuid(line, int, lambda uid: existing_uids.get(uid, uid)) for line in lines]
        return lines

    def apply_label_rules(self) -> dict[int, int]:
        """Update the maildir, and map the UID of each removed duplicate to the UID that remains."""
        with self._lock:
            existing_uids: dict[int, int] = {}
            for files in self._scan_maildir().values():
                existing_uids |= self._reconcile_message(files)
            self._previous_flags = {
                file.key: file.flags & SHARED_FLAGS
                for files in self._scan_maildir().values()
                for file in files
            }
            return existing_uids

    def _reconcile_message(self, files: list[MaildirFile]) -> dict[int, int]:
        """Apply the rules to the `files` of one message, and return the UID mapping of its duplicates."""
        files = sorted(files, key=lambda file: file.key not in self._previous_flags)
        exclusive_folders, newest_file = (self._junk_folder, TRASH_FOLDER), files[-1]
        is_exclusive = newest_file.folder in exclusive_folders
        changed_files = [
            file
            for file in files
            if self._previous_flags.get(file.key) not in (None, file.flags & SHARED_FLAGS)
        ]
        shared_flags = (changed_files or files)[0].flags & SHARED_FLAGS
        if not is_exclusive and all(file.folder != ALL_MAIL_FOLDER for file in files):
            path = self._user.get_maildir(ALL_MAIL_FOLDER) / "cur" / f"{newest_file.key[1]}:2,"
            path.hardlink_to(newest_file.path)
            files.append(MaildirFile(ALL_MAIL_FOLDER, path))
        retained_files: dict[str, MaildirFile] = {}
        existing_uids = {}
        for file in files:
            if file.folder != newest_file.folder and (is_exclusive or file.folder in exclusive_folders):
                file.path.unlink()
            elif file.folder in retained_files:
                existing_uids[_read_uid(file)] = _read_uid(retained_files[file.folder])
                file.path.unlink()
            else:
                retained_files[file.folder] = file
                if (flags := file.flags - SHARED_FLAGS | shared_flags) != file.flags:
                    name = f"{file.key[1]}:2,{''.join(sorted(flags))}"
                    file.path.rename(file.path.parents[1] / "cur" / name)
        return existing_uids

    def _scan_maildir(self) -> dict[int, list[MaildirFile]]:
        """Return all message files, grouped by X-GM-MSGID."""
        root, files = self._user.get_maildir("INBOX"), defaultdict(list)
        for directory in (root, *root.glob(".*/")):
            name = imap_utf7.decode(directory.name[1:].replace(".", "/").encode())
            for path in (*directory.glob("cur/*"), *directory.glob("new/*")):
                file = MaildirFile("INBOX" if directory == root else name, path)
                if file.key not in self._message_ids:
                    self._message_ids[file.key] = compute_message_id(path.read_bytes())
                files[self._message_ids[file.key]].append(file)
        return files

    def _make_uid_key(self, folder: str, message_id: int) -> bytes:
        """Return a search key that matches only `message_id` in `folder`."""
        with self._lock:
            uids = [_read_uid(file) for file in self._scan_maildir()[message_id] if file.folder == folder]
        return b"UID %d" % uids[0] if uids else b"NOT ALL"

    def _add_attribute(self, line: bytes) -> bytes:
        for folder, attribute in self._attributes.items():
            if folder.encode() in line:
                return line.replace(b"(", b"(" + attribute + b" ", 1).replace(b" )", b")", 1)
        return line


def _replace_body_with_id(line: bytes) -> bytes:
    if not (literal := BODY_LITERAL.search(line)):
        return line
    end = literal.end() + int(literal[1])
    message_id = compute_message_id(line[literal.end() : end])
    return b"%sX-GM-MSGID %d%s" % (line[: literal.start()], message_id, line[end:])


def _read_uid(file: MaildirFile) -> int:
    """Return the UID of `file`, or 0 if Dovecot has not assigned one yet."""
    uid_list = file.path.parents[1] / "dovecot-uidlist"
    text = uid_list.read_text() if uid_list.exists() else ""
    match = re.search(rf"^(\d+) .*:{re.escape(file.key[1])}", text, re.MULTILINE)
    return int(match[1]) if match else 0
