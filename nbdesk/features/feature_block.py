"""The features of a batch of messages, and their binary storage format."""

import struct
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nbdesk.features.addresses import ADDRESS_COLUMN_COUNT
from nbdesk.phishing.facts import PhishingFacts

_HEADER = struct.Struct("<4I")  # Message count, entry count, signature size, whether counts follow.


@dataclass(frozen=True, slots=True, eq=False)
class FeatureBlock:
    """A sparse message-by-key matrix with per-message data. An entry is one key of one message."""

    row_lengths: NDArray[np.int32]
    """(messages,): the number of keys of each message."""
    keys: NDArray[np.uint32]
    """(entries,): concatenated in message order; unique and ascending within each message."""
    counts: NDArray[np.uint16] | None
    """(entries,): term counts, or None if the scheme uses presence only."""
    signatures: NDArray[np.uint32]
    """(messages, signature size): the MinHash signature of each body."""
    address_keys: NDArray[np.uint32]
    """(messages, ADDRESS_COLUMN_COUNT)."""
    is_filtered: NDArray[np.bool_]
    """(messages,): whether the message passed through `nbdesk filter`, which then determined its folder."""
    phishing_facts: PhishingFacts
    """The inputs of the phishing checks."""
    is_complete: bool = True
    """False if a row is empty only because the parser failed. Nothing derived from it should be saved."""

    def take_rows(self, mask: NDArray[np.bool_]) -> FeatureBlock:
        """Return a block of the messages selected by `mask`, (messages,)."""
        entry_mask = np.repeat(mask, self.row_lengths)
        counts = None if self.counts is None else self.counts[entry_mask]
        message_columns = (
            self.signatures[mask],
            self.address_keys[mask],
            self.is_filtered[mask],
            self.phishing_facts.take_rows(mask),
        )
        return FeatureBlock(
            self.row_lengths[mask], self.keys[entry_mask], counts, *message_columns, self.is_complete
        )

    def to_bytes(self) -> bytes:
        """Serialize the block in little-endian order. `is_complete` is not stored."""
        header = _HEADER.pack(
            len(self.row_lengths), len(self.keys), self.signatures.shape[1], self.counts is not None
        )
        uint32_sections = [
            array.astype("<u4", copy=False).tobytes()
            for array in (self.row_lengths, self.keys, self.signatures, self.address_keys, self.is_filtered)
        ]
        counts = b"" if self.counts is None else self.counts.astype("<u2").tobytes()
        return b"".join([header, *uint32_sections, counts, self.phishing_facts.to_bytes()])

    @classmethod
    def from_bytes(cls, data: bytes) -> FeatureBlock:
        """Deserialize `data`, or raise ValueError if it is corrupt. The arrays are read-only views of it."""
        if len(data) < _HEADER.size:
            raise ValueError(
                f"Truncated feature block: {len(data)} bytes, but the header needs {_HEADER.size}"
            )
        message_count, entry_count, signature_size, has_counts = _HEADER.unpack_from(data)
        section_ends = np.cumsum(
            [
                message_count,
                entry_count,
                message_count * signature_size,
                message_count * ADDRESS_COLUMN_COUNT,
                message_count,
            ]
        )
        values = np.frombuffer(data, "<u4", section_ends[-1], _HEADER.size)
        counts = np.frombuffer(data, "<u2", entry_count, _HEADER.size + values.nbytes) if has_counts else None
        row_lengths, keys, signatures, address_keys, filtered_flags = np.split(values, section_ends[:-1])
        if row_lengths.sum() != entry_count:
            raise ValueError(f"Feature block row lengths sum to {row_lengths.sum()}, expected {entry_count}")
        tables = (
            signatures.reshape(message_count, signature_size),
            address_keys.reshape(message_count, ADDRESS_COLUMN_COUNT),
        )
        facts = PhishingFacts.from_bytes(
            data[_HEADER.size + values.nbytes + 2 * entry_count * bool(has_counts) :], message_count
        )
        return cls(row_lengths.view("<i4"), keys, counts, *tables, filtered_flags > 0, facts)
