"""What a person is told about a suspicious message."""

from dataclasses import dataclass
from typing import Literal

WarningKind = Literal["sender", "imitation", "link", "attachment"]


@dataclass(frozen=True, slots=True)
class MailWarning:
    """Its texts quote the message, so they must be shown as plain text."""

    kind: WarningKind
    headline: str
    """Of several warnings, the first one's stands for all."""
    detail_text: str
    """It can be understood without the headline."""
    evidence_text: str
    """The text of its row in the evidence. Warnings of one kind share a row."""
    link: tuple[str, str] | None = None
    """For a lying link: the `Anchor.shown` text, and the site that it leads to."""
