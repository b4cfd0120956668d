"""A labelled corpus that is parsed once and cached on disk."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer

from nbdesk.core.arrays import Ints, Keys, Mask
from nbdesk.features.extraction import extract_features
from nbdesk.features.scheme import FeatureScheme
from nbdesk.mail.message import Message
from nbdesk.mail.parser import parse_message
from tests.benchmarks import corpora
from tests.benchmarks.mailbox_protocols import MAX_MESSAGE_COUNT


@dataclass(frozen=True)
class ParsedCorpus:
    """One row per message, in arrival order."""

    is_spam: Mask
    feature_offsets: Ints
    """(messages + 1,): row i has the keys `feature_keys[feature_offsets[i] : feature_offsets[i + 1]]`."""
    feature_keys: Keys
    signatures: Keys
    """(messages, bins): MinHash signatures."""
    word_counts: csr_array
    """(messages, words): the simulated provider's input, independent of nbdesk's features."""

    def select_features(self, indices: Ints) -> tuple[Ints, Keys]:
        """Return the feature count of each message in `indices`, and their concatenated keys."""
        starts, ends = self.feature_offsets[indices], self.feature_offsets[indices + 1]
        keys = [self.feature_keys[start:end] for start, end in zip(starts, ends, strict=True)]
        return (ends - starts).astype(np.int32), np.concatenate(keys)


def build_corpus(messages: Sequence[Message], is_spam: Mask) -> ParsedCorpus:
    """Extract nbdesk's features and the provider's word counts from `messages`."""
    block = extract_features(messages, FeatureScheme())
    texts = (f"{message.subject}\n{message.text}" for message in messages)
    word_counts = csr_array(CountVectorizer().fit_transform(texts))
    offsets = np.append(0, np.cumsum(block.row_lengths))
    return ParsedCorpus(is_spam, offsets, block.keys, block.signatures, word_counts)


def load_parsed_corpus(source_directory: Path, cache_directory: Path) -> ParsedCorpus:
    """Return the first `MAX_MESSAGE_COUNT` messages. The cache key is the path and the feature version."""
    digest = hashlib.sha256(f"{source_directory.resolve()} {FeatureScheme().name}".encode()).hexdigest()
    cache_path = cache_directory / f"{source_directory.name}-{digest[:12]}.npz"
    if not cache_path.exists():
        _write_cache(_parse_directory(source_directory), cache_path)
    with np.load(cache_path) as cache:
        arrays = dict(cache)
    word_counts = csr_array(tuple(arrays.pop(name) for name in ("data", "indices", "indptr")))
    return ParsedCorpus(word_counts=word_counts, **arrays)


def _parse_directory(source_directory: Path) -> ParsedCorpus:
    with tempfile.TemporaryDirectory() as directory:
        corpus = corpora.load_corpus(source_directory.name, source_directory, Path(directory))
        corpus = corpus.take_first(MAX_MESSAGE_COUNT)
        return build_corpus([parse_message(path.read_bytes()) for path in corpus.files], corpus.is_spam)


def _write_cache(corpus: ParsedCorpus, cache_path: Path) -> None:
    arrays = dict(vars(corpus))
    counts = arrays.pop("word_counts")
    cache_path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = cache_path.with_suffix(".partial.npz")
    np.savez(partial_path, data=counts.data, indices=counts.indices, indptr=counts.indptr, **arrays)
    partial_path.replace(cache_path)
