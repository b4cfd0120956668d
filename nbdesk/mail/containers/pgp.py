"""Removal of OpenPGP ASCII armor (RFC 9580) from plain text. Signatures are not verified."""

import re

ENCRYPTED_NOTICE = "[This message is encrypted with PGP. Read it in your mail program.]"

_ARMOR_HEADERS = r"(?>(?:Version|Comment|Charset|Hash|MessageID|NotDashEscaped): .{0,200}\n){0,8}+\s*+"
# Only base64-like lines are removed, so that armor cannot be used to hide text.
_BASE64 = r"(?>[A-Za-z0-9+/]{40,}+=*+\s++)*+(?>[A-Za-z0-9+/=]++\s++){0,2}+"
_SIGNED_BLOCK = re.compile(
    rf"^-----BEGIN PGP SIGNED MESSAGE-----[ \t]*+\n{_ARMOR_HEADERS}"
    r"((?>(?!-----(?:BEGIN|END) PGP ).*+(?:\n|\Z))*+)"
    rf"(?:-----BEGIN PGP SIGNATURE-----[ \t]*+\n{_ARMOR_HEADERS}{_BASE64}-----END PGP SIGNATURE-----)?",
    re.MULTILINE,
)
# An encrypted message starts with a session key or marker packet, whose base64 starts with h, j, q or w.
_ENCRYPTED_BLOCK = re.compile(
    rf"^-----BEGIN PGP MESSAGE-----[ \t]*+\n{_ARMOR_HEADERS}(?=[hjqw]){_BASE64}-----END PGP MESSAGE-----",
    re.MULTILINE,
)
_DASH_ESCAPE = re.compile(r"^- ", re.MULTILINE)


def strip_armor(text: str) -> str:
    """Return `text` with clear-signed blocks unwrapped and encrypted blocks replaced by ENCRYPTED_NOTICE."""
    if "-----BEGIN PGP " not in text:
        return text
    return _ENCRYPTED_BLOCK.sub(
        ENCRYPTED_NOTICE, _SIGNED_BLOCK.sub(lambda signed: _DASH_ESCAPE.sub("", signed[1]), text)
    )
