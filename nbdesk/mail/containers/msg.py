"""Parser for Outlook .msg files: one item in an OLE compound file, as specified in [MS-OXMSG]."""

import io
import re
import struct
from typing import IO, Any

from nbdesk.mail import limits
from nbdesk.mail.containers import outlook_item
from nbdesk.mail.limits import UnreadableMessageError

SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
"""The signature of every OLE compound file, including Word and Excel documents."""

_FIXED_PROPERTIES_STREAM = "__properties_version1.0"
# The groups are the property's id and type.
_VARIABLE_PROPERTY_STREAM = re.compile(r"__substg1\.0_([0-9A-Fa-f]{4})([0-9A-Fa-f]{4})")
_EMBEDDED_STORAGE = "__substg1.0_3701000D"
# The size of the header before the fixed-size properties, for each storage type.
_TOP_HEADER_BYTES, _EMBEDDED_HEADER_BYTES, _OTHER_HEADER_BYTES = 32, 24, 8


class _MsgReader:
    """Reads the storages of the compound file `ole`, up to a total of `max_bytes` of stream data."""

    def __init__(self, ole: Any, max_bytes: int) -> None:
        self._ole = ole
        self._remaining_bytes = max_bytes

    def _read_stream(self, path: list[str], node: Any) -> bytes:
        self._remaining_bytes -= node.size  # Streams may overlap, so their total can exceed the file size.
        if self._remaining_bytes < 0:
            raise UnreadableMessageError(limits.TOO_LARGE_REASON)
        return bytes(self._ole.openstream([*path, node.name]).read())

    def _read_properties(self, path: list[str], storage: Any, header_size: int) -> outlook_item.Properties:
        fixed_properties, variable_properties = {}, {}
        for node in storage.kids:
            if node.name == _FIXED_PROPERTIES_STREAM:
                data = self._read_stream(path, node)[header_size:]
                for property_type, tag, value in struct.iter_unpack("<HH4x8s", data[: len(data) // 16 * 16]):
                    # An integer or a time. For other types, `value` is only a size.
                    if property_type in (0x0003, 0x0040):
                        fixed_properties[tag] = (property_type, value)
            elif (
                name_match := _VARIABLE_PROPERTY_STREAM.fullmatch(node.name)
            ) and node.name != _EMBEDDED_STORAGE:
                variable_properties[int(name_match[1], 16)] = (
                    int(name_match[2], 16),
                    self._read_stream(path, node),
                )
        return fixed_properties | variable_properties

    def read_item(self, path: list[str], storage: Any) -> outlook_item.OutlookItem:
        """Read the item in `storage`, which is at `path`, with its recipients and attachments."""
        if len(path) > limits.MAX_MIME_DEPTH:
            raise UnreadableMessageError(limits.TOO_DEEP_REASON)
        recipients, attachments = [], []
        for node in storage.kids:
            child_path = [*path, node.name]
            if node.name.startswith("__recip_"):
                recipients.append(self._read_properties(child_path, node, _OTHER_HEADER_BYTES))
            elif node.name.startswith("__attach_"):
                inner_storage = node.kids_dict.get(_EMBEDDED_STORAGE.lower())
                embedded = (
                    self.read_item([*child_path, _EMBEDDED_STORAGE], inner_storage)
                    if inner_storage and _FIXED_PROPERTIES_STREAM in inner_storage.kids_dict
                    else None
                )
                attachments.append((self._read_properties(child_path, node, _OTHER_HEADER_BYTES), embedded))
        properties = self._read_properties(
            path, storage, _EMBEDDED_HEADER_BYTES if path else _TOP_HEADER_BYTES
        )
        return outlook_item.OutlookItem(properties, recipients, attachments)


def parse_item(file: IO[bytes], max_bytes: int) -> outlook_item.OutlookItem | None:
    """Parse the compound `file`, reading at most `max_bytes` of streams. Return None for other formats."""
    import olefile

    with olefile.OleFileIO(file) as ole:
        return (
            _MsgReader(ole, max_bytes).read_item([], ole.root)
            if ole.exists(_FIXED_PROPERTIES_STREAM)
            else None
        )


def parse_attached_item(content: bytes) -> outlook_item.OutlookItem | None:
    """Return the Outlook item in the attached compound file `content`, or None if it has none."""
    return (
        parse_item(io.BytesIO(content), len(content))
        if _FIXED_PROPERTIES_STREAM.encode("utf-16le") in content
        else None
    )
