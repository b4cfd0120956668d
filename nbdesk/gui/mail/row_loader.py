"""Loading and caching of the summaries and previews of the rows in and near a list's viewport."""

import logging

from PySide6.QtCore import QObject, QTimer, Signal

from nbdesk.core.arrays import Int64s
from nbdesk.core.progress import Progress
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.library.change_set import ChangeSet
from nbdesk.records.messages import MessageSummary
from nbdesk.services.reading import message_loading

logger = logging.getLogger(__name__)

PAGE_SIZE, MAX_CACHED_ROW_COUNT = 24, 3000
PREFETCH_AFTER_COUNT, PREFETCH_BEFORE_COUNT = 40, 16
PREFETCH_BATCH_SIZE = 8
"""Batches are small, so that a key press or a jump never waits behind many previews."""
PREFETCH_DELAY_MS = 50
"""Prefetching waits until the result of a label key has been painted and saved."""


class RowLoader(QObject):
    """Caches summaries and previews by message ID, and prefetches them in the background."""

    previews_loaded = Signal()
    """Previews of visible rows have been loaded."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._load_job = session, Lookup(session.jobs, self)
        self._summaries: dict[int, MessageSummary | None] = {}
        self.previews: dict[int, str] = {}
        self._visible_ids: list[int] = []
        self._nearby_ids: list[int] = []
        self._prefetch_timer = QTimer(self, interval=PREFETCH_DELAY_MS, singleShot=True)
        self._prefetch_timer.timeout.connect(self._load_next_batch)
        session.snapshot_changed.connect(self._invalidate_summaries)

    def _invalidate_summaries(self, changes: ChangeSet) -> None:
        if changes & (ChangeSet.MESSAGES_REMOVED | ChangeSet.LOCATIONS_UPDATED):
            self._summaries.clear()
            self._load_job.cancel()
            self._prefetch_timer.start()

    def get_summary(self, ids: Int64s, index: int) -> MessageSummary | None:
        """Return the summary of `ids[index]`, or None if it was removed. A cache miss loads synchronously."""
        message_id = int(ids[index])
        if message_id not in self._summaries:
            if len(self._summaries) > MAX_CACHED_ROW_COUNT:
                self._summaries.clear()
            page_ids = ids[index - index % PAGE_SIZE :][:PAGE_SIZE]
            # Insert placeholders first, so that a corrupt page is reported once, not on every repaint.
            self._summaries |= dict.fromkeys(page_ids.tolist())
            self._summaries |= message_loading.load_summaries(self._session.library, page_ids)
        return self._summaries[message_id]

    def set_visible_range(self, ids: Int64s, start: int, end: int) -> None:
        """Load the previews of the visible `ids[start:end]`, then prefetch those around them."""
        self._visible_ids = ids[start:end].tolist()
        self._nearby_ids = [
            *ids[end : end + PREFETCH_AFTER_COUNT].tolist(),
            *ids[max(start - PREFETCH_BEFORE_COUNT, 0) : start].tolist(),
        ]
        if self._filter_unloaded(self._visible_ids):
            self._load_next_batch()
        elif self._filter_unloaded(self._nearby_ids) and not self._prefetch_timer.isActive():
            self._prefetch_timer.start()

    def _filter_unloaded(self, ids: list[int]) -> list[int]:
        return [message_id for message_id in ids if message_id not in self.previews]

    def _load_next_batch(self) -> None:
        batch_ids = (
            self._filter_unloaded(self._visible_ids)
            or self._filter_unloaded(self._nearby_ids)[:PREFETCH_BATCH_SIZE]
        )
        library = self._session.library

        def load(progress: Progress) -> tuple[dict[int, MessageSummary], dict[int, str]]:
            return message_loading.load_summaries(library, batch_ids), message_loading.load_previews(
                library, batch_ids, progress
            )

        def on_failed(error: Exception) -> None:
            # The error is shown to the user when a row or a message is opened.
            logger.warning("Loading %s row previews failed: %s", len(batch_ids), error)
            self._on_batch_loaded(({}, dict.fromkeys(batch_ids, "")))

        if batch_ids and not self._load_job.is_result_pending:
            self._load_job.submit(load, self._on_batch_loaded, on_failed)

    def _on_batch_loaded(self, result: tuple[dict[int, MessageSummary], dict[int, str]]) -> None:
        summaries, previews = result
        if len(self.previews) > MAX_CACHED_ROW_COUNT:
            retained_ids = {*self._visible_ids, *self._nearby_ids}
            self.previews = {
                message_id: text for message_id, text in self.previews.items() if message_id in retained_ids
            }
            self._summaries = {
                message_id: summary
                for message_id, summary in self._summaries.items()
                if message_id in retained_ids
            }
        self._summaries |= summaries
        self.previews |= previews
        if not previews.keys().isdisjoint(self._visible_ids):
            self.previews_loaded.emit()
        self._load_next_batch()
