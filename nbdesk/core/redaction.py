"""Redaction of secrets from server responses and subprocess output that are shown to the user."""

from collections.abc import Iterable
from itertools import groupby

MAX_QUOTE_LENGTH = 300
MIN_SECRET_FRAGMENT_LENGTH = 8
"""A substring of a secret of this length is redacted too, since an echo of the secret may be truncated."""


def redact_text(text: str, secrets: Iterable[str] = ()) -> str:
    """Return `text` as one printable line of at most `MAX_QUOTE_LENGTH` characters, with `secrets` masked."""
    text, secret_indices = text[: 10 * MAX_QUOTE_LENGTH], set[int]()
    for secret in filter(None, secrets):
        fragment_length = min(len(secret), MIN_SECRET_FRAGMENT_LENGTH)
        for start in range(len(text) - fragment_length + 1):
            if text[start : start + fragment_length] in secret:
                secret_indices.update(range(start, start + fragment_length))
    runs = groupby(range(len(text)), secret_indices.__contains__)
    redacted = "".join(
        "***" if is_secret else "".join(text[index] for index in run) for is_secret, run in runs
    )
    line = " ".join("".join(character if character.isprintable() else " " for character in redacted).split())
    return line if len(line) <= MAX_QUOTE_LENGTH else line[: MAX_QUOTE_LENGTH - 1] + "…"


def format_response_suffix(response_text: str) -> str:
    """Return the suffix that quotes `response_text` in an error message, or "" if it is empty."""
    return f" It said: {response_text}" if response_text else ""
