"""Preparation of mail text for widgets: formatting of file names, and splitting of long paragraphs."""

from nbdesk.core.text import isolate_bidi

PARAGRAPH_SPLIT_LENGTH, MAX_PARAGRAPH_LENGTH = 2_000, 2_200
MAX_FILE_NAME_LENGTH = 60


def format_file_name(name: str) -> str:
    """Format `name` for a list. A long one is elided in the middle, so padding cannot hide the extension."""
    half_length = MAX_FILE_NAME_LENGTH // 2 - 2
    elided_name = name if len(name) <= 2 * half_length else f"{name[:half_length]}…{name[-half_length:]}"
    return ".".join(map(isolate_bidi, elided_name.rsplit(".", 1)))


class ParagraphSplitter:
    """Splits the long paragraphs of a text that arrives in chunks.

    Qt's layout time can be quadratic in the length of a paragraph, and each append repeats the layout.
    """

    def __init__(self) -> None:
        self.length = 0
        """The number of characters in the current paragraph."""

    def split_text(self, text: str) -> list[str]:
        """Split the next chunk, `text`, where a paragraph break is required, preferably after a space."""
        segments, start = [], 0
        paragraph_start = -self.length  # Negative if the paragraph started in an earlier chunk.
        while paragraph_start + PARAGRAPH_SPLIT_LENGTH < len(text):
            limit = paragraph_start + MAX_PARAGRAPH_LENGTH
            if line_start := text.rfind("\n", max(paragraph_start, 0), limit + 1) + 1:
                paragraph_start = line_start
                continue
            end = text.find(" ", max(paragraph_start + PARAGRAPH_SPLIT_LENGTH, 0), limit) + 1 or limit
            if end > len(text):
                break
            segments.append(text[start:end])
            start = paragraph_start = end
        self.length = len(text) - (text.rfind("\n", max(paragraph_start, 0)) + 1 or paragraph_start)
        return [*segments, text[start:]]
