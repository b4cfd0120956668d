"""Import panel that asks for the date order of tables whose day and month are ambiguous."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QRadioButton

from nbdesk.core.text import format_count, sanitize_line
from nbdesk.gui.widgets.controls import Panel, TextLabel, create_hbox, create_vbox
from nbdesk.mailboxes.readers.tables.table_dates import format_long_date
from nbdesk.mailboxes.readers.tables.table_options import DateOrder
from nbdesk.mailboxes.readers.tables.table_reader import AmbiguousDateIssue

MAX_SEPARATE_QUESTION_COUNT = 3
"""With more files than this, one question covers all of them."""


class DateOrderPanel(Panel):
    """Shows an ambiguous date from each table, with a radio button for each interpretation."""

    answered = Signal()

    def __init__(self) -> None:
        self._layout = create_vbox()
        super().__init__(self._layout)
        self._questions: dict[str, AmbiguousDateIssue] = {}
        self._panels: list[Panel] = []
        self._selected_orders: dict[str, DateOrder] = {}
        self._unanswered_paths: set[str] = set()
        self.hide()

    @property
    def is_answered(self) -> bool:
        return not self._unanswered_paths

    @property
    def orders_by_path(self) -> dict[str, DateOrder]:
        """The date orders that the user selected for the current questions."""
        return {path: order for path in self._questions if (order := self._selected_orders.get(path))}

    def set_questions(
        self, questions: Mapping[str, AmbiguousDateIssue], get_saved_order: Callable[[str], DateOrder | None]
    ) -> None:
        """Show `questions`, keyed by file path. `get_saved_order` returns an earlier import's answer."""
        if questions == self._questions:
            return
        self._questions, self._unanswered_paths = dict(questions), set()
        for panel in self._panels:
            panel.hide()
            panel.deleteLater()
        paths = list(questions)
        groups = [paths] if len(paths) > MAX_SEPARATE_QUESTION_COUNT else [[path] for path in paths]
        self._panels = [self._build_question_panel(group, get_saved_order) for group in groups]
        for panel in self._panels:
            self._layout.addWidget(panel)
        self.setVisible(bool(paths))

    def _build_question_panel(
        self, paths: Sequence[str], get_saved_order: Callable[[str], DateOrder | None]
    ) -> Panel:
        ambiguity, file_name = (
            self._questions[paths[0]].ambiguous_date,
            sanitize_line(Path(paths[0]).name, 40),
        )
        text = f"Which day is “{sanitize_line(ambiguity.text, 40)}” in {file_name}?"
        if len(paths) > 1:
            text += f" The answer holds for {format_count(len(paths) - 1, 'more table')}."
        options = {order: format_long_date(day) for order, day in ambiguity.dates_by_order.items()}
        previous_orders = {self._selected_orders.get(path) or get_saved_order(path) for path in paths}
        current_order = (
            previous_orders.pop() if len(previous_orders) == 1 and previous_orders <= options.keys() else None
        )
        if current_order is None:
            self._unanswered_paths.update(paths)
        buttons = []
        for order, date_text in options.items():
            buttons.append(button := QRadioButton(date_text))
            button.setChecked(order == current_order)
            button.clicked.connect(partial(self._on_order_selected, paths, order))
        return Panel(
            create_vbox(
                TextLabel(text, "strong", wrap=True), create_hbox(*buttons, None, spacing=18), spacing=4
            )
        )

    def _on_order_selected(self, paths: Sequence[str], order: DateOrder, _checked: bool = False) -> None:
        self._selected_orders |= dict.fromkeys(paths, order)
        self._unanswered_paths.difference_update(paths)
        self.answered.emit()
