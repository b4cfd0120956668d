"""Detection of unsupported mailbox formats, to report each by name with conversion advice."""

import re
from typing import NamedTuple

from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mail.mime.envelope import is_text
from nbdesk.mailboxes.readers.file_entry import FileEntry, ItemIterator

_EML_ADVICE = "Save the messages as .eml files in that program, and import those."
_MBOX_ADVICE = "Export the mail as mbox files in that program, and import those."
_CONVERT_ADVICE = "Convert it to mbox, and import that."
_ACCOUNT_ADVICE = "Add the account instead."


class _Format(NamedTuple):
    description: str
    advice: str
    signature: bytes = rb"(?!)"
    """A regular expression for the first bytes."""
    name: str = r"(?!)"
    """A regular expression for the file name. It applies only to binary files."""


_FORMATS = (
    _Format("an Outlook Express mailbox (.dbx)", _EML_ADVICE, rb"\xcf\xad\x12\xfe", r".*\.dbx"),
    _Format("an Outlook Express 4 mailbox", _EML_ADVICE, rb"JMF6[\0-\x08]"),
    _Format("a Lotus Notes database (.nsf)", _EML_ADVICE, rb"\x1a\0\0\x04\0\0", r".*\.nsf"),
    _Format("a mailbox or backup of The Bat!", _EML_ADVICE, rb"\x20\x06\x79\x19", r".*\.(?:tbb|ebb|tbk)"),
    _Format("an IncrediMail mailbox", _CONVERT_ADVICE, name=r".*\.(?:imm|iml|imbk)"),
    _Format("an Exchange database (.edb)", "Export the mailbox as .pst, and import that.", name=r".*\.edb"),
    _Format(
        "part of Outlook for Mac's own store",
        "Export the mail as an .olm archive in Outlook, and import that.",
        name=r".*\.olk1[45](?:message|msgsource)",
    ),
    _Format(
        "the cache of Outlook or Windows Mail (HxStore)", _ACCOUNT_ADVICE, rb"Nostromo.{0,8}\0", r".*\.hxd"
    ),
    _Format("the cache of Windows Mail", _ACCOUNT_ADVICE, name=r"store\.vol"),
    _Format("an eM Client database", _EML_ADVICE, name=r"mail_(?:data|index)\.dat"),
    _Format("a Mailbird database", _EML_ADVICE, name=r"store\.db"),
    _Format("an Entourage database", _MBOX_ADVICE, name=r"database|.*\.rge"),
    _Format("an AOL filing cabinet (.pfc)", _CONVERT_ADVICE, rb"AOLVM100", r".*\.pfc"),
    _Format("a Foxmail mailbox", _EML_ADVICE, name=r".*\.(?:box|fox)"),
    _Format("a Pegasus Mail folder (.pmm)", _MBOX_ADVICE, name=r".*\.pmm"),
    _Format(
        "in Dovecot's dbox format",
        "Copy the mail to a Maildir with “doveadm backup”, or add the account.",
        rb"[12] M[0-9a-f]+ C[0-9a-f]+\n",
    ),
    _Format("mail that Dovecot has encrypted or packed", _ACCOUNT_ADVICE, rb"CRYPTED\x03\x07|Dovecot-LZ4\r"),
    _Format("a mailbox in the mbx format of Pine and UW IMAP", _CONVERT_ADVICE, rb"\*mbx\*\r\n"),
    _Format("an MMDF mailbox", _CONVERT_ADVICE, rb"\x01\x01\x01\x01\r?\n"),
    _Format("an Rmail mailbox in Babyl format", _CONVERT_ADVICE, rb"BABYL OPTIONS:"),
    _Format("a part of a split zip archive", "Unpack the archive first.", rb"PK\x07\x08", r".*\.z\d\d"),
)
# One combined pattern for all formats keeps the check cheap for ordinary mail.
_SIGNATURES = re.compile(b"|".join(b"(%s)" % mail_format.signature for mail_format in _FORMATS))
_FILE_NAMES = re.compile("|".join(f"({mail_format.name})" for mail_format in _FORMATS), re.IGNORECASE)


def _detect_format(entry: FileEntry) -> _Format | None:
    if signature_match := _SIGNATURES.match(entry.head):
        return _FORMATS[(signature_match.lastindex or 1) - 1]
    if (name_match := _FILE_NAMES.fullmatch(entry.name)) and not is_text(entry.head):
        return _FORMATS[(name_match.lastindex or 1) - 1]
    return None


def is_unsupported(entry: FileEntry) -> bool:
    """Return whether `entry` is a mailbox in a known but unsupported format."""
    return _detect_format(entry) is not None


def report_unsupported(entry: FileEntry) -> ItemIterator:
    """Yield an issue that names the format of `entry`. It is a failure, because mail is not imported."""
    if mail_format := _detect_format(entry):
        yield entry.create_failure_issue(
            UnreadableMessageError(
                f"It is {mail_format.description}, which nbdesk does not read. {mail_format.advice}"
            )
        )
