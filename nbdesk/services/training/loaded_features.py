"""The in-memory features of a library's messages."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Floats, Int64s, Keys
from nbdesk.features.addresses import ADDRESS_COLUMN_COUNT
from nbdesk.features.descriptions import hash_words
from nbdesk.features.feature_block import FeatureBlock
from nbdesk.features.scheme import FeatureScheme
from nbdesk.ml.active_learning.seed_words import HAM_WORDS, SPAM_WORDS, compute_seed_scores
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.near_duplicates import group_near_duplicates
from nbdesk.phishing.facts import PhishingFacts
from nbdesk.phishing.learning import MailboxFacts


class LoadedFeatures:
    """The features of the messages in `ids`, one row per message. It is append-only."""

    def __init__(self, scheme: FeatureScheme) -> None:
        self.scheme, self.matrix = scheme, FeatureMatrix()
        self.ids: Int64s = np.empty(0, np.int64)
        self.is_complete = True
        """False if the parser failed on a message, whose row is then empty."""
        self._signature_chunks: list[NDArray[np.uint32]] = []
        self._address_chunks = [np.empty((0, ADDRESS_COLUMN_COUNT), np.uint32)]
        self._is_filtered_chunks = [np.empty(0, np.bool_)]
        self._fact_chunks: list[PhishingFacts] = []
        self._mailbox_facts: MailboxFacts | None = None
        self._prior: Floats = np.empty(0)

    def append_block(self, block: FeatureBlock) -> None:
        """Append the rows of `block`. The caller updates `ids`."""
        self.matrix.append_rows(block.row_lengths, block.keys, block.counts)
        self.is_complete &= block.is_complete
        # A view would keep the whole stored block alive.
        self._signature_chunks.append(block.signatures.copy())
        self._address_chunks.append(block.address_keys.copy())
        self._is_filtered_chunks.append(block.is_filtered)
        self._fact_chunks.append(block.phishing_facts)

    def compute_group_ids(self) -> NDArray[np.integer[Any]]:
        """Return a group id for each row, shape (row_count,). Near duplicates share an id."""
        return (
            group_near_duplicates(np.concatenate(self._signature_chunks))
            if self._signature_chunks
            else np.empty(0, np.int32)
        )

    def get_address_keys(self) -> NDArray[np.uint32]:
        """Return the address hashes, shape (row_count, ADDRESS_COLUMN_COUNT). Column 0 is the sender."""
        return _concatenate_in_place(self._address_chunks)

    def get_filtered_mask(self) -> NDArray[np.bool_]:
        """Return a mask of the rows that `nbdesk filter` has marked, shape (row_count,)."""
        return _concatenate_in_place(self._is_filtered_chunks)

    def get_mailbox_facts(self, account_numbers: Int64s, is_received: NDArray[np.bool_]) -> MailboxFacts:
        """Return the phishing facts of all rows, cached while the arguments are equal.

        `account_numbers` and `is_received` have shape (row_count,). A label change does not affect them.
        """
        cached = self._mailbox_facts
        if (
            cached
            and np.array_equal(cached.sources, account_numbers)
            and np.array_equal(cached.is_received, is_received)
        ):
            return cached
        self._fact_chunks = [PhishingFacts.concatenate(self._fact_chunks)]
        self._mailbox_facts = MailboxFacts(self._fact_chunks[0], account_numbers, is_received)
        return self._mailbox_facts

    def get_prior(self) -> Floats:
        """Return the seed word score of each row, shape (row_count,). It is cached until rows are added."""
        if len(self._prior) != len(self.matrix):
            self._prior = compute_prior(self.matrix, self.scheme)
        return self._prior


def compute_prior(matrix: FeatureMatrix, scheme: FeatureScheme) -> Floats:
    """Return `Supervision.prior` for the rows of `matrix`, whose features were extracted with `scheme`."""
    return compute_seed_scores(
        matrix, _hash_seed_words(SPAM_WORDS, scheme), _hash_seed_words(HAM_WORDS, scheme)
    )


@cache
def _hash_seed_words(words: str, scheme: FeatureScheme) -> Keys:
    return np.array(hash_words(words, scheme), np.uint32)


def _concatenate_in_place(chunks: list[NDArray[Any]]) -> NDArray[Any]:
    """Return the concatenation of `chunks`, and replace them with it so that the next call is free."""
    if len(chunks) > 1:
        chunks[:] = [np.concatenate(chunks)]
    return chunks[0]
