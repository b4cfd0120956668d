"""Excerpt selection: padding in a long body must not displace its content."""

import random

import pytest

from nbdesk.features.excerpts import MAX_TOTAL_LENGTH, select_excerpts
from nbdesk.features.occurrences import find_occurrences
from nbdesk.features.scheme import FeatureScheme
from tests.features.messages import build_message

SPAM_TEXT = "Cheap watches for sale today"
HAM_TEXT = "Minutes of the garden club. "


def tokenize_last_text(*texts):
    """Return the tokenized words of the last of `texts`, checking that their offsets refer to that text."""
    extracted, row = (
        find_occurrences([build_message(text) for text in texts], FeatureScheme()),
        len(texts) - 1,
    )
    tokens = extracted.tokens.take((extracted.tokens.text_index == row) & extracted.tokens.is_word)
    spans = list(zip(tokens.start, tokens.end, strict=True))
    words = [texts[row][start:end] for start, end in spans]
    assert words == [extracted.passages[row][1][start:end] for start, end in spans]
    return words


@pytest.mark.parametrize("padding", ["\n", " \n", "\u200b", "\u3164", "\u2800 ", ". - ", "_"])
def test_non_word_padding_displaces_no_words(padding):
    text = f"{padding * 50_000} {SPAM_TEXT} {padding * 50_000} {HAM_TEXT}"
    assert tokenize_last_text(HAM_TEXT * 900, text) == tokenize_last_text(f"{SPAM_TEXT} {HAM_TEXT}")


@pytest.mark.parametrize(
    ("leading_count", "trailing_count"), [(250, 0), (250, 250), (20_000, 100), (0, 20_000)]
)
def test_surrounding_prose_does_not_displace_spam_text(leading_count, trailing_count):
    assert SPAM_TEXT in " ".join(
        tokenize_last_text(f"{HAM_TEXT * leading_count}{SPAM_TEXT} {HAM_TEXT * trailing_count}")
    )


def test_excerpts_are_ordered_and_bounded():
    rng = random.Random(0)
    for _ in range(50):
        text = "".join(rng.choice([HAM_TEXT, "-"]) * rng.randrange(400) for _ in range(rng.randrange(30)))
        spans = select_excerpts(text)
        edges = [edge for span in spans for edge in span]
        assert edges == sorted(edges) and edges[0] == 0 and edges[-1] <= len(text)
        assert sum(end - start for start, end in spans) <= MAX_TOTAL_LENGTH
