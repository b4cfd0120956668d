"""The result type for mail that is extracted from a container part."""

from enum import Enum, auto
from typing import NamedTuple


class ContentRole(Enum):
    """The relation of embedded content to the enclosing message."""

    BODY = auto()
    """The body of the enclosing message."""
    BODY_COPY = auto()
    """The body of the enclosing message, which another part may duplicate."""
    MESSAGE = auto()
    """A separate message, with its own sender and subject."""


class EmbeddedContent(NamedTuple):
    """Mail that was extracted from a container part."""

    role: ContentRole
    raw: bytes
    """The content as a MIME entity."""
    keeps_attachment: bool = True
    """Whether the container part is still listed as an attachment."""
