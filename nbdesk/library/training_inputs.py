"""All that a training run reads from a library, apart from the messages' features."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from nbdesk.classifier.preferences import Preferences
from nbdesk.core.arrays import Int64s, Mask
from nbdesk.ml.models.routing_model import CategoryExamples


@dataclass(frozen=True, eq=False)
class CategoryInputs:
    """The inputs for training the category and routing models."""

    examples: CategoryExamples
    server_categories: list[int]
    """The categories that are linked to a folder of an account."""
    dates: Int64s


@dataclass(frozen=True, eq=False)
class TrainingInputs:
    """Arrays have one value per entry of `ids`. `compute_key` covers every field, also a new one."""

    preferences: Preferences
    """Only `model` and `ignored` are set: the other preferences need no retraining."""
    ids: Int64s
    classes: NDArray[np.int8]
    origins: NDArray[np.int8]
    batch_ids: NDArray[np.int32]
    scores_before: NDArray[np.float32]
    is_confirmed: Mask
    is_accepted: Mask
    rule_classes: NDArray[np.int8]
    """For an accepted label, the class of the most specific sender rule that covers it. Otherwise NONE."""
    hints: NDArray[np.int8]
    is_sent: Mask
    """In a Sent folder. `hints` does not distinguish Sent from Drafts."""
    account_numbers: Int64s
    """A number that the messages of one source, or of one account in it, share."""
    categories: CategoryInputs | None

    def is_equal(self, other: TrainingInputs) -> bool:
        """Return whether `other` has the same key, without hashing either."""
        chunk_pairs = zip_longest(_serialize_value(self), _serialize_value(other), fillvalue=b"")
        return all(bytes(chunk) == bytes(other_chunk) for chunk, other_chunk in chunk_pairs)

    def compute_key(self) -> str:
        digest = hashlib.sha256(self.preferences.scheme.name.encode())
        for chunk in _serialize_value(self):
            digest.update(chunk)
        return digest.hexdigest()


def _serialize_value(value: object) -> Iterator[bytes | memoryview]:
    """Yield the content of `value`, recursing into dataclasses because `repr` truncates their arrays."""
    if isinstance(value, np.ndarray):
        yield np.ascontiguousarray(value).data
    elif is_dataclass(value):
        for field in fields(value):
            yield from _serialize_value(getattr(value, field.name))
    else:
        yield repr(value).encode()
