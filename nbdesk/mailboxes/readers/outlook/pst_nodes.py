"""The node database of a PST file ([MS-PST] 2.2): B-trees, data blocks and subnodes."""

import struct
from collections.abc import Iterator
from itertools import batched
from typing import IO, NamedTuple

from nbdesk.mail import limits
from nbdesk.mail.limits import UnreadableMessageError

# The decoding table of NDB_CRYPT_PERMUTE ([MS-PST] 5.1).
_PERMUTATION = bytes.fromhex(
    "47f1b4e60b6a7248854e9eebe2f89453e0bba002e85a09abdbe3bac67cc310dd"
    "39059630f53760828cc9134a6b1df3fb8f2697ca911701c4322d6e3195ffd923"
    "d1005e79dc443b1a28c5615720903d83b943be67d2464276c06d5b7eb20f1629"
    "3ca903540dda5ddff6b7c762cd8d06d3695c86d614f7a56675acb1e94521700c"
    "879f74a4224c6fbf1f56aa2eb3783350b0a392bccf191ca763cb1e4d3e4b1b9b"
    "4fe7f0eead3ab55904ea40552551e57a893868527bfc27aed7bdfa07f4cc8e5f"
    "ef359c842b15d5773449b6120a7f7188fd9d18417d93d8582ccefe24afdeb836"
    "c8a180a69998a82f0e816573e4c2a28ad4e111d0088b2af2ed9a643fc16cf9ec"
)
_CRYPT_NONE, _CRYPT_PERMUTE = 0, 1
_HEADER_SIZE, _PAGE_SIZE = 514, 512
_MAX_BTREE_DEPTH = 9
_INTERNAL_BLOCK_FLAG = 2
_NODE_ID_MASK = 0xFFFF_FFFF


class _Layout(NamedTuple):
    """The sizes and offsets, in bytes, that differ between ANSI and Unicode files."""

    id_size: int
    node_root_offset: int
    block_root_offset: int
    crypt_method_offset: int
    page_metadata_offset: int


_ANSI, _UNICODE = _Layout(4, 188, 196, 461, 496), _Layout(8, 224, 240, 513, 488)
_LAYOUT_BY_VERSION = {14: _ANSI, 15: _ANSI, 21: _UNICODE, 23: _UNICODE}


class Node(NamedTuple):
    """The ids of a node's data block and subnode block. 0 means that there is none."""

    data_block_id: int
    subnode_block_id: int


def unpack_at(struct_format: str, data: bytes, offset: int = 0) -> tuple[int, ...]:
    """Unpack little-endian fields at `offset`. Raise UnreadableMessageError if `data` is too short."""
    try:
        return struct.unpack_from(f"<{struct_format}", data, offset)
    except struct.error:
        raise UnreadableMessageError(limits.CORRUPT_REASON) from None


class NodeDatabase:
    """Reads blocks up to the message size limit, since references in a damaged file may form cycles.

    Every method raises UnreadableMessageError on damage. The position of `file` is preserved, because
    libpff shares it.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._remaining_bytes = file, limits.MAX_MESSAGE_BYTES
        self._header = self._read_at(0, _HEADER_SIZE)
        (version,) = unpack_at("H", self._header, 10)
        if version not in _LAYOUT_BY_VERSION:
            raise UnreadableMessageError(f"PST version {version} is not supported.")
        self._layout = _LAYOUT_BY_VERSION[version]
        self._id_code = "Q" if self._layout is _UNICODE else "I"
        self._crypt_method = self._header[self._layout.crypt_method_offset]
        if self._crypt_method not in (_CRYPT_NONE, _CRYPT_PERMUTE):
            raise UnreadableMessageError(f"PST encryption method {self._crypt_method} is not supported.")

    def charge_bytes(self, size: int) -> None:
        """Deduct `size` from the bytes that may still be read or copied."""
        self._remaining_bytes -= size
        if self._remaining_bytes < 0:
            raise UnreadableMessageError(limits.TOO_LARGE_REASON)

    def _read_at(self, offset: int, size: int) -> bytes:
        self.charge_bytes(max(size, _PAGE_SIZE))
        position = self._file.tell()
        try:
            self._file.seek(min(offset, 1 << 40))
            data = self._file.read(size)
        finally:
            self._file.seek(position)
        if len(data) < size:
            raise UnreadableMessageError(limits.CORRUPT_REASON)
        return data

    def _find_leaf_entry(self, root_offset: int, key: int) -> tuple[int, ...]:
        """Return the two fields after `key` in the B-tree that the header names at `root_offset`."""
        (page_offset,) = unpack_at(self._id_code, self._header, root_offset)
        for _ in range(_MAX_BTREE_DEPTH):
            page = self._read_at(page_offset, _PAGE_SIZE)
            entry_count, _, entry_size, level = unpack_at("4B", page, self._layout.page_metadata_offset)
            entries = [
                unpack_at(f"3{self._id_code}", page, index * entry_size) for index in range(entry_count)
            ]
            entry = max((entry for entry in entries if entry[0] <= key), default=None)
            if entry is None or (level == 0 and entry[0] != key):
                break
            if level == 0:
                return entry[1:]
            page_offset = entry[2]
        raise UnreadableMessageError(limits.CORRUPT_REASON)

    def _read_block(self, block_id: int) -> bytes:
        # Bit 0 of a block id is reserved. The size is the low 16 bits of the entry's last field.
        offset, size = self._find_leaf_entry(self._layout.block_root_offset, block_id & ~1)
        return self._read_at(offset, size & 0xFFFF)

    def find_node(self, node_id: int) -> Node:
        """Return the top-level node `node_id` from the node B-tree."""
        return Node(*self._find_leaf_entry(self._layout.node_root_offset, node_id))

    def read_data_blocks(self, node: Node) -> Iterator[bytes]:
        """Yield the decoded blocks of `node` in order."""
        pending_ids = [node.data_block_id] if node.data_block_id else []
        while pending_ids:
            block = self._read_block(block_id := pending_ids.pop())
            if block_id & _INTERNAL_BLOCK_FLAG:
                (entry_count,) = unpack_at("H", block, 2)
                pending_ids += reversed(unpack_at(f"{entry_count}{self._id_code}", block, 8))
            else:
                yield block.translate(_PERMUTATION) if self._crypt_method == _CRYPT_PERMUTE else block

    def read_subnodes(self, node: Node) -> dict[int, Node]:
        """Return the subnodes of `node` by node id."""
        subnodes = {}
        pending_ids = [node.subnode_block_id] if node.subnode_block_id else []
        while pending_ids:
            block = self._read_block(pending_ids.pop())
            _, level, entry_count = unpack_at("BBH", block)
            field_count = 2 if level else 3
            fields = unpack_at(f"{entry_count * field_count}{self._id_code}", block, self._layout.id_size)
            if level:
                pending_ids += fields[1::2]
            else:
                for node_id, data_block_id, subnode_block_id in batched(fields, 3, strict=True):
                    subnodes[node_id & _NODE_ID_MASK] = Node(data_block_id, subnode_block_id)
        return subnodes
