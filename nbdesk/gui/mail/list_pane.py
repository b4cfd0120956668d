"""The mail page's list column: loads the messages of a view, and decides when the list may change.

Rows are never reordered automatically. New messages and review questions are appended. Other changes wait
until the user switches view, runs a bulk action, or requests an update.
"""

from collections.abc import Callable
from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QStackedWidget

from nbdesk.core.arrays import Ids, Int64s
from nbdesk.core.enums import Verdict
from nbdesk.core.text import format_count
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.app.status_bar import ProgressBar
from nbdesk.gui.mail.message_list import MessageList
from nbdesk.gui.mail.review_feed import ReviewFeed
from nbdesk.gui.mail.verdict_group_bar import VerdictGroupBar
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import (
    Button,
    ElidedLabel,
    EmptyState,
    Panel,
    TextLabel,
    ValueComboBox,
    WrappingPair,
    create_hbox,
    create_vbox,
)
from nbdesk.library.change_set import ChangeSet
from nbdesk.presentation.review_text import format_review_progress, get_review_advice
from nbdesk.presentation.view_text import format_empty_view, format_view_description, format_view_title
from nbdesk.services.labels import skips
from nbdesk.services.review.review_progress import compute_review_progress
from nbdesk.services.search import query_execution, views
from nbdesk.services.search.query_parser import IncompleteQueryError, InvalidQueryError
from nbdesk.services.search.views import SortOrder, View, ViewListing

SORT_TEXTS: dict[SortOrder, str] = {
    "newest": "Newest first",
    "oldest": "Oldest first",
    "unsure": "Least sure first",
    "spam": "Most spam-like",
    "ham": "Most ham-like",
    "sender": "By sender",
    "subject": "By subject",
}
MARGIN = 14
REPEAT_QUESTION_TEXT = "A second look: the label on this one surprises the model. Is it spam (S) or ham (H)?"


