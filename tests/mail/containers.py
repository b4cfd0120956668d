"""Builders of test data in container formats: MIME multipart, S/MIME (CMS) and TNEF."""

import base64
import struct

PKCS_OID = bytes.fromhex("2a864886f70d01")
SIGNED_OID, ENVELOPED_OID = PKCS_OID + b"\x07\x02", PKCS_OID + b"\x07\x03"
AUTH_ENVELOPED_OID, COMPRESSED_OID = PKCS_OID + b"\x09\x10\x01\x17", PKCS_OID + b"\x09\x10\x01\x09"


def make_multipart(subtype, *parts, boundary=b"cut"):
    """Return a multipart/`subtype` entity that contains `parts`."""
    body = b"".join(b"--%s\n%s\n" % (boundary, part) for part in parts)
    return b"Content-Type: multipart/%s; boundary=%s\n\n%s--%s--\n" % (subtype, boundary, body, boundary)


def make_file_part(content, media_type="application/octet-stream", name=""):
    """Return `content` as a base64 part, with an attachment disposition if `name` is given."""
    disposition = f'Content-Disposition: attachment; filename="{name}"\n' if name else ""
    header_block = f"Content-Type: {media_type}\n{disposition}Content-Transfer-Encoding: base64\n\n"
    return header_block.encode() + base64.encodebytes(content)


def encode_definite_length(tag, *children):
    """Return a BER element with `tag` and `children`, in the definite-length form."""
    content = b"".join(children)
    size = len(content)
    return bytes([tag]) + (bytes([size]) if size < 128 else b"\x83" + size.to_bytes(3)) + content


def encode_indefinite_length(tag, *children):
    """Return a BER element with `tag` and `children`, in the indefinite-length form."""
    return bytes([tag, 0x80]) + b"".join(children) + b"\0\0"


def make_cms_envelope(content, content_type_oid=SIGNED_OID, encode_element=encode_definite_length):
    """Wrap `content` in a CMS envelope. `encode_indefinite_length` gives the BER of a streaming encoder."""
    chunks = (encode_definite_length(4, content[offset : offset + 7]) for offset in range(0, len(content), 7))
    octets = (
        encode_definite_length(4, content)
        if encode_element is encode_definite_length
        else encode_indefinite_length(0x24, *chunks)
    )
    content_info = encode_element(
        0x30,
        encode_definite_length(6, PKCS_OID + b"\x07\x01"),
        encode_element(0xA0, octets) if content else b"",
    )
    algorithms = encode_element(
        0x31,
        encode_element(0x30, encode_definite_length(6, b"\x2b\x0e\x03\x02\x1a"), encode_definite_length(5)),
    )
    signers = encode_element(0x31, encode_element(0x30, encode_definite_length(4, b"the signature")))
    return encode_element(
        0x30,
        encode_definite_length(6, content_type_oid),
        encode_element(
            0xA0, encode_element(0x30, encode_definite_length(2, b"\1"), algorithms, content_info, signers)
        ),
    )


def encode_mapi_properties(*properties):
    """Encode the (id, type, bytes) `properties`, after a named and a multi-valued one to be skipped."""
    data = struct.pack("<HH16xII6s2xI", 0x0003, 0x8001, 1, 6, "ab\0".encode("utf-16le"), 7)
    data += struct.pack("<HHI8x8x", 0x1040, 0x6001, 2)
    for tag, property_type, value in properties:
        data += struct.pack("<HHII", property_type, tag, 1, len(value)) + value + bytes(-len(value) % 4)
    return struct.pack("<I", len(properties) + 2) + data


def make_tnef(*attributes):
    """Return a TNEF stream with the (id, bytes) `attributes`."""
    return b"\x78\x9f\x3e\x22\1\0" + b"".join(
        struct.pack("<BHHI", 1, attribute_id, 6, len(data)) + data + struct.pack("<H", sum(data) % 0x10000)
        for attribute_id, data in attributes
    )
