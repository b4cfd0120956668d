"""The documented resource limits, and the errors and user-facing reasons for exceeding them.

The limits are above the sizes of real mail, and prevent a single item from exhausting memory.
"""

import sys

from nbdesk.core.errors import UserError

MB = 1 << 20

MAX_MESSAGE_BYTES = 150 * MB
"""The maximum that Exchange can be configured to allow, and several times the limit of most providers."""
MAX_HEADER_BYTES = 1 * MB
MAX_MIME_DEPTH = 100
MAX_MIME_PART_COUNT = 20_000
MAX_EMBEDDED_BYTES = 2 * MAX_MESSAGE_BYTES
"""The total extracted from one message's containers and attached messages, over all nesting levels."""
MAX_RTF_BYTES = 2 * MB
"""The stored size of an RTF body in an attachment. RTF is slow to parse, and only images make it larger."""
MAX_HTML_PARSE_COST = 400_000_000
"""The total per message, in the units of `estimate_parse_cost`. Further HTML is read without a parser."""
MAX_HTML_FALLBACK_LENGTH = 4_000_000
"""The number of characters of HTML per message that are read without a parser."""
MAX_ELEMENT_COUNT = 2_000_000
PARSE_TIMEOUT_SECONDS = 60.0
"""A batch takes well under a second, so only a hung parser reaches this timeout."""
MAX_PARSE_MEMORY_BYTES = 4 << 30
"""Enough for the copies that parsing makes of a message of MAX_MESSAGE_BYTES."""
MAX_ARCHIVE_DEPTH = 8
"""The number of nested archive and compression layers. A .tgz file has two."""
MAX_EXPANSION_RATIO = 500
"""An archive's decompressed size divided by its compressed size, not counting EXPANSION_ALLOWANCE_BYTES."""
EXPANSION_ALLOWANCE_BYTES = 256 * MB
MAX_NESTED_FILE_BYTES = 400 * MB
"""The size of a zip or PST file inside an archive. It needs random access, so it is held in memory."""

TOO_LARGE_REASON = f"The message is larger than the limit of {MAX_MESSAGE_BYTES // MB} MB."
TOO_DEEP_REASON = f"The message's parts are nested deeper than the limit of {MAX_MIME_DEPTH} levels."
NESTED_FILE_TOO_LARGE_REASON = (
    f"It is larger than the limit of {MAX_NESTED_FILE_BYTES // MB} MB inside an archive. Unpack it first."
)
EXPANSION_LIMIT_REASON = f"It unpacks to more than the limit of {MAX_EXPANSION_RATIO} times its size."
OUT_OF_MEMORY_REASON = "Reading this message took too much memory."
TIMEOUT_REASON = "Reading this message took too long."
CORRUPT_REASON = "It is damaged or cut short."


class UnreadableMessageError(UserError):
    """An item is corrupt or exceeds a limit. The error's text is the reason shown in the import summary."""


class ExpansionLimitError(UnreadableMessageError):
    """An archive exceeds its decompression limit, so its remaining members are skipped too."""


def get_max_decompressed_bytes(compressed_bytes: int) -> int:
    """Return the maximum size to which `compressed_bytes` of an archive may decompress."""
    return EXPANSION_ALLOWANCE_BYTES + MAX_EXPANSION_RATIO * compressed_bytes


def limit_process_memory() -> None:
    """On Linux, set this process's RLIMIT_DATA to MAX_PARSE_MEMORY_BYTES, unless it already has a limit."""
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_PARSE_MEMORY_BYTES, resource.RLIM_INFINITY))
