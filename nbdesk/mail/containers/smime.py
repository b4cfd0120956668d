"""Content extraction from S/MIME envelopes: the Cryptographic Message Syntax (RFC 5652) in BER or DER.

Signatures are not verified. A corrupt or truncated envelope yields its readable content.
"""

import re
import zlib

from nbdesk.mail import limits

_PKCS_OID = b"\x2a\x86\x48\x86\xf7\x0d\x01"  # 1.2.840.113549.1
_SIGNED_OID, _COMPRESSED_OID = _PKCS_OID + b"\x07\x02", _PKCS_OID + b"\x09\x10\x01\x09"
_ENCRYPTED_OIDS = (_PKCS_OID + b"\x07\x03", _PKCS_OID + b"\x07\x06", _PKCS_OID + b"\x09\x10\x01\x17")
_ENVELOPE_START = re.compile(
    rb"\x30(?:[\0-\x80]|[\x81-\x84].{1,4}?)\x06.(%s)\xa0"
    % b"|".join(map(re.escape, (_SIGNED_OID, _COMPRESSED_OID, *_ENCRYPTED_OIDS))),
    re.DOTALL,
)
_END_OF_CONTENTS, _OCTET_STRING, _CONSTRUCTED, _EXPLICIT = 0x00, 0x04, 0x20, 0xA0
# For each element before the content, whether it is entered (True) or skipped: [0], a sequence, the version,
# the algorithms, a sequence, and the content type.
_CONTENT_PATH = (True, True, False, False, True, False)
_MAX_ELEMENT_COUNT = 200_000  # Streaming encoders split the content into chunks of at least 1,000 bytes.


def is_envelope(data: bytes) -> bool:
    """Return whether `data` starts with a signed, compressed or encrypted CMS envelope."""
    return bool(_ENVELOPE_START.match(data))


def is_encrypted(data: bytes) -> bool:
    """Return whether `data` starts with an encrypted CMS envelope."""
    return bool((start := _ENVELOPE_START.match(data)) and start[1] in _ENCRYPTED_OIDS)


def _read_element_header(data: bytes, offset: int) -> tuple[int, int, int | None]:
    """Return the tag, content start and content end (None if indefinite) of the element at `offset`."""
    tag, length = data[offset : offset + 2].ljust(2, b"\0")
    if length <= 0x80:
        return tag, offset + 2, None if length == 0x80 else offset + 2 + length
    start = offset + 2 + length - 0x80
    return tag, start, start + int.from_bytes(data[offset + 2 : start])


def _read_element(data: bytes, offset: int) -> tuple[bytes, int]:
    """Return the concatenated octet strings in the element at `offset`, and the element's end offset."""
    chunks: list[bytes] = []
    end_stack: list[int | None] = []
    for _ in range(_MAX_ELEMENT_COUNT):
        tag, start, end = _read_element_header(data, offset)
        if tag & _CONSTRUCTED:
            end_stack.append(end)
            offset = start
        else:
            offset = end or len(data)
            if tag == _OCTET_STRING:
                chunks.append(data[start:offset])
            elif tag == _END_OF_CONTENTS and end_stack:
                end_stack.pop()
        while end_stack and offset >= (end_stack[-1] or len(data)):
            end_stack.pop()
        if not end_stack or offset >= len(data):
            break
    return b"".join(chunks), offset


def extract_content(data: bytes) -> bytes:
    """Return the payload of the signed or compressed envelope `data`.

    It is empty for a detached signature or a certificate bundle.
    """
    start = _ENVELOPE_START.match(data)
    if start is None or start[1] in _ENCRYPTED_OIDS:
        return b""
    offset = start.end(1)
    for should_enter in _CONTENT_PATH:
        offset = _read_element_header(data, offset)[1] if should_enter else _read_element(data, offset)[1]
    payload = _read_element(data, offset)[0] if _read_element_header(data, offset)[0] == _EXPLICIT else b""
    if start[1] == _SIGNED_OID:
        return payload
    max_size = min(limits.MAX_MESSAGE_BYTES, limits.MAX_EXPANSION_RATIO * len(data))
    decompressor = zlib.decompressobj()
    decompressed = decompressor.decompress(payload, max_size)
    return b"" if decompressor.unconsumed_tail else decompressed
