"""Parser for TNEF (winmail.dat, [MS-OXTNEF]), in which Outlook packs a body and attachments into one part."""

import struct
from collections.abc import Iterator
from contextlib import suppress

from nbdesk.mail import limits
from nbdesk.mail.containers.outlook_item import BINARY_TYPE, OutlookItem, PropertyId
from nbdesk.mail.limits import UnreadableMessageError

SIGNATURE = b"\x78\x9f\x3e\x22"

_ATTRIBUTE_HEADER = struct.Struct("<xH2xI")  # Level, id, type and length.
_NEW_ATTACHMENT, _MESSAGE_PROPERTIES, _ATTACHMENT_PROPERTIES, _CODE_PAGE = 0x9002, 0x9003, 0x9005, 0x9007
_OBJECT_TYPE, _TEXT_TYPE, _MULTI_VALUE_FLAG, _FIRST_NAMED_ID = 0x000D, 0x001E, 0x1000, 0x8000
# Legacy attributes and their MAPI equivalents. A MAPI property takes precedence over the attribute.
_MESSAGE_ATTRIBUTES = {
    0x8004: (PropertyId.SUBJECT, _TEXT_TYPE),
    0x800C: (PropertyId.BODY, _TEXT_TYPE),
    _CODE_PAGE: (PropertyId.CODE_PAGE, BINARY_TYPE),
}
_ATTACHMENT_ATTRIBUTES = {
    0x800F: (PropertyId.CONTENT, BINARY_TYPE),
    0x8010: (PropertyId.SHORT_FILE_NAME, _TEXT_TYPE),
}
# The padded size in bytes of each fixed-size type. Values of other types have a length prefix.
_VALUE_SIZES = dict.fromkeys((0x01, 0x02, 0x03, 0x04, 0x0A, 0x0B), 4) | {0x48: 16}
_VALUE_SIZES |= dict.fromkeys((0x05, 0x06, 0x07, 0x14, 0x40), 8)
_GUID_BYTES = 16
_MAX_VALUE_COUNT = 1_000_000

_Properties = dict[int, tuple[int, bytes]]


class _FieldReader:
    """Reads the fields of a MAPI property list sequentially."""

    def __init__(self, data: bytes) -> None:
        self._data, self._offset = data, 0

    def read_bytes(self, size: int) -> bytes:
        """Return the next `size` bytes and skip the padding to a multiple of 4. Raise EOFError at the end."""
        if self._offset >= len(self._data) and size:
            raise EOFError
        start, self._offset = self._offset, self._offset + size + -size % 4
        return self._data[start : start + size]

    def read_integer(self) -> int:
        return int.from_bytes(self.read_bytes(4), "little")


class _TnefReader:
    """Parses one TNEF stream. `is_complete` becomes False if any of it is truncated or corrupt."""

    def __init__(self) -> None:
        self.is_complete = True
        self._value_count = 0

    def _count_values(self, count: int) -> int:
        """Add `count` to the number of values read, enforce the limit, and return `count`."""
        self._value_count += count
        if self._value_count > _MAX_VALUE_COUNT:
            raise UnreadableMessageError(limits.CORRUPT_REASON)
        return count

    def _read_attributes(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        offset = len(SIGNATURE) + 2
        while offset + _ATTRIBUTE_HEADER.size <= len(data):
            self._count_values(1)
            attribute_id, length = _ATTRIBUTE_HEADER.unpack_from(data, offset)
            start = offset + _ATTRIBUTE_HEADER.size
            offset = start + length + 2  # A checksum follows.
            self.is_complete &= offset <= len(data)
            yield attribute_id, data[start : start + length]

    def _read_properties(self, data: bytes) -> _Properties:
        properties, reader = _Properties(), _FieldReader(data)
        with suppress(EOFError):
            for _ in range(reader.read_integer()):
                tag, property_type = divmod(reader.read_integer(), 0x10000)
                if tag >= _FIRST_NAMED_ID:
                    reader.read_bytes(_GUID_BYTES)
                    reader.read_bytes(reader.read_integer() if reader.read_integer() else 4)
                size = _VALUE_SIZES.get(property_type & ~_MULTI_VALUE_FLAG)
                count = reader.read_integer() if property_type & _MULTI_VALUE_FLAG or not size else 1
                for _ in range(count):
                    self._count_values(1)
                    properties.setdefault(
                        tag, (property_type, reader.read_bytes(size or reader.read_integer()))
                    )
            return properties
        self.is_complete = False
        return properties

    def _read_attachment(self, properties: _Properties, depth: int) -> tuple[_Properties, OutlookItem | None]:
        property_type, content = properties.get(PropertyId.CONTENT, (BINARY_TYPE, b""))
        if property_type != _OBJECT_TYPE:
            return properties, None
        content = content[_GUID_BYTES:]
        if content.startswith(SIGNATURE):
            return properties, self.read_item(content, depth + 1)
        return properties | {PropertyId.CONTENT: (BINARY_TYPE, content)}, None

    def read_item(self, data: bytes, depth: int) -> OutlookItem:
        """Parse the TNEF stream `data`, which is embedded at nesting `depth`."""
        if depth > limits.MAX_MIME_DEPTH or depth * len(data) > limits.MAX_MESSAGE_BYTES:
            raise UnreadableMessageError(limits.TOO_DEEP_REASON)
        properties, attachments = _Properties(), list[_Properties]()
        for attribute_id, value in self._read_attributes(data):
            if attribute_id == _NEW_ATTACHMENT:
                attachments.append({})
            elif attribute_id == _MESSAGE_PROPERTIES:
                properties |= self._read_properties(value)
            elif attribute_id in _MESSAGE_ATTRIBUTES:
                properties.setdefault(
                    _MESSAGE_ATTRIBUTES[attribute_id][0], (_MESSAGE_ATTRIBUTES[attribute_id][1], value)
                )
            elif attachments and attribute_id == _ATTACHMENT_PROPERTIES:
                attachments[-1] |= self._read_properties(value)
            elif attachments and attribute_id in _ATTACHMENT_ATTRIBUTES:
                attachments[-1].setdefault(
                    _ATTACHMENT_ATTRIBUTES[attribute_id][0], (_ATTACHMENT_ATTRIBUTES[attribute_id][1], value)
                )
        if len(attachments) > limits.MAX_MIME_PART_COUNT:
            raise UnreadableMessageError(limits.CORRUPT_REASON)
        return OutlookItem(
            properties, (), [self._read_attachment(attachment, depth) for attachment in attachments]
        )


def parse_tnef(data: bytes) -> tuple[OutlookItem, bool]:
    """Return the item in the TNEF stream `data`, and whether all of the stream was readable."""
    reader = _TnefReader()
    return reader.read_item(data, 0), reader.is_complete
