"""The parsed representation of a message, its attachments and its links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

MAX_CAPTION_LENGTH = 300
"""The alternative text for an image counts as visible up to this number of characters."""
HTML_PART_SEPARATOR = "\x1c"
"""Separates the parts in `Message.html` and never occurs in one. Each is a document with its own styles."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """The metadata of an attached file. `parser.extract_attachment` returns its content."""

    name: str
    content_type: str
    size: int
    is_executable: bool = False
    """Detected from the content, regardless of `name` and `content_type`."""


@dataclass(frozen=True, slots=True)
class Anchor:
    """A link with visible text."""

    text: str
    """The link text as it appears in `Message.text`, truncated if it is long."""
    target: str
    """The URL, resolved against the document's <base>."""


@dataclass(frozen=True, slots=True)
class Message:
    """A message as the user sees it. No string contains a lone surrogate or a NUL."""

    headers: Mapping[str, Sequence[str]]
    """Every decoded value of every header, by lower-case name."""
    subject: str
    sender_name: str
    sender_address: str
    """Lower-case; empty if there is none."""
    date: int | None
    """The Unix timestamp, or None if no header has a plausible date."""
    text: str
    """The visible body text, with LF line endings."""
    html: str
    """The original HTML parts, with any plain-text parts between them, or empty. Not sanitized."""
    tags: Sequence[str]
    """The distinct HTML tags in the body."""
    links: Sequence[str]
    """The targets of the HTML body's links and images."""
    attachments: Sequence[Attachment]
    hidden_text: str = ""
    """The text that was excluded from `text` because a mail client would not display it."""
    anchors: Sequence[Anchor] = ()
    """In document order."""
    fallback_sender_address: str = ""
    """The sender according to the mailbox file, if no header has one. Set by a library; not a feature."""

    def get_header(self, name: str) -> str:
        """Return the first value of the header with the lower-case `name`, or an empty string."""
        values = self.headers.get(name)
        return values[0] if values else ""
