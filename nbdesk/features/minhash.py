"""MinHash signatures of message bodies, for near-duplicate detection."""

import zlib
from collections.abc import Sequence

import numpy as np

from nbdesk.features.occurrences import MAX_BODY_LENGTH
from nbdesk.features.tokens import Hashes, Tokens, hash_bigrams, mix_hashes
from nbdesk.mail.message import Message

SIGNATURE_SIZE = 32
"""128 bytes a message. Full signatures estimate a similarity with a standard error of at most 0.09."""
# With fewer bigrams, unrelated messages match on a stock phrase such as "sent from my phone".
_MIN_FILLED_BIN_COUNT = 6
# The default scheme may split a word at MAX_BODY_LENGTH. Stopping earlier gives all schemes one signature.
_MAX_TOKEN_END = MAX_BODY_LENGTH - 100


def compute_signatures(messages: Sequence[Message], tokens: Tokens) -> Hashes:
    """Return (messages, SIGNATURE_SIZE) MinHash signatures of the word bigrams of each body in `tokens`.

    This is one permutation hashing (Li, Owen and Zhang, 2012). A bigram's hash selects a bin, which keeps its
    maximum so that 0 can mean empty. The fraction of filled bins in which two signatures agree estimates the
    Jaccard similarity of their bigram sets.
    """
    body_slice = slice(np.searchsorted(tokens.text_index, len(messages)))
    word_indices = np.flatnonzero(tokens.is_word[body_slice] & (tokens.end[body_slice] < _MAX_TOKEN_END))
    rows, hashes = tokens.text_index.take(word_indices), tokens.hash.take(word_indices)
    bigram_starts = np.flatnonzero(rows[:-1] == rows[1:])
    bigram_hashes = hash_bigrams(hashes[bigram_starts], hashes[bigram_starts + 1])
    bins = np.zeros(len(messages) * SIGNATURE_SIZE, np.uint32)
    np.maximum.at(bins, rows[bigram_starts] * SIGNATURE_SIZE + bigram_hashes % SIGNATURE_SIZE, bigram_hashes)
    signatures = bins.reshape(-1, SIGNATURE_SIZE)
    for row in np.flatnonzero(np.count_nonzero(signatures, axis=1) < _MIN_FILLED_BIN_COUNT).tolist():
        signatures[row] = mix_hashes(
            (np.arange(SIGNATURE_SIZE) + _hash_short_message(messages[row])).astype(np.uint32)
        )
    return signatures


def _hash_short_message(message: Message) -> int:
    """Hash the sender, subject, text and attachment names. Nearly empty messages match only on all four."""
    names = [attachment.name for attachment in message.attachments]
    parts = [message.sender_address, message.subject, message.text[:MAX_BODY_LENGTH].strip(), *names]
    return zlib.crc32("\n".join(parts).encode())
