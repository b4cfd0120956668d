"""Adapter that shows a `ReviewQueue` in the message list, and selects questions off the GUI thread."""

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from nbdesk.core.arrays import Int64s
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.mail.message_list import MessageList
from nbdesk.library.snapshot import Snapshot
from nbdesk.services.review import questions
from nbdesk.services.review.review_queue import ReviewQueue

FALLBACK_QUESTION_DELAY_MS = 120
"""Fallback questions are less informative than a round's, so they are limited to reading speed."""


class ReviewFeed(QObject):
    """Appends review questions to `message_list` as the user answers them."""

    questions_added = Signal()
    finished = Signal()
    """No questions remain, and the list has been cleared."""

    def __init__(self, session: Session, message_list: MessageList) -> None:
        super().__init__(message_list)
        self._session, self._message_list = session, message_list
        self._queue: ReviewQueue | None = None
        self._is_advance_pending = False
        self._round_job, self._fallback_job = Lookup(session.jobs, self), Lookup(session.jobs, self)
        self._fallback_timer = QTimer(self, interval=FALLBACK_QUESTION_DELAY_MS, singleShot=True)
        self._fallback_timer.timeout.connect(self._add_fallback_question)
        message_list.selection_changed.connect(self._on_selection_changed)

    @property
    def is_busy(self) -> bool:
        return self._round_job.is_running

    @property
    def _current_index(self) -> int:
        return next(iter(self._message_list.selected_indices.tolist()), 0)

    def start_review(self) -> None:
        """Create an empty queue, and request its first round."""
        self._queue = ReviewQueue()
        self.refill_queue()

    def stop_review(self) -> None:
        """Discard the queue, and cancel its background jobs."""
        self._queue, self._is_advance_pending = None, False
        self._round_job.cancel()
        self._fallback_job.cancel()

    def select_next(self, start_index: int) -> None:
        """Select the first unanswered question at or after `start_index`, as soon as there is one."""
        if self._queue and len(
            open_indices := self._queue.find_open_indices(self._session.snapshot, start_index)
        ):
            self._message_list.select_index(int(open_indices[0]))
        else:
            self._is_advance_pending = True

    def repeat_question(self, message_id: int) -> None:
        """Append `message_id` as a question, and select it."""
        self._is_advance_pending = True
        self._add_questions(np.array([message_id]))

    def refill_queue(self) -> None:
        """Request the next round if it is due, and schedule a fallback question if few remain."""
        queue, snapshot = self._queue, self._session.snapshot
        if queue is None:
            return
        if not self._round_job.is_result_pending and (
            select_round := queue.get_round_selector(snapshot, self._current_index)
        ):
            self._round_job.submit(
                lambda _: select_round(), lambda ids: self._on_round_selected(queue, snapshot, ids)
            )
        if queue.is_at_last_question(snapshot, self._current_index) and not self._fallback_timer.isActive():
            self._fallback_timer.start()

    def _on_selection_changed(self) -> None:
        self._is_advance_pending = False
        QTimer.singleShot(0, self, self.refill_queue)

    def _on_round_selected(self, queue: ReviewQueue, round_snapshot: Snapshot, ids: Int64s) -> None:
        if not len(ids):
            queue.record_empty_round(round_snapshot)
        self._add_questions(ids)
        if queue.is_finished(self._session.snapshot) and (
            self._is_advance_pending or not len(queue.asked_ids)
        ):
            queue.clear_asked_ids()
            self._message_list.set_ids(queue.asked_ids)
            self.finished.emit()
        self.refill_queue()

    def _add_fallback_question(self) -> None:
        queue, snapshot = self._queue, self._session.snapshot
        if queue and queue.is_at_last_question(snapshot, self._current_index):
            asked_ids = queue.asked_ids
            # Discard the result if a round has arrived in the meantime.
            self._fallback_job.submit(
                lambda _: questions.select_most_uncertain(snapshot, asked_ids),
                lambda ids: self._add_questions(ids) if queue.asked_ids is asked_ids else None,
            )

    def _add_questions(self, ids: Int64s) -> None:
        row_count = len(self._message_list.ids)
        if self._queue and len(added_ids := self._queue.add_questions(self._session.snapshot, ids)):
            self._message_list.list_model.append_ids(added_ids)
            if self._is_advance_pending or not row_count:
                self._message_list.select_index(row_count)
            self.questions_added.emit()
