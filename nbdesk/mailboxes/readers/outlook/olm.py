"""The reader for Outlook for Mac's .olm: a zip with one XML file per message, rendered as MIME.

A message is at Accounts/ADDRESS/com.microsoft.__Messages/FOLDER/message_00000.xml, or under Local/ for
On My Computer. Its attachments are separate files, which it references by their path in the archive.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from nbdesk.mail import limits
from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mail.mime import compose
from nbdesk.mailboxes.folders.folder_paths import OLM_MESSAGES_DIRECTORY
from nbdesk.mailboxes.readers import safe_xml
from nbdesk.mailboxes.readers.file_entry import FileEntry, ItemIterator
from nbdesk.mailboxes.readers.non_mail_files import OLM_ATTACHMENTS_DIRECTORY
from nbdesk.mailboxes.sidecar_files import get_sibling_path

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_NON_MAIL_ROOT = re.compile(rb"<(appointments|contacts|groups|tasks|notes)\b[^>]*>\s*<\w+[^>]*>\s*<OPF")
_NON_MAIL_DESCRIPTIONS = {b"appointments": "a calendar", b"groups": "contact groups"}
_HTML_START = re.compile(r"(?i)\s*<(?:!doctype html|html|head|body|meta|div|p|span|table)[\s>]")
_ACCOUNT_ROOT = re.compile(rf"(.*/|)(Accounts/[^/]+/|Local/){re.escape(OLM_MESSAGES_DIRECTORY)}/")
_FIELD_BY_ADDRESS_HEADER = {"To": "To", "Cc": "CC", "Bcc": "BCC", "Reply-To": "ReplyTo"}


def is_olm_item(entry: FileEntry) -> bool:
    """Return whether `entry` is an XML item of an .olm archive."""
    return entry.suffix == "xml" and (
        b"<OPF" in entry.head or f"/{OLM_MESSAGES_DIRECTORY}/" in f"/{entry.virtual_path}"
    )


def _get_field(email: Element, field: str) -> str:
    return email.findtext(f"OPFMessageCopy{field}") or ""


def _format_addresses(email: Element, field: str) -> str:
    mailboxes = []
    for address_element in email.iterfind(f"OPFMessageCopy{field}/emailAddress"):
        # An internal Exchange address is a distinguished name, not an email address.
        address = address_element.get("OPFContactEmailAddressAddress", "").strip()
        name = address_element.get("OPFContactEmailAddressName", "").strip()
        mailboxes.append(compose.format_mailbox(name, address if "@" in address else ""))
    return ", ".join(filter(None, mailboxes))


def _format_date(email: Element, field: str) -> str:
    with suppress(ValueError):
        parsed = datetime.fromisoformat(_get_field(email, field).strip())
        timestamp = int(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp())
        if 0 < timestamp < 2**33:
            return compose.format_date(timestamp)
    return ""


def _render_headers(email: Element) -> bytes:
    senders = _format_addresses(email, "FromAddresses"), _format_addresses(email, "SenderAddress")
    message_id = _get_field(email, "MessageID").strip(" \n<>")
    read_flag = (email.findtext("OPFMessageGetIsRead") or "").strip()[:1]  # Numbers are written as 1E0.
    return compose.format_headers(
        [
            ("From", max(senders, key=lambda sender: ("@" in sender, bool(sender)))),
            *(
                (header, _format_addresses(email, f"{field}Addresses"))
                for header, field in _FIELD_BY_ADDRESS_HEADER.items()
            ),
            ("Subject", _get_field(email, "Subject")),
            ("Date", _format_date(email, "SentTime") or _format_date(email, "ReceivedTime")),
            ("Message-ID", message_id and f"<{message_id}>"),
            ("In-Reply-To", _get_field(email, "InReplyTo")),
            ("References", _get_field(email, "References")),
            ("Status", {"1": "RO", "0": "O"}.get(read_flag, "")),
            ("MIME-Version", "1.0"),
        ]
    )


def _render_body(email: Element) -> bytes:
    text, html = _get_field(email, "Body"), _get_field(email, "HTMLBody")
    if _HTML_START.match(text):  # The field for plain text may hold the HTML too.
        text, html = "", html or text
    parts = [
        compose.make_text_part(subtype, body) for subtype, body in (("plain", text), ("html", html)) if body
    ]
    return compose.make_multipart("alternative", parts or [compose.make_text_part("plain", "")])


def _read_attachment(entry: FileEntry, url: str) -> bytes:
    """Return the attachment at `url`, or b"" if Outlook had not downloaded it.

    `url` cannot resolve to a path outside the message's account.
    """
    if not url or ".." in re.split(r"[/\\]", url):
        return b""
    root_match = _ACCOUNT_ROOT.match(entry.virtual_path)
    if root_match and url.startswith(root_match[2]):
        return entry.read_sidecar(root_match[1] + url)
    return entry.read_sidecar(
        get_sibling_path(entry.virtual_path, f"{OLM_ATTACHMENTS_DIRECTORY}/{url.rpartition('/')[2]}")
    )


def _render_attachments(entry: FileEntry, email: Element) -> Iterator[bytes]:
    for attachment in email.iterfind("OPFMessageCopyAttachmentList/*"):
        name, media_type = (
            attachment.get("OPFAttachmentName", ""),
            attachment.get("OPFAttachmentContentType", "").lower(),
        )
        if not compose.is_attachment_type(media_type):
            media_type = compose.guess_media_type(name)
        content = _read_attachment(entry, attachment.get("OPFAttachmentURL", ""))
        yield compose.make_attachment_part(
            media_type, name, content, attachment.get("OPFAttachmentContentID", "").strip("<>")
        )
    if invitation := _read_attachment(entry, _get_field(email, "MeetingData").strip()):
        yield compose.make_attachment_part("text/calendar", "invite.ics", invitation)


def _render_message(entry: FileEntry, email: Element) -> bytes:
    parts = [_render_body(email)]
    size = len(parts[0])
    for part in _render_attachments(entry, email):
        parts.append(part)
        size += len(part)
        if size > limits.MAX_MESSAGE_BYTES:
            raise UnreadableMessageError(limits.TOO_LARGE_REASON)
    return _render_headers(email) + compose.make_multipart("mixed", parts)


def read_olm_item(entry: FileEntry) -> ItemIterator:
    """Yield the messages in the XML file `entry`, or an issue if it holds other Outlook items."""
    if non_mail_match := _NON_MAIL_ROOT.search(entry.head, 0, 1000):
        description = _NON_MAIL_DESCRIPTIONS.get(non_mail_match[1], non_mail_match[1].decode())
        yield entry.create_skip_issue(f"It holds {description} from Outlook, not mail.")
        return
    for email in safe_xml.parse_xml(entry.read_content()).iter("email"):
        yield entry.create_message(
            b"" if entry.context.count_only else _render_message(entry, email), entry.folder
        )
