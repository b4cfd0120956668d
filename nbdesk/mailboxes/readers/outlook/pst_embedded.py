"""Messages embedded in the attachments of a PST message ([MS-PST] 2.3, 2.4), which pypff cannot open."""

from collections.abc import Iterator

from nbdesk.mail import limits
from nbdesk.mail.containers.outlook_item import OutlookItem, Properties, PropertyId, has_embedded_message
from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mailboxes.readers.outlook.pst_nodes import Node, NodeDatabase, unpack_at

_ATTACHMENT_TABLE_ID, _RECIPIENT_TABLE_ID = 0x671, 0x692
_NODE_TYPE_MASK = 0x1F
_INT32 = 0x0003
_TAGS = frozenset(PropertyId)


class _Heap:
    """A heap-on-node, which holds either a property context or a table context."""

    def __init__(self, database: NodeDatabase, node: Node) -> None:
        self._database = database
        self._blocks = list(database.read_data_blocks(node))
        self._subnodes = database.read_subnodes(node)
        self._root = self._read_allocation(unpack_at("I", b"".join(self._blocks[:1]), 4)[0])

    def _get_subnode(self, node_id: int) -> Node:
        if node_id not in self._subnodes:
            raise UnreadableMessageError(limits.CORRUPT_REASON)
        return self._subnodes[node_id]

    def open_subnode(self, node_id: int) -> _Heap:
        """Return the heap in subnode `node_id`."""
        return _Heap(self._database, self._get_subnode(node_id))

    def _read_allocation(self, heap_id: int) -> bytes:
        block_index, allocation_number = heap_id >> 16, (heap_id & 0xFFFF) >> 5
        if not allocation_number:
            return b""
        if block_index >= len(self._blocks):
            raise UnreadableMessageError(limits.CORRUPT_REASON)
        block = self._blocks[block_index]
        (page_map_offset,) = unpack_at("H", block)
        start, end = unpack_at("HH", block, page_map_offset + 2 + 2 * allocation_number)
        self._database.charge_bytes(max(end - start, 0))
        return block[start:end]

    def _read_chunks(self, reference: int) -> Iterator[bytes]:
        """Yield the data at `reference`, which is a heap id or the id of a subnode."""
        if reference & _NODE_TYPE_MASK:
            yield from self._database.read_data_blocks(self._get_subnode(reference))
        else:
            yield self._read_allocation(reference)

    def _read_value(self, value_type: int, cell: bytes) -> tuple[int, bytes]:
        """Return `value_type` and the data that `cell` holds or references.

        Of the types that `Tag` uses, only a 32-bit integer is stored in `cell` itself.
        """
        if value_type == _INT32 or len(cell) != 4:
            return value_type, cell
        return value_type, b"".join(self._read_chunks(unpack_at("I", cell)[0]))

    def read_properties(self) -> Properties:
        """Return the properties of this property context whose tags are in `Tag`."""
        index_depth, root_id = unpack_at("3xBI", self._root)
        records = self._read_allocation(root_id)
        for _ in range(index_depth):
            child_ids = (unpack_at("2xI", records, offset)[0] for offset in range(0, len(records), 6))
            records = b"".join(map(self._read_allocation, child_ids))
        properties = {}
        for offset in range(0, len(records), 8):
            tag, value_type = unpack_at("HH", records, offset)
            if tag in _TAGS:
                properties[tag] = self._read_value(value_type, records[offset + 4 : offset + 8])
        return properties

    def _read_rows(self) -> Iterator[tuple[int, Properties]]:
        column_count, bitmap_offset, row_size, rows_reference = unpack_at("xB4xHH4xI", self._root)
        columns = [unpack_at("HHHBB", self._root, 22 + 8 * index) for index in range(column_count)]
        if not row_size:
            raise UnreadableMessageError(limits.CORRUPT_REASON)
        for chunk in self._read_chunks(rows_reference):
            for start in range(0, len(chunk) - row_size + 1, row_size):
                self._database.charge_bytes(limits.MAX_MESSAGE_BYTES // limits.MAX_MIME_PART_COUNT)
                row = chunk[start : start + row_size]
                properties = {
                    tag: self._read_value(value_type, row[offset : offset + size])
                    for value_type, tag, offset, size, bit in columns
                    if tag in _TAGS and unpack_at("B", row, bitmap_offset + bit // 8)[0] & (0x80 >> bit % 8)
                }
                yield unpack_at("I", row)[0], properties

    def read_table(self, node_id: int) -> list[tuple[int, Properties]]:
        """Return the id and properties of each row of the table in subnode `node_id`, if that exists."""
        return list(self.open_subnode(node_id)._read_rows()) if node_id in self._subnodes else []


def _read_attachment(attachment: _Heap, depth: int) -> tuple[Properties, OutlookItem | None]:
    properties = attachment.read_properties()
    if not has_embedded_message(properties):
        return properties, None
    if 2 * depth > limits.MAX_MIME_DEPTH:  # An embedded message is rendered as two MIME levels.
        raise UnreadableMessageError(limits.TOO_DEEP_REASON)
    message = attachment.open_subnode(unpack_at("I", properties[PropertyId.CONTENT][1])[0])
    recipients = [row for _, row in message.read_table(_RECIPIENT_TABLE_ID)]
    attachments = [
        _read_attachment(message.open_subnode(node_id), depth + 1)
        for node_id, _ in message.read_table(_ATTACHMENT_TABLE_ID)
    ]
    return properties, OutlookItem(message.read_properties(), recipients, attachments)


def read_embedded_message(database: NodeDatabase, message_id: int, attachment_id: int) -> OutlookItem | None:
    """Return the message embedded in node `attachment_id` of node `message_id`, or None if there is none.

    Raise UnreadableMessageError if the file is damaged.
    """
    message = _Heap(database, database.find_node(message_id))
    return _read_attachment(message.open_subnode(attachment_id), 1)[1]
