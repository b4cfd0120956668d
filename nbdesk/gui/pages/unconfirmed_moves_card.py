"""The Overview's card for unconfirmed moves in one direction."""

from nbdesk.core.enums import Label
from nbdesk.core.text import format_count
from nbdesk.gui.app.session import Session
from nbdesk.gui.widgets.controls import Button, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.library.snapshot import Snapshot
from nbdesk.services.labels.unconfirmed_moves import confirm_moves, find_unconfirmed_moves
from nbdesk.services.search import views

BULK_EXPLANATION = (
    "nbdesk learns nothing from this until you confirm it. "
    "If it was an accident, move them back in your mail program."
)
UNREAD_EXPLANATION = (
    "A filter may have done that, so nbdesk does not take it for your decision until you confirm it."
)


class UnconfirmedMovesCard(Panel):
    """Asks the user to confirm moves that imply `label`: bulk moves if `is_bulk`, or else of unread mail."""

    def __init__(self, session: Session, label: Label, *, is_bulk: bool) -> None:
        self._session, self._label, self._is_bulk = session, label, is_bulk
        self._direction = "into Junk" if label == Label.SPAM else "out of Junk"
        self.title_label, self.explanation_label = (
            TextLabel("", "title", wrap=True),
            TextLabel("", "muted", wrap=True),
        )
        self.list_button = Button("Look through them", self._list_messages)
        self.confirm_button = Button("", self._confirm_moves)
        text_layout = create_vbox(self.title_label, self.explanation_label, spacing=4)
        super().__init__(
            create_hbox(
                text_layout, self.list_button, self.confirm_button, margins=(20, 16), stretch_item=text_layout
            ),
            "card",
        )

    def show_moves(self, snapshot: Snapshot) -> None:
        """Update the card from `snapshot`, and hide it if there are no such moves."""
        moves = find_unconfirmed_moves(snapshot, self._label, is_bulk=self._is_bulk)
        self._message_ids = moves.message_ids
        move_count, conflict_count = len(moves.message_ids), moves.conflict_count
        is_spam = self._label == Label.SPAM
        subject = format_count(move_count, "message" if self._is_bulk else "unread message")
        verb = "was" if move_count == 1 else "were"
        self.title_label.setText(f"{subject} {verb} moved {self._direction}{' at once' * self._is_bulk}")
        subject = (
            "It looks" if move_count == 1 else f"{conflict_count:,} of them look{'s' * (conflict_count == 1)}"
        )
        conflict_text = f" {subject} {'wanted' if is_spam else 'like spam'}." if conflict_count else ""
        self.explanation_label.setText(
            (BULK_EXPLANATION if self._is_bulk else UNREAD_EXPLANATION) + conflict_text
        )
        self.confirm_button.setText(f"Confirm {move_count:,} as {'spam' if is_spam else 'wanted'}")
        self.list_button.set_role("primary" if conflict_count else "")
        self.confirm_button.set_role("" if conflict_count else "primary")
        self.setVisible(move_count > 0)

    def _list_messages(self) -> None:
        view = views.build_selection_view(
            f"Moved {self._direction}", "Moves that you have not confirmed", self._message_ids
        )
        self._session.view_requested.emit(view)

    def _confirm_moves(self) -> None:
        message_ids = self._message_ids
        self._session.submit_label_change(lambda library: confirm_moves(library, message_ids, self._label))
