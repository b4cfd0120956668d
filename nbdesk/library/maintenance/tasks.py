"""Deferred maintenance after a source removal or an upgrade: compaction, reparsing and indexing."""

import logging
import threading

from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.maintenance.metadata_backlog import update_outdated_metadata
from nbdesk.library.maintenance.search_index import update_search_index
from nbdesk.storage import settings

logger = logging.getLogger(__name__)

COMPACTION_DUE_KEY = "compacting due"
_compaction_lock = threading.Lock()


def compact_if_due(library: Library) -> None:
    """Compact the library file if the setting `COMPACTION_DUE_KEY` is true, and then clear the setting."""
    with _compaction_lock:
        with library.read() as connection:
            is_due = settings.read_setting(connection, COMPACTION_DUE_KEY, False)
        if is_due and not library.is_read_only:
            logger.info("Compaction started")
            library.compact_file()
            logger.info("Compaction ended")
            with library.write() as connection:
                settings.write_setting(connection, COMPACTION_DUE_KEY, False)


def run_maintenance(library: Library, progress: Progress) -> None:
    """Run the work left pending by a source removal, an upgrade or an index reset, even after a crash."""
    compact_if_due(library)
    update_outdated_metadata(library, progress)
    # An import indexes its own mail.
    if not library.running_import_count and not library.indexing_import_count:
        update_search_index(library, progress)
