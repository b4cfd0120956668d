"""Evidence as sections of rows with expandable remainders. The rounded weights sum to the displayed total."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from nbdesk.classifier.evidence import ABSENT_WORDS_TEXT, INTERCEPT_TEXT, Evidence
from nbdesk.classifier.message_classifier import CORRESPONDENT_TEXT
from nbdesk.core.text import format_count
from nbdesk.features.descriptions import Feature
from nbdesk.features.words import COMMON_GROUP, PUNCTUATION_GROUP, WORD_GROUPS
from nbdesk.phishing.warning import MailWarning

WORDS_TITLE, STRUCTURAL_TITLE, PRIOR_TITLE = "Words", "Sender and links", "Before reading"
MAX_CHILD_COUNT = 200
"""A long remainder expands in steps of this size, so that one click never creates thousands of rows."""
_RANK_FACTORS = {COMMON_GROUP: 0.1, PUNCTUATION_GROUP: 0.5}
"""When features are ranked for a bar, the weights in these groups are multiplied by these factors."""
_MIN_OPPOSING_RATIO = 0.1
"""The strongest feature of the opposite sign gets a bar if it has this fraction of the top weight."""
_MAX_HIGHLIGHT_COUNT, _MIN_HIGHLIGHT_RATIO = 8, 0.2

WeightedFeature = tuple[Feature, int]
"""A feature and its weight in hundredths."""


@dataclass(frozen=True)
class EvidenceRow:
    """One row of the evidence tree."""

    text: str
    weight_hundredths: int = 0
    kind: Literal["heading", "bar", "warning", "rest", "total"] = "bar"
    feature: Feature | None = None
    members: Sequence[WeightedFeature] = ()
    """The features that a remainder row sums."""

    @cached_property
    def children(self) -> list[EvidenceRow]:
        """The rows that this row expands into. They are built lazily: a message has hundreds of features."""
        return _build_feature_rows(self.members[:MAX_CHILD_COUNT], self.members[MAX_CHILD_COUNT:])

    def contains_key(self, key: int) -> bool:
        """Return whether this row's feature, or one of its `members`, has `key`."""
        return (
            self.feature.key == key
            if self.feature
            else any(feature.key == key for feature, _ in self.members)
        )


def build_evidence_rows(
    evidence: Evidence, warnings: Sequence[MailWarning], word_bar_count: int, structural_bar_count: int
) -> list[EvidenceRow]:
    """Return the rows for `evidence`, with about `word_bar_count` and `structural_bar_count` feature bars.

    Rows whose weight rounds to 0.00 are omitted, except those of `warnings`.
    """
    weights = [weight for terms in (evidence.features, evidence.other_terms) for _, weight in terms]
    total = round(evidence.total * 100)
    rounded_weights = _round_to_hundredths(weights, total)
    word_features: list[WeightedFeature] = []
    structural_features: list[WeightedFeature] = []
    for (feature, _), rounded_weight in zip(evidence.features, rounded_weights, strict=False):
        if rounded_weight:
            (word_features if feature.group in WORD_GROUPS else structural_features).append(
                (feature, rounded_weight)
            )

    sections = {
        WORDS_TITLE: _build_bars(word_features, word_bar_count),
        STRUCTURAL_TITLE: [],
        PRIOR_TITLE: [],
    }
    warning_texts = {warning.evidence_text for warning in warnings}
    other_terms = zip(
        (text for text, _ in evidence.other_terms), rounded_weights[len(evidence.features) :], strict=True
    )
    for text, rounded_weight in sorted(
        other_terms, key=lambda term: (term[0] not in warning_texts, term[0] == INTERCEPT_TEXT)
    ):
        if text in warning_texts:
            sections[STRUCTURAL_TITLE].append(EvidenceRow(text, rounded_weight, "warning"))
        elif rounded_weight:
            section = (
                WORDS_TITLE
                if text == ABSENT_WORDS_TEXT
                else STRUCTURAL_TITLE
                if text == CORRESPONDENT_TEXT
                else PRIOR_TITLE
            )
            sections[section].append(EvidenceRow(lowercase_first(text), rounded_weight))
    sections[STRUCTURAL_TITLE] += _build_bars(structural_features, structural_bar_count)
    section_rows = [
        row for title, rows in sections.items() if rows for row in (EvidenceRow(title, kind="heading"), *rows)
    ]
    return [*section_rows, EvidenceRow("Total", total, "total")]


def select_highlights(evidence: Evidence) -> list[tuple[Feature, float]]:
    """Return the few words in `evidence` to highlight, with their weights, strongest first."""
    words = [pair for pair in evidence.features if not pair[0].group][:_MAX_HIGHLIGHT_COUNT]
    min_weight = max(_MIN_HIGHLIGHT_RATIO * abs(words[0][1]), 0.01) if words else 0
    return [pair for pair in words if abs(pair[1]) >= min_weight]


def lowercase_first(text: str) -> str:
    """Return `text` with its first character in lower case."""
    return text[:1].lower() + text[1:]


def _build_bars(members: list[WeightedFeature], bar_count: int) -> list[EvidenceRow]:
    """Return rows for the `bar_count` strongest `members`, by descending weight, then a remainder row."""
    members.sort(key=lambda member: -abs(member[1]) * _RANK_FACTORS.get(member[0].group, 1))
    if len(members) > bar_count > 2:
        top_weight = members[0][1]
        opposing_index = next(
            (index for index, (_, weight) in enumerate(members) if weight * top_weight < 0), 0
        )
        if opposing_index >= bar_count and abs(members[opposing_index][1]) >= _MIN_OPPOSING_RATIO * abs(
            top_weight
        ):
            members.insert(bar_count - 1, members.pop(opposing_index))
    return _build_feature_rows(members[:bar_count], members[bar_count:], sort_by_weight=True)


def _build_feature_rows(
    visible: Sequence[WeightedFeature], remainder: Sequence[WeightedFeature], sort_by_weight: bool = False
) -> list[EvidenceRow]:
    """Return a row for each of `visible`, then one that sums `remainder`.

    Features move from `remainder` to `visible` while it has only one or sums to zero.
    """
    remainder_weight = sum(weight for _, weight in remainder)
    if len(remainder) == 1 or (remainder and not remainder_weight):
        return _build_feature_rows([*visible, remainder[0]], remainder[1:], sort_by_weight)
    rows = [EvidenceRow(feature.text, weight, feature=feature) for feature, weight in visible]
    if sort_by_weight:
        rows.sort(key=lambda row: -row.weight_hundredths)
    if remainder:
        noun = "other word" if remainder[0][0].group in WORD_GROUPS else "other sign"
        rows.append(
            EvidenceRow(format_count(len(remainder), noun), remainder_weight, "rest", members=remainder)
        )
    return rows


def _round_to_hundredths(weights: Sequence[float], total: int) -> list[int]:
    """Return `weights` in hundredths, each rounded up or down so that they sum to `total`."""
    exact = np.array(weights) * 100
    rounded = np.floor(exact).astype(int)
    rounded[np.argsort(rounded - exact, kind="stable")[: max(total - rounded.sum(), 0)]] += 1
    return list(rounded.tolist())
