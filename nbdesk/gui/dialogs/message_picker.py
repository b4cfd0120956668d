"""Dialog widget that lists the messages an action will affect, with a preview beside the list."""

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QStackedWidget

from nbdesk.gui.app.session import Session
from nbdesk.gui.mail.message_list import MessageList
from nbdesk.gui.mail.reader import PreviewReader
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import Button, EmptyState, Panel, create_hbox


class MessagePicker(QStackedWidget):
    """Lets the user exclude messages from the list. Shows `empty_state` while the list is empty."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.empty_state = EmptyState()
        self.message_list = MessageList(session)
        self.reader = PreviewReader(session)
        self.message_list.setFixedWidth(theme.scale_pixels(310))
        self.exclude_button = Button("Leave out   Del", self.message_list.exclude_selected)
        self.exclude_button.setEnabled(False)
        self.addWidget(self.empty_state)
        self.addWidget(
            Panel(create_hbox(self.message_list, self.reader, stretch_item=self.reader, margins=3), "card")
        )
        QShortcut(QKeySequence.StandardKey.Delete, self.exclude_button).activated.connect(
            self.message_list.exclude_selected
        )
        self.message_list.selection_changed.connect(self._on_selection_changed)

    def _on_selection_changed(self) -> None:
        selected_ids = self.message_list.selected_ids
        self.setCurrentIndex(bool(len(self.message_list.ids)))
        self.exclude_button.setEnabled(bool(len(selected_ids)))
        if len(selected_ids):
            self.reader.load_message(int(selected_ids[0]))
