"""Dialog that lists the messages to be moved on the server, for confirmation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from nbdesk.core.enums import MovePurpose
from nbdesk.core.progress import Progress
from nbdesk.core.text import format_count, sanitize_line
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session, describe_error
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.dialogs.message_picker import MessagePicker
from nbdesk.gui.widgets.controls import LayoutItem, TextLabel
from nbdesk.presentation.move_text import format_interrupted_move
from nbdesk.records.sources import Source
from nbdesk.services.moves import move_planning
from nbdesk.services.moves.move_execution import MovePlan

EMPTY_PLAN_TEXTS = {
    MovePurpose.SPAM: "No mail outside Junk is labelled spam. Label some, or accept the predictions, first.",
    MovePurpose.RESCUE: "No mail in Junk is labelled ham. Press H on any that you want.",
    MovePurpose.FOLDER_MOVE: "None of this mail is in another folder of this account.",
}
LABEL_SUFFIXES = {
    MovePurpose.SPAM: " labelled spam",
    MovePurpose.RESCUE: " labelled ham",
    MovePurpose.FOLDER_MOVE: "",
}


class MoveDialog(Dialog):
    """Shows a `MovePlan`, and passes it to `start_move` without the messages that the user excludes."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        title: str,
        start_move: Callable[[MovePlan], object],
        *header_items: LayoutItem,
    ) -> None:
        super().__init__(parent, title, "Move", 960)
        self._session, self._start_move = session, start_move
        self._plan: MovePlan | None = None
        self.description_label, picker = TextLabel("", "muted", wrap=True), MessagePicker(session)
        self.message_list, self.empty_state = picker.message_list, picker.empty_state
        self.accept_button.reserve_width("Move 88,888 messages")
        self.build_layout(
            *header_items,
            self.description_label,
            picker,
            grow=picker,
            extra_buttons=(picker.exclude_button,),
            height=620,
        )
        self.empty_state.set_message("Checking the server…")
        self.accept_button.setEnabled(False)
        # Enter alone must not move mail.
        self.close_button.setDefault(True)
        self.message_list.selection_changed.connect(self._update_summary)

    def query_server[T](self, query: Callable[[Progress], T], on_done: Callable[[T], object]) -> None:
        """Run `query` in the background, and pass its result to `on_done`. Closing cancels it."""
        job = Lookup(self._session.jobs, self)
        job.submit(
            query,
            on_done,
            lambda error: self.empty_state.set_message(
                "Nothing can be moved just now", describe_error(error)
            ),
        )
        self.finished.connect(lambda: job.cancel())

    def show_plan(self, plan: MovePlan) -> None:
        """List the messages of `plan`: newest first for a folder move, otherwise least certain first."""
        self._plan, snapshot = plan, self._session.snapshot
        self.error_label.set_text_or_hide(
            sanitize_line(format_interrupted_move(plan.interrupted_move)) if plan.interrupted_move else ""
        )
        rows = snapshot.message_rows.rows_newest_first
        rows = rows[snapshot.message_rows.mask_ids([copy.message_id for copy in plan.copies])[rows]]
        if plan.purpose != MovePurpose.FOLDER_MOVE:
            # The labels most likely to be wrong come first.
            confidence = (
                -snapshot.scores[rows] if plan.purpose == MovePurpose.RESCUE else snapshot.scores[rows]
            )
            rows = rows[np.argsort(confidence, kind="stable")]
        self.message_list.set_ids(snapshot.ids[rows])
        self.message_list.setFocus()

    def get_listed_plan(self) -> MovePlan:
        """Return the plan, restricted to the messages that are still listed."""
        assert self._plan
        listed_ids = set(self.message_list.ids.tolist())
        return replace(
            self._plan, copies=[copy for copy in self._plan.copies if copy.message_id in listed_ids]
        )

    def _update_summary(self) -> None:
        if self._plan is None:
            return
        plan = self.get_listed_plan()
        copy_count, duplicate_count = len(plan.copies), len(plan.copies) - len(self.message_list.ids)
        duplicates_text = (
            f", counting {format_count(duplicate_count, 'duplicate')} not listed twice"
            if duplicate_count
            else ""
        )
        destination_text = (
            f"“{sanitize_line(plan.destination, 60)}” on the server{duplicates_text}"
            if plan.destination
            else "a new folder"
        )
        sentences = [
            f"{format_count(copy_count, 'message')}{LABEL_SUFFIXES[plan.purpose]} "
            f"will move to {destination_text}.",
            "The least sure are on top." * (plan.purpose != MovePurpose.FOLDER_MOVE),
            "Nothing is deleted, and History can take the move back.",
        ] * bool(copy_count)
        sentences.append(
            f"Left out, because you moved them to where they are: {plan.excluded_count:,}."
            * bool(plan.excluded_count)
        )
        self.description_label.set_text_or_hide(" ".join(filter(None, sentences)))
        self.empty_state.set_message(
            "Nothing to move",
            "" if self._plan.copies or plan.excluded_count else EMPTY_PLAN_TEXTS[plan.purpose],
        )
        self.accept_button.setText(f"Move {format_count(copy_count, 'message')}" if copy_count else "Move")
        self.accept_button.setEnabled(bool(copy_count and plan.destination))

    def submit(self) -> None:
        """Start moving the listed messages."""
        if self._plan:
            self._start_move(self.get_listed_plan())
            self.accept()


def open_move_by_label_dialog(
    parent: QWidget,
    session: Session,
    source: Source,
    purpose: MovePurpose,
    start_move: Callable[[MovePlan], object],
) -> None:
    """Open a dialog that moves the spam of `source` to Junk, or its ham out of Junk, by `purpose`."""
    title = "Rescue ham from Junk" if purpose == MovePurpose.RESCUE else "Move spam to Junk"
    dialog = MoveDialog(parent, session, f"{title} in {source.name}", start_move)
    dialog.query_server(
        partial(
            move_planning.plan_move_by_label, session.library, source.id, purpose, session.credential_store
        ),
        dialog.show_plan,
    )
    dialog.open()
