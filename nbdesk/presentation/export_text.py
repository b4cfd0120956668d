"""The description of the result of an export."""

from nbdesk.core.text import format_count
from nbdesk.services.export.exporting import FolderExportResult


def format_export_counts(result: FolderExportResult) -> str:
    """Return the message and folder counts of `result`, as in "5 messages in 2 folders"."""
    return f"{format_count(result.message_count, 'message')} in {format_count(result.folder_count, 'folder')}"
