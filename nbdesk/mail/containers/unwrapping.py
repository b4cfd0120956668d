"""Extraction of mail from attached files. Declared types are unreliable, so formats are sniffed."""

import re

from nbdesk.mail import limits
from nbdesk.mail.containers import msg, outlook_item, rtf, smime, tnef
from nbdesk.mail.containers.embedded_content import ContentRole, EmbeddedContent
from nbdesk.mail.corruption import is_corruption_error
from nbdesk.mail.mime import compose
from nbdesk.mail.mime.envelope import is_text, measure_headers, strip_envelope

_HEADER_SEARCH_BYTES = 1 << 16
_FIELD = re.compile(rb"[A-Za-z][\w-]{1,60}:")
_MAIL_FIELD = re.compile(rb"(?im)^(from|to|date|subject|received|message-id):")
_CLEAR_SIGNED = re.compile(rb"(?im)^content-type:\s*multipart/signed")
_SMIME_NAME = re.compile(r"|smime\.p7[msz]")
_RTF_BODY_NAMES = ("", "rtf-body.rtf")  # readpst writes "rtf-body.rtf".
_ENCRYPTED_NOTICE_PART = compose.make_text_part(
    "plain", "[This message is encrypted with S/MIME. Read it in your mail program.]"
)


def _get_header_block(content: bytes) -> bytes:
    prefix = strip_envelope(content[:_HEADER_SEARCH_BYTES])
    return prefix[: measure_headers(prefix)]


def _is_message(name: str, content: bytes) -> bool:
    if name.endswith(".eml"):
        return bool(_get_header_block(content))
    if not _FIELD.match(content):
        return False
    return len({field.lower() for field in _MAIL_FIELD.findall(_get_header_block(content))}) > 2


def _unwrap_smime(name: str, content: bytes) -> EmbeddedContent | None:
    """Extract the mail in an S/MIME envelope. A `name` such as "deed.pdf.p7m" means a file, not the body."""
    is_body = bool(_SMIME_NAME.fullmatch(name))
    if smime.is_encrypted(content):
        return EmbeddedContent(ContentRole.BODY, _ENCRYPTED_NOTICE_PART) if is_body else None
    payload = smime.extract_content(content)
    if is_body and payload and (_get_header_block(payload) or is_text(payload) or smime.is_envelope(payload)):
        if smime.is_envelope(payload):
            payload = compose.make_attachment_part("application/pkcs7-mime", name, payload)
        return EmbeddedContent(ContentRole.BODY, payload, keeps_attachment=False)
    return (
        EmbeddedContent(ContentRole.MESSAGE, payload)
        if _is_message(name.removesuffix(".p7m"), payload)
        else None
    )


def _render_item(item: outlook_item.OutlookItem) -> tuple[bytes, bool]:
    """Return `item` as MIME, and whether it is complete, with no oversized RTF body omitted."""
    reduced_item = outlook_item.drop_oversized_rtf(item)
    return outlook_item.render_mime(reduced_item), reduced_item == item


def _unwrap_by_format(name: str, content: bytes) -> EmbeddedContent | None:
    if content.startswith(tnef.SIGNATURE):
        item, is_fully_parsed = tnef.parse_tnef(content)
        raw, is_fully_rendered = _render_item(item)
        return EmbeddedContent(
            ContentRole.BODY_COPY, raw, keeps_attachment=not (is_fully_parsed and is_fully_rendered)
        )
    if content.startswith(msg.SIGNATURE):
        attached_item = msg.parse_attached_item(content)
        return EmbeddedContent(ContentRole.MESSAGE, _render_item(attached_item)[0]) if attached_item else None
    if smime.is_envelope(content):
        return _unwrap_smime(name, content)
    if content.startswith(b"{\\rtf") and name in _RTF_BODY_NAMES and len(content) <= limits.MAX_RTF_BYTES:
        text, html = rtf.parse_rtf(content)
        return EmbeddedContent(
            ContentRole.BODY_COPY, compose.make_text_part("html" if html else "plain", html or text)
        )
    if _is_message(name, content):
        return EmbeddedContent(ContentRole.MESSAGE, content)
    # Outlook stores an entire clear-signed message as the item's only attachment.
    if (
        _SMIME_NAME.fullmatch(name)
        and _FIELD.match(content)
        and _CLEAR_SIGNED.search(_get_header_block(content))
    ):
        return EmbeddedContent(ContentRole.BODY, content, keeps_attachment=False)
    return None


def unwrap_attachment(name: str, content: bytes) -> EmbeddedContent | None:
    """Return the mail embedded in the attached file with `name` and `content`.

    Return None if the file contains no mail, is corrupt or exceeds a limit.
    """
    try:
        return _unwrap_by_format(name.lower(), content)
    except Exception as error:
        if not is_corruption_error(error):
            raise
        return None
