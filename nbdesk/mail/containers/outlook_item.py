"""The MAPI properties of an Outlook item (from a .msg, .pst or TNEF file), and their conversion to MIME."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from nbdesk.mail import limits
from nbdesk.mail.charsets import decode_text, get_code_page_charset
from nbdesk.mail.containers import rtf
from nbdesk.mail.corruption import is_corruption_error
from nbdesk.mail.mime import compose

Properties = Mapping[int, tuple[int, bytes]]
"""The type and the value of each MAPI property, by property id."""


class PropertyId(IntEnum):
    """MAPI property ids, from [MS-OXPROPS]."""

    CLASS = 0x001A
    SUBJECT = 0x0037
    SUBMITTED = 0x0039
    AUTHOR_NAME = 0x0042
    AUTHOR_ADDRESS = 0x0065
    HEADERS = 0x007D
    RECIPIENT_TYPE = 0x0C15
    SENDER_NAME = 0x0C1A
    SENDER_ADDRESS = 0x0C1F
    DELIVERED = 0x0E06
    BODY = 0x1000
    RTF = 0x1009
    HTML = 0x1013
    MESSAGE_ID = 0x1035
    REFERENCES = 0x1039
    IN_REPLY_TO = 0x1042
    NAME = 0x3001
    ADDRESS = 0x3003
    CREATED = 0x3007
    TOP_FOLDER = 0x35E0
    CONTENT = 0x3701
    SHORT_FILE_NAME = 0x3704
    ATTACH_METHOD = 0x3705
    FILE_NAME = 0x3707
    MEDIA_TYPE = 0x370E
    CONTENT_ID = 0x3712
    SMTP_ADDRESS = 0x39FE
    INTERNET_CODE_PAGE = 0x3FDE
    CODE_PAGE = 0x3FFD
    SENDER_SMTP_ADDRESS = 0x5D01
    AUTHOR_SMTP_ADDRESS = 0x5D02


_UNICODE_TYPE, BINARY_TYPE = 0x001F, 0x0102
_ATTACH_EMBEDDED_MESSAGE = 5
_NON_MAIL_CLASSES = {
    "ipm.contact": "a contact",
    "ipm.distlist": "a contact group",
    "ipm.appointment": "a calendar entry",
    "ipm.task": "a task",
    "ipm.stickynote": "a note",
    "ipm.activity": "a journal entry",
    "ipm.configuration": "a setting",
    "ipm.microsoft": "a setting",
}
# 8-bit strings use the Windows code page of the language, not the message's Internet code page.
_WINDOWS_CODE_PAGES = {50220: 932, 50221: 932, 50222: 932, 51932: 932, 20866: 1251, 21866: 1251, 28595: 1251}
_WINDOWS_CODE_PAGES |= {28592: 1250, 28597: 1253, 65001: 0}
_HEADER = re.compile(r"^([!-9;-~]+):.*(?:\n[ \t].*)*", re.MULTILINE)
_FILETIME_EPOCH_OFFSET_SECONDS = 11_644_473_600  # From 1601 to 1970.


@dataclass(frozen=True, slots=True)
class OutlookItem:
    """The MAPI properties of a message, of its recipients and of its attachments."""

    properties: Properties
    recipients: Sequence[Properties] = ()
    attachments: Sequence[tuple[Properties, OutlookItem | None]] = ()
    """Each attachment's properties, and its embedded item or None."""


def _get_bytes(properties: Properties, tag: PropertyId) -> bytes:
    return properties.get(tag, (0, b""))[1]


def _get_integer(properties: Properties, tag: PropertyId, size: int = 4) -> int:
    return int.from_bytes(_get_bytes(properties, tag)[:size], "little")


def _get_text(properties: Properties, charset: str, *tags: PropertyId) -> str:
    """Return the first non-empty text among the properties `tags`. 8-bit strings are in `charset`."""
    for tag in tags:
        property_type, data = properties.get(tag, (0, b""))
        if text := decode_text(data, "utf-16le" if property_type == _UNICODE_TYPE else charset):
            return text
    return ""


def has_embedded_message(attachment: Properties) -> bool:
    """Return whether the properties `attachment` describe an embedded message."""
    return (
        _get_integer(attachment, PropertyId.ATTACH_METHOD) == _ATTACH_EMBEDDED_MESSAGE
        and PropertyId.CONTENT in attachment
    )


def make_text_item(text: str) -> OutlookItem:
    """Return an item whose only property is the body `text`."""
    return OutlookItem({PropertyId.BODY: (_UNICODE_TYPE, text.encode("utf-16le"))})


def get_skip_reason(properties: Properties) -> str:
    """Return the user-facing reason to skip the item with `properties`, or an empty string if it is mail."""
    description = _NON_MAIL_CLASSES.get(
        ".".join(_get_text(properties, "", PropertyId.CLASS).lower().split(".")[:2])
    )
    return f"It is {description} from Outlook, not mail." if description else ""


def _format_mailbox(
    properties: Properties, charset: str, name_tag: PropertyId, *address_tags: PropertyId
) -> str:
    # An internal Exchange address is a directory path, not an email address.
    address = next((text for tag in address_tags if "@" in (text := _get_text(properties, charset, tag))), "")
    return compose.format_mailbox(_get_text(properties, charset, name_tag), address)