class ListPane(Panel):
    """The message list with its header, empty state and verdict group bar."""

    def __init__(self, session: Session, commands: CommandRegistry) -> None:
        super().__init__(role="page")
        self._session = session
        self.view: View = views.REVIEW
        self.query = self._listed_query = self._longest_advice = ""
        self._load_job, self._staleness_job = Lookup(session.jobs, self), Lookup(session.jobs, self)
        self._has_imported_messages = self._is_provisional = False
        self.message_list = MessageList(session)
        self._review_feed = ReviewFeed(session, self.message_list)
        self.verdict_group_bar = VerdictGroupBar(session, self.message_list)
        self.title_label, self.description_label = ElidedLabel("", "title"), ElidedLabel("", "small")
        self.sort_combo = ValueComboBox("Order", SORT_TEXTS, role="quiet")
        self.update_button = Button("Update list", commands["update_list"], "link")
        self._progress_label, self._progress_bar = ElidedLabel("", "small"), ProgressBar("Answers given")
        self._progress_bar.setMinimumWidth(40)
        self._progress_bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.advice_label = TextLabel("", "small", wrap=True)
        self.advice_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._progress_panel = Panel(
            create_vbox(
                2,
                create_hbox(self._progress_bar, self._progress_label, stretch_item=self._progress_bar),
                self.advice_label,
                spacing=5,
            )
        )
        self._details_panel = Panel(create_hbox(self.description_label, None, self.update_button))
        self.sort_combo.setSizeAdjustPolicy(ValueComboBox.SizeAdjustPolicy.AdjustToContents)
        self._unskip_button = Button("Ask about skipped mail again", self._restore_skipped)
        self._move_buttons = {
            views.MISSED_SPAM.key: Button("Move it to Junk…", commands["move_spam"], "primary"),
            views.LOST_MAIL.key: Button("Move it to the Inbox…", commands["rescue_ham"], "primary"),
        }
        self._export_button = Button("Export the sorted mailbox…", commands["export"])
        self._search_all_button = Button("Search all mail", commands["all"], "primary")
        self.empty_state = EmptyState(
            self._unskip_button, *self._move_buttons.values(), self._export_button, self._search_all_button
        )
        self._body_stack = QStackedWidget()
        self._body_stack.addWidget(self.message_list)
        self._body_stack.addWidget(self.empty_state)
        self.sort_combo.setFont(theme.get_font(0.92))
        self.sort_combo.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self._title_row = WrappingPair(
            self.title_label, self.sort_combo, horizontal_spacing=2, vertical_spacing=0, spread=True
        )
        header = create_vbox(
            self._title_row, self._details_panel, self._progress_panel, spacing=2, margins=(MARGIN, 10)
        )
        self.setLayout(
            create_vbox(
                Panel(header, "header"),
                self._body_stack,
                self.verdict_group_bar,
                spacing=0,
                stretch_item=self._body_stack,
            )
        )
        self.verdict_group_bar.hide()
        self.setMinimumWidth(260)
        theme.subscribe_to_changes(self._update_header_height)
        self.sort_combo.activated.connect(lambda: self.reload_list(keep_selection=False))
        commands["update_list"].triggered.connect(lambda: self.reload_list())
        self.verdict_group_bar.confirmed.connect(self.reload_list)
        self.message_list.selection_changed.connect(self._update_review_progress)
        self._review_feed.questions_added.connect(self._on_rows_changed)
        self._review_feed.finished.connect(self._on_review_finished)
        session.snapshot_changed.connect(self._on_library_changed)
        session.jobs.tasks_changed.connect(self._on_tasks_changed)

    def _update_header_height(self) -> None:
        """Fix the header's height for its longest text, so that the rows below do not shift."""
        text_rect = QRect(0, 0, self.width() - 2 * MARGIN, 0)
        measure_text = partial(
            self.advice_label.fontMetrics().boundingRect, text_rect, Qt.TextFlag.TextWordWrap
        )
        self.advice_label.setFixedHeight(
            max(measure_text(text).height() for text in (REPEAT_QUESTION_TEXT, self._longest_advice)) + 2
        )
        self._details_panel.setFixedHeight(self.update_button.sizeHint().height())
        self._title_row.update_direction()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_header_height()

    @property
    def is_reviewing(self) -> bool:
        return self.view is views.REVIEW

    @property
    def is_loading(self) -> bool:
        return self._load_job.is_running or self._review_feed.is_busy

    @property
    def is_searching(self) -> bool:
        """Whether a query is running, so that the rows still belong to the previous query."""
        return self.is_loading and not self.is_reviewing and self.query != self._listed_query

    @property
    def query_error(self) -> InvalidQueryError | None:
        """The error in the current query, or None if it is valid."""
        return query_execution.find_query_error(self._session.library, self.query)

    def show_view(self, view: View, query: str) -> None:
        """Load the messages of `view` that match `query`."""
        if view.key != self.view.key or not len(self.message_list.ids):
            self.sort_combo.set_options(
                SORT_TEXTS | ({"doubt": "Most doubtful"} if view.sort_order == "doubt" else {}),
                view.sort_order,
            )
        self.view, self.query = view, query
        self.title_label.setText(format_view_title(view))
        self.verdict_group_bar.set_view(views.ALL)
        self.sort_combo.setVisible(not self.is_reviewing)
        self._title_row.update_direction()
        self._details_panel.setVisible(not self.is_reviewing)
        self._progress_panel.setVisible(self.is_reviewing)
        self._update_review_progress()
        self._load_view(() if view.initial_message_id is None else [view.initial_message_id])

    def reload_list(self, *, keep_selection: bool = True) -> None:
        """Load the view again. With `keep_selection`, select the current or next remaining message."""
        selected_indices = self.message_list.selected_indices
        self._load_view(
            self.message_list.ids[selected_indices[0] :] if keep_selection and len(selected_indices) else ()
        )

    def select_next(self) -> None:
        """Select the row after the selection. In Review, select the next question once there is one."""
        selected_indices, self._is_provisional = self.message_list.selected_indices, False
        next_index = int(selected_indices[-1]) + 1 if len(selected_indices) else 0
        if self.is_reviewing:
            self._review_feed.select_next(next_index)
        elif next_index < len(self.message_list.ids):
            self.message_list.select_index(next_index)

    def focus_list(self) -> None:
        """Give the keyboard focus to the list, or to the empty state if that is shown."""
        (self._body_stack.currentWidget() or self.message_list).setFocus()

    def repeat_question(self, message_id: int) -> None:
        """Append `message_id` to the review questions, and select it."""
        self._review_feed.repeat_question(message_id)

    def _load_view(self, preferred_ids: Ids) -> None:
        self._staleness_job.cancel()
        self._load_job.cancel()
        self._review_feed.stop_review()
        self.update_button.hide()
        if self.is_reviewing:
            self._set_rows(np.empty(0, np.int64), (), "Choosing what to ask…", "")
            self._review_feed.start_review()
        elif self.query_error:
            # Clear synchronously, so that a key press cannot label the previous query's rows.
            self._show_listing(ViewListing(np.empty(0, np.int64), self._session.snapshot), ())
        else:
            self._request_listing(self._load_job, lambda listing: self._show_listing(listing, preferred_ids))

    def _request_listing(self, job: Lookup, on_done: Callable[[ViewListing], object]) -> None:
        library, view, query, sort = self._session.library, self.view, self.query, self.sort_combo.value
        snapshot = self._session.snapshot
        job.submit(lambda progress: views.list_view(library, snapshot, view, query, sort, progress), on_done)

    def _show_listing(self, listing: ViewListing, preferred_ids: Ids) -> None:
        # A verdict group listed with an outdated model, as after Undo, is reloaded once.
        self._is_provisional = (
            self.view.group_verdict != Verdict.NONE and not listing.snapshot.is_model_current
        )
        if query_error := self.query_error:
            title = (
                "Keep typing" if isinstance(query_error, IncompleteQueryError) else "Search not understood"
            )
            self._set_rows(listing.ids, preferred_ids, title, str(query_error))
        elif self.query:
            self._set_rows(
                listing.ids,
                preferred_ids,
                "Nothing found",
                f"Nothing in {format_view_title(self.view)} matches.",
            )
        else:
            self._set_rows(
                listing.ids, preferred_ids, "Nothing here", format_empty_view(self.view, listing.snapshot)
            )
        if listing.snapshot is not self._session.snapshot:
            self._request_listing(self._staleness_job, self._on_listing_refreshed)

    def _set_rows(self, ids: Int64s, preferred_ids: Ids, empty_title: str, empty_text: str) -> None:
        self._listed_query = self.query
        self.empty_state.set_message(empty_title, empty_text)
        self._unskip_button.hide()
        awaits_move = not self.query and self.view.has_pending_moves(self._session.snapshot)
        for key, button in self._move_buttons.items():
            button.setVisible(awaits_move and key == self.view.key and button.isEnabled())
        self._export_button.setVisible(awaits_move and not self._move_buttons[self.view.key].isEnabled())
        self._search_all_button.setVisible(
            bool(self.query) and not self.query_error and self.view is not views.ALL
        )
        self.message_list.set_ids(ids, preferred_ids)
        self._on_rows_changed()

    def _on_rows_changed(self) -> None:
        row_count = len(self.message_list.ids)
        had_focus = self._body_stack.isAncestorOf(self.window().focusWidget() or self)
        self._body_stack.setCurrentWidget(self.message_list if row_count else self.empty_state)
        if row_count and had_focus:
            self.message_list.setFocus()
        has_results = self.query and not self.query_error
        self.description_label.setText(
            f"{format_count(row_count, 'result')} in this view"
            if has_results
            else format_view_description(self.view)
        )
        self.verdict_group_bar.set_view(self.view)

    def _on_library_changed(self, changes: ChangeSet) -> None:
        self._update_review_progress()
        self._has_imported_messages |= ChangeSet.MESSAGES_ADDED in changes and bool(self._session.jobs.tasks)
        if changes & ChangeSet.MESSAGES_REMOVED:
            self.reload_list()
        elif self.is_reviewing:
            self._review_feed.refill_queue()
        elif not self.is_loading:
            self._request_listing(self._staleness_job, self._on_listing_refreshed)

    def _on_listing_refreshed(self, listing: ViewListing) -> None:
        """Compare `listing` with the rows. Append imported messages, and offer an update if they differ."""
        listed_ids = self.message_list.ids
        if not len(listed_ids):
            self._show_listing(listing, ())
            return
        if self._is_provisional and listing.snapshot.is_model_current:
            self._show_listing(
                listing,
                listed_ids[self.message_list.selected_indices[:1]]
                if self.message_list.selected_indices.any()
                else (),
            )
            return
        if self._session.library.running_import_count:
            self.message_list.list_model.append_ids(listing.ids[listing.ids > listed_ids.max()])
            self._on_rows_changed()
        self.update_button.setVisible(not np.array_equal(listing.ids, self.message_list.ids))

    def _on_tasks_changed(self) -> None:
        """Sort the messages that were appended during an import, once it has finished."""
        if self._has_imported_messages and not self._session.jobs.tasks:
            self._has_imported_messages = False
            is_at_top = (
                len(self.message_list.selected_indices) == 1 and self.message_list.selected_indices[0] == 0
            )
            if is_at_top or (len(self.message_list.selected_indices) == 1 and not self.is_reviewing):
                self.reload_list(keep_selection=not is_at_top)

    def _on_review_finished(self) -> None:
        self.empty_state.set_message(
            "Nothing left to ask", format_empty_view(self.view, self._session.snapshot)
        )
        self._unskip_button.setVisible(bool(self._session.snapshot.contents.skipped_ids))
        self._on_rows_changed()

    def _restore_skipped(self) -> None:
        self._session.submit_label_change(skips.restore_skipped)

    def _update_review_progress(self) -> None:
        if self.is_reviewing:
            review_progress = compute_review_progress(self._session.snapshot)
            self._progress_bar.set_fraction(review_progress.completed_fraction)
            self._progress_label.setText(format_review_progress(review_progress))
            advice = get_review_advice(review_progress)
            if len(advice) > len(self._longest_advice):
                self._longest_advice = advice
                self._update_header_height()
            is_repeat = np.isin(
                self.message_list.selected_ids, self._session.snapshot.reopened_question_ids
            ).any()
            self.advice_label.setText(REPEAT_QUESTION_TEXT if is_repeat else advice)
            self.advice_label.set_tone("spam" if is_repeat else "")
