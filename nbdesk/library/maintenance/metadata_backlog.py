"""Updating the summaries and metadata of messages that another version of nbdesk stored."""

import logging
import threading

from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.parser_pool import message_metadata
from nbdesk.storage import messages

logger = logging.getLogger(__name__)

_update_lock = threading.Lock()


def update_outdated_metadata(library: Library, progress: Progress) -> None:
    """Reparse the messages whose metadata version is outdated. If there are none, this costs one query."""
    with _update_lock:
        with library.read() as connection:
            ids = messages.find_outdated_metadata_ids(connection, message_metadata.VERSION)
        if not len(ids) or library.is_read_only:
            return
        from nbdesk.library.maintenance import reparsing  # Deferred: every command calls this function.

        logger.info("Reparsing started: message_count=%s", len(ids))
        # This must run first, because storing the metadata marks a message as up to date.
        reparsing.fill_missing_headers_from_files(library, ids, progress)
        reparsing.reparse_messages(library, ids, progress)
        with library.write_and_refresh() as connection:
            messages.increment_message_revision(connection)
        logger.info("Reparsing ended")
