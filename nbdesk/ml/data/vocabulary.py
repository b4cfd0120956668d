"""Maps feature keys to consecutive column indices, with a vectorized linear-probing hash table."""

import numpy as np

from nbdesk.core.arrays import Ints, Keys

_EMPTY = 0
_CHUNK_KEY_COUNT = 1 << 17
"""Keys inserted at once, which bounds the temporary arrays."""
_MAX_LOAD_FACTOR = 0.66
"""A higher load factor makes the table smaller and slower to probe."""


class Vocabulary:
    """A key-to-column map. One thread may add keys while others read. Column 0 stands for unknown keys."""

    def __init__(self) -> None:
        self.size = 1
        self._keys: Keys = np.zeros(1 << 10, np.uint32)
        self._slots: Ints = np.zeros(1 << 11, np.int32)

    @property
    def keys(self) -> Keys:
        """(size,): the key of each column."""
        size = self.size
        return self._keys[:size]

    def find_columns(self, keys: Keys) -> Ints:
        """Return the column of each of `keys`, or 0 for an unknown key."""
        slots = self._slots
        slot_indices = _hash_to_slots(keys, slots)
        columns = np.zeros(len(keys), np.int32)
        pending = np.arange(len(keys))
        while len(pending):
            columns[pending] = slot_columns = slots[slot_indices]
            is_collision = (slot_columns != _EMPTY) & (self._keys[slot_columns] != keys[pending])
            pending, slot_indices = pending[is_collision], (slot_indices[is_collision] + 1) % len(slots)
        return columns

    def add_keys(self, keys: Keys) -> Ints:
        """Return the column of each of `keys`, assigning new columns to unknown keys."""
        columns = np.empty(len(keys), np.int32)
        for start in range(0, len(keys), _CHUNK_KEY_COUNT):
            chunk = keys[start : start + _CHUNK_KEY_COUNT]
            self._reserve_capacity(self.size + len(chunk))
            columns[start : start + _CHUNK_KEY_COUNT] = self._add_chunk(chunk)
        return columns

    def _add_chunk(self, keys: Keys) -> Ints:
        slots = self._slots
        slot_indices = _hash_to_slots(keys, slots)
        columns = slots.take(slot_indices)
        pending = np.flatnonzero((self._keys.take(columns) != keys) | (columns == _EMPTY))
        keys, slot_indices = keys[pending], slot_indices[pending]
        while len(pending):
            slot_columns = slots.take(slot_indices)
            empty_indices = np.flatnonzero(slot_columns == _EMPTY)
            if len(empty_indices):
                slot_columns[empty_indices] = self._fill_slots(
                    keys[empty_indices], slot_indices[empty_indices]
                )
            columns[pending] = slot_columns
            collisions = np.flatnonzero(self._keys.take(slot_columns) != keys)
            pending = pending[collisions]
            keys = keys[collisions]
            slot_indices = (slot_indices[collisions] + 1) & (len(slots) - 1)
        return columns

    def _fill_slots(self, keys: Keys, slot_indices: Ints) -> Ints:
        """Fill each empty slot with one of the competing `keys`; return the columns at `slot_indices`."""
        packed = np.sort(slot_indices << 32 | keys)
        sorted_slots = packed >> 32
        inserted = packed[np.concatenate([[True], sorted_slots[1:] != sorted_slots[:-1]])]
        new_size = self.size + len(inserted)
        # Write the slots last, so that a reader never follows one to a key that is not yet written.
        self._keys[self.size : new_size] = inserted.astype(np.uint32)
        columns = np.arange(self.size, new_size, dtype=np.int32)
        self.size = new_size
        self._slots[inserted >> 32] = columns
        return self._slots.take(slot_indices)

    def _reserve_capacity(self, key_count: int) -> None:
        """Grow and rehash the table if it cannot hold `key_count` keys."""
        if key_count <= len(self._keys):
            return
        slot_count = 1 << int(key_count / _MAX_LOAD_FACTOR).bit_length()
        keys = np.zeros(int(slot_count * _MAX_LOAD_FACTOR), np.uint32)
        keys[: self.size] = self.keys
        slots = np.zeros(slot_count, np.int32)
        for start in range(1, self.size, _CHUNK_KEY_COUNT):
            columns = np.arange(start, min(start + _CHUNK_KEY_COUNT, self.size), dtype=np.int32)
            slot_indices = _hash_to_slots(keys[columns], slots)
            while len(columns):
                empty_indices = np.flatnonzero(slots.take(slot_indices) == _EMPTY)
                slots[slot_indices[empty_indices]] = columns[empty_indices]
                collisions = np.flatnonzero(slots.take(slot_indices) != columns)
                columns, slot_indices = columns[collisions], (slot_indices[collisions] + 1) & (len(slots) - 1)
        self._keys = keys
        self._slots = slots


def _hash_to_slots(keys: Keys, slots: Ints) -> Ints:
    """Return the first slot to probe for each key. Fibonacci hashing spreads poorly distributed keys."""
    shift = np.uint32(33 - len(slots).bit_length())
    return ((keys * np.uint32(0x9E3779B1)) >> shift).astype(np.int64)
