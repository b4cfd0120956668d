"""Bar below a verdict group's list that confirms all of its messages except those relabelled."""

from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import Verdict
from nbdesk.gui.app.session import Session
from nbdesk.gui.mail.message_list import MessageList
from nbdesk.gui.widgets.controls import Button, Panel, TextLabel, create_vbox, format_button_text
from nbdesk.services.labels import labelling
from nbdesk.services.search.views import View

MARGIN = 14


class VerdictGroupBar(Panel):
    """Accepts the verdict or suggested category of the listed messages as one batch."""

    confirmed = Signal()

    def __init__(self, session: Session, message_list: MessageList) -> None:
        self._session, self._message_list = session, message_list
        self._view: View | None = None
        self.hint_label = TextLabel("", "small", wrap=True)
        self.confirm_button = Button("", self._confirm_group, "primary")
        super().__init__(create_vbox(self.hint_label, self.confirm_button, margins=(MARGIN, 10)), "bottom")
        session.snapshot_changed.connect(self._update_texts)

    def set_view(self, view: View) -> None:
        """Show the bar if `view` is a non-empty verdict or category group. Otherwise hide it."""
        is_group = view.group_verdict != Verdict.NONE or view.suggested_category_id is not None
        self._view = view if is_group and len(self._message_list.ids) else None
        self.setVisible(self._view is not None)
        self._update_texts()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._update_texts()

    def _get_remaining_ids(self, view: View) -> Int64s:
        """Return the listed IDs that still belong to `view`: not relabelled, and not now unsure."""
        snapshot = self._session.snapshot
        return snapshot.ids[
            snapshot.message_rows.mask_ids(self._message_list.ids) & view.compute_mask(snapshot)
        ]

    def _update_texts(self) -> None:
        if not (view := self._view):
            return
        remaining_count = len(self._get_remaining_ids(view))
        count_text = (
            f"{'all' if remaining_count == len(self._message_list.ids) else 'the other'} {remaining_count:,}"
        )
        if view.suggested_category_id is not None:
            category_name = self._session.snapshot.contents.categories.get(view.suggested_category_id, "")
            exceptions_text = "a number or S on any that belongs elsewhere"
            action_text = f"File {count_text} in {category_name}"
        elif view.group_verdict == Verdict.SPAM:
            exceptions_text, action_text = "H on any that you want", f"Confirm {count_text} as spam"
        else:
            exceptions_text, action_text = "S on any spam", f"Confirm {count_text} as wanted"
        snapshot = self._session.snapshot
        unsure_count = int(
            np.count_nonzero(
                snapshot.message_rows.mask_ids(self._message_list.ids)
                & snapshot.mask_predicted(Verdict.UNSURE)
            )
        )
        unsure_note = f"Left out, since the model is now unsure: {unsure_count:,}. " * bool(unsure_count)
        self.hint_label.setText(f"{unsure_note}Skim the list. Press {exceptions_text}, then:")
        self.confirm_button.set_role("spam" if view.group_verdict == Verdict.SPAM else "primary")
        self.confirm_button.setText(format_button_text(action_text))
        if self.confirm_button.sizeHint().width() > self.width() - 2 * MARGIN:
            self.confirm_button.setText(
                format_button_text(action_text.replace(count_text, f"{remaining_count:,}", 1))
            )
        self.confirm_button.setEnabled(remaining_count > 0)

    def _confirm_group(self) -> None:
        if not (view := self._view):
            return
        ids = self._get_remaining_ids(view)
        if view.suggested_category_id is None:
            write = partial(labelling.confirm_verdict_group, ids=ids, verdict=view.group_verdict)
        else:
            write = partial(
                labelling.accept_categories,
                suggested=labelling.SuggestedCategories.from_snapshot(self._session.snapshot, ids),
            )
        self._session.submit_label_change(write, self.confirmed.emit)
