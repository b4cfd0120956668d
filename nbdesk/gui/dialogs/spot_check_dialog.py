"""Dialog for labelling a random sample of a verdict group, with the usual label shortcuts."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

from nbdesk.core.enums import Label
from nbdesk.gui.app.session import Session
from nbdesk.gui.app.status_bar import ProgressBar
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.mail.label_bar import create_label_buttons
from nbdesk.gui.mail.reader import PreviewReader
from nbdesk.gui.widgets.controls import Button, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.library.library import Library
from nbdesk.services.labels import history, labelling
from nbdesk.services.labels.history import LabelChange
from nbdesk.services.labels.spot_check import SpotCheck


class SpotCheckDialog(Dialog):
    """Steps through the sample of `spot_check`, and records each answer as a label."""

    def __init__(self, parent: QWidget, session: Session, spot_check: SpotCheck) -> None:
        super().__init__(parent, f"Spot check of likely {spot_check.verdict.text}", width=760)
        self._session, self.spot_check = session, spot_check
        self._batch_ids_by_message: dict[int, int] = {}
        answer_actions = [
            self._add_shortcut(key, partial(self._record_answer, label))
            for key, label in (("S", Label.SPAM), ("H", Label.HAM), ("Space", Label.NONE))
        ]
        self._back_action = self._add_shortcut("Ctrl+Z", self._undo_answer)
        self.spam_button, self.ham_button, self.skip_button = create_label_buttons(*answer_actions)
        self.reader = PreviewReader(session)
        self._progress_bar = ProgressBar("Checked")
        self.progress_label = TextLabel("", "small")
        card = Panel(create_vbox(self.reader, margins=3), "card")
        description_label = TextLabel(
            "Say what each message really is. Every answer becomes your label.", "muted"
        )
        button_row = create_hbox(
            self.spam_button,
            self.ham_button,
            self.skip_button,
            12,
            self._progress_bar,
            self.progress_label,
            stretch_item=self._progress_bar,
        )
        self.build_layout(
            description_label,
            button_row,
            card,
            grow=card,
            extra_buttons=(Button("Back", self._back_action),),
            height=620,
        )
        self.close_button.setText("Stop")
        self.close_button.setDefault(False)
        self.reader.body_view.setFocus()
        self._show_current_message()

    def _add_shortcut(self, key: str, callback: Callable[[], None]) -> QAction:
        action = QAction(self)
        action.setShortcut(QKeySequence(key))
        action.setAutoRepeat(False)
        action.triggered.connect(lambda: callback())
        self.addAction(action)
        return action

    def _show_current_message(self) -> None:
        answered_count, sample_size = len(self.spot_check.answers), len(self.spot_check.sample_ids)
        self._back_action.setEnabled(answered_count > 0)
        self._progress_bar.set_fraction(answered_count / sample_size)
        self.progress_label.setText(f"{answered_count + 1} of {sample_size}")
        self.reader.load_message(int(self.spot_check.sample_ids[answered_count]))

    def _record_answer(self, label: int) -> None:
        if self.spot_check.is_finished:
            return
        message_id = int(self.spot_check.sample_ids[len(self.spot_check.answers)])
        batch_ids_by_message = self._batch_ids_by_message

        def save_label(library: Library) -> LabelChange | None:
            if change := labelling.set_labels(library, [message_id], label, "check"):
                batch_ids_by_message[message_id] = change.batch.id
            return change

        self.spot_check.answers.append(label)
        if label != Label.NONE:
            self._session.submit_label_change(save_label)
        if self.spot_check.is_finished:
            self.accept()
        else:
            self._show_current_message()

    def _undo_answer(self) -> None:
        self.spot_check.answers.pop()
        message_id = int(self.spot_check.sample_ids[len(self.spot_check.answers)])
        batch_ids_by_message = self._batch_ids_by_message
        library = self._session.library

        def undo_label() -> None:
            if message_id in batch_ids_by_message:
                history.set_batch_undone(library, batch_ids_by_message.pop(message_id), True)

        self._session.jobs.submit_write(undo_label)
        self._show_current_message()
