"""Draws a random mailbox and its user from a corpus. Each generator is a function of corpus and seed."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import loguniform
from sklearn.feature_extraction.text import TfidfTransformer

from nbdesk.core.arrays import Ints, Mask
from nbdesk.core.enums import FolderHint
from tests.benchmarks.mailbox_peers import simulate_provider_filter
from tests.benchmarks.random_mailboxes.parsed_corpus import ParsedCorpus

MAILBOX_SIZES = (600, 2000, 5000)
LAYOUT_PROBABILITIES = {"purged junk": 3 / 8, "full junk": 2 / 8, "no junk": 2 / 8, "no folders": 1 / 8}
BULK_LABEL_COUNT = 30


@dataclass(frozen=True)
class Scenario:
    """`corpus_indices` and `hints` have one entry per message of the mailbox, in arrival order."""

    layout: str
    corpus_indices: Ints
    hints: Ints
    label_error_rate: float = 0.0
    """The probability that an answer in Review is wrong."""
    bulk_rows: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    """The rows that the user labels correctly, in one batch, before Review."""


def draw_mixed_scenario(corpus: ParsedCorpus, seed: int) -> Scenario:
    """Vary the size, the spam fraction, the provider's error rates, the folder layout and the user."""
    rng = np.random.default_rng(seed)
    layout = str(rng.choice(list(LAYOUT_PROBABILITIES), p=list(LAYOUT_PROBABILITIES.values())))
    spam_fraction = loguniform.rvs(0.08, 0.6, random_state=rng)
    indices = _sample_messages(corpus.is_spam, rng.choice(MAILBOX_SIZES), spam_fraction, rng)
    is_spam = corpus.is_spam[indices]
    hints = (
        np.full(len(indices), FolderHint.NONE)
        if layout == "no folders"
        else _draw_hints(corpus, indices, rng)
    )

    junk_rows = np.flatnonzero(hints == FolderHint.JUNK)
    retained_counts = {"no junk": 0, "purged junk": round(loguniform.rvs(5, 100, random_state=rng))}
    purged_rows = junk_rows[::-1][retained_counts.get(layout, len(junk_rows)) :]
    indices, is_spam, hints = (np.delete(array, purged_rows) for array in (indices, is_spam, hints))

    bulk_rows = np.zeros(0, np.intp)
    if rng.random() < 0.3:
        bulk_rows = np.flatnonzero((is_spam == rng.integers(2)) & (hints != FolderHint.JUNK))[
            -BULK_LABEL_COUNT:
        ]
    return Scenario(layout, indices, hints, float(rng.choice([0, 0.02, 0.05])), bulk_rows)


def draw_small_junk_scenario(corpus: ParsedCorpus, seed: int) -> Scenario:
    """An Inbox with 5% spam beside 15 (even `seed`) or 40 (odd) spam in Junk. Every answer is correct."""
    return _draw_inbox_scenario("small junk", corpus, seed, 0.05, 40 if seed % 2 else 15)


def draw_unfiltered_scenario(corpus: ParsedCorpus, seed: int) -> Scenario:
    """An Inbox with 40% spam beside 0 (even `seed`) or 15 (odd) spam in Junk. Every answer is correct."""
    return _draw_inbox_scenario("unfiltered", corpus, seed, 0.4, 15 if seed % 2 else 0)


GENERATORS: dict[str, Callable[[ParsedCorpus, int], Scenario]] = {
    "mixed": draw_mixed_scenario,
    "small-junk": draw_small_junk_scenario,
    "unfiltered": draw_unfiltered_scenario,
}


def _draw_inbox_scenario(
    layout: str, corpus: ParsedCorpus, seed: int, spam_fraction: float, junk_count: int
) -> Scenario:
    rng = np.random.default_rng(seed)
    junk_indices = rng.permutation(np.flatnonzero(corpus.is_spam))[:junk_count]
    candidates = np.delete(np.arange(len(corpus.is_spam)), junk_indices)
    rows = _sample_messages(corpus.is_spam[candidates], rng.choice(MAILBOX_SIZES), spam_fraction, rng)
    indices = np.union1d(candidates[rows], junk_indices)
    return Scenario(
        layout, indices, np.where(np.isin(indices, junk_indices), FolderHint.JUNK, FolderHint.INBOX)
    )


def _sample_messages(is_spam: Mask, max_count: int, spam_fraction: float, rng: np.random.Generator) -> Ints:
    """Return sorted indices with `spam_fraction` spam: `max_count` of them, or fewer if a class runs out."""
    fractions = np.array([1 - spam_fraction, spam_fraction])
    total = min(max_count, (np.bincount(is_spam) / fractions).min())
    samples = [
        rng.permutation(np.flatnonzero(is_spam == class_id))[: int(count)]
        for class_id, count in enumerate(total * fractions)
    ]
    return np.union1d(*samples)


def _draw_hints(corpus: ParsedCorpus, indices: Ints, rng: np.random.Generator) -> Ints:
    """Return each message's folder after a provider's filter and, in 30% of the draws, archiving."""
    is_spam = corpus.is_spam[indices]
    miss_rate = loguniform.rvs(0.03, 0.4, random_state=rng) * (rng.random() > 0.12)
    false_positive_rate = loguniform.rvs(0.001, 0.03, random_state=rng)
    counts = corpus.word_counts[indices]
    tfidf = TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, np.unique(counts.indices)])
    in_junk = simulate_provider_filter(tfidf, is_spam, rng, miss_rate / 2, false_positive_rate / 2)
    hints = np.where(in_junk, FolderHint.JUNK, FolderHint.INBOX)
    if rng.random() < 0.3:
        old_ham = np.flatnonzero((~in_junk & ~is_spam)[: int(0.8 * len(indices))])
        hints[old_ham[rng.random(len(old_ham)) < 0.8]] = FolderHint.KEPT
    return hints