def _render_headers(item: OutlookItem, charset: str) -> bytes:
    """Return the transport headers of `item`, plus any missing headers derived from its properties."""
    properties = item.properties
    transport_headers = (
        _get_text(properties, charset, PropertyId.HEADERS).replace("\r\n", "\n").strip().partition("\n\n")[0]
    )
    kept_headers = [
        header
        for header in _HEADER.finditer(transport_headers)
        if not header[1].lower().startswith(("content-", "mime-version"))
    ]
    timestamps = (
        _get_integer(properties, tag, 8) // 10**7 - _FILETIME_EPOCH_OFFSET_SECONDS
        for tag in (PropertyId.SUBMITTED, PropertyId.DELIVERED, PropertyId.CREATED)
    )
    senders = [
        _format_mailbox(
            properties,
            charset,
            PropertyId.AUTHOR_NAME,
            PropertyId.AUTHOR_SMTP_ADDRESS,
            PropertyId.AUTHOR_ADDRESS,
        ),
        _format_mailbox(
            properties,
            charset,
            PropertyId.SENDER_NAME,
            PropertyId.SENDER_SMTP_ADDRESS,
            PropertyId.SENDER_ADDRESS,
        ),
    ]
    fields = [("From", max(senders, key=lambda sender: ("@" in sender, bool(sender))))]
    for recipient_type, name in enumerate(("To", "Cc", "Bcc"), 1):
        recipients = (
            recipient
            for recipient in item.recipients
            if _get_integer(recipient, PropertyId.RECIPIENT_TYPE, 1) == recipient_type
        )
        fields.append(
            (
                name,
                ", ".join(
                    _format_mailbox(
                        recipient, charset, PropertyId.NAME, PropertyId.SMTP_ADDRESS, PropertyId.ADDRESS
                    )
                    for recipient in recipients
                ),
            )
        )
    subject = _get_text(properties, charset, PropertyId.SUBJECT)
    fields += [
        # A PST file encodes the length of a prefix such as "Re: " in two leading characters.
        ("Subject", subject[2:] if subject.startswith("\x01") else subject),
        (
            "Date",
            compose.format_date(next((timestamp for timestamp in timestamps if 0 < timestamp < 2**33), None)),
        ),
        ("Message-ID", _get_text(properties, charset, PropertyId.MESSAGE_ID)),
        ("In-Reply-To", _get_text(properties, charset, PropertyId.IN_REPLY_TO)),
        ("References", _get_text(properties, charset, PropertyId.REFERENCES)),
        ("MIME-Version", "1.0"),
    ]
    present_names = {header[1].lower() for header in kept_headers}
    added_headers = compose.format_headers(
        (name, value) for name, value in fields if name.lower() not in present_names
    )
    return "".join(header[0] + "\n" for header in kept_headers).encode() + added_headers


def _render_body(properties: Properties, charset: str) -> bytes:
    text = _get_text(properties, charset, PropertyId.BODY)
    html = _get_text(
        properties,
        get_code_page_charset(_get_integer(properties, PropertyId.INTERNET_CODE_PAGE)),
        PropertyId.HTML,
    )
    if not html and (compressed := _get_bytes(properties, PropertyId.RTF)):
        try:
            rtf_text, html = rtf.parse_compressed_rtf(compressed)
            text = text if text.strip() else rtf_text
        except Exception as error:
            # Corrupt RTF is an error only if there is no other body.
            if not text or not is_corruption_error(error):
                raise
    parts = [
        compose.make_text_part(subtype, body) for subtype, body in (("plain", text), ("html", html)) if body
    ]
    return compose.make_multipart("alternative", parts or [compose.make_text_part("plain", "")])


def _render_attachment(properties: Properties, embedded: OutlookItem | None, charset: str) -> bytes:
    name = _get_text(properties, charset, PropertyId.FILE_NAME, PropertyId.SHORT_FILE_NAME, PropertyId.NAME)
    if embedded:
        return compose.make_attachment_part(
            "message/rfc822", f"{name.removesuffix('.msg') or 'message'}.eml", render_mime(embedded)
        )
    media_type = _get_text(properties, charset, PropertyId.MEDIA_TYPE).lower() or compose.guess_media_type(
        name
    )
    property_type, content = properties.get(PropertyId.CONTENT, (0, b""))
    if property_type != BINARY_TYPE or not compose.is_attachment_type(media_type):
        media_type = "application/octet-stream"
    return compose.make_attachment_part(
        media_type,
        name,
        content if property_type == BINARY_TYPE else b"",
        _get_text(properties, charset, PropertyId.CONTENT_ID),
    )


def drop_oversized_rtf(item: OutlookItem) -> OutlookItem:
    """Return a copy of `item` and its embedded items without RTF bodies larger than MAX_RTF_BYTES."""
    properties = {
        tag: typed_value
        for tag, typed_value in item.properties.items()
        if tag != PropertyId.RTF or len(typed_value[1]) <= limits.MAX_RTF_BYTES
    }
    attachments = [
        (attachment, embedded and drop_oversized_rtf(embedded)) for attachment, embedded in item.attachments
    ]
    return replace(item, properties=properties, attachments=attachments)


def render_mime(item: OutlookItem) -> bytes:
    """Return `item` as a raw MIME message."""
    code_page = _get_integer(item.properties, PropertyId.CODE_PAGE) or _get_integer(
        item.properties, PropertyId.INTERNET_CODE_PAGE
    )
    charset = get_code_page_charset(_WINDOWS_CODE_PAGES.get(code_page, code_page))
    parts = [
        _render_body(item.properties, charset),
        *(_render_attachment(*attachment, charset) for attachment in item.attachments),
    ]
    return _render_headers(item, charset) + compose.make_multipart("mixed", parts)
