"""The History page: label batches, server-side moves and routing rules, each of which can be undone."""

import heapq
from dataclasses import dataclass

from nbdesk.core.enums import LabelOrigin
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.pages.page import Page
from nbdesk.gui.widgets import date_text, theme
from nbdesk.gui.widgets.controls import Button, TextLabel, create_vbox
from nbdesk.gui.widgets.table_view import ItemTable, TableColumn
from nbdesk.library.change_set import ChangeSet
from nbdesk.library.library import Library
from nbdesk.presentation.history_text import format_change
from nbdesk.presentation.move_text import format_move, format_routing_rule
from nbdesk.records.moves import Move, RoutingRule
from nbdesk.services.labels import history
from nbdesk.services.labels.history import LabelChange
from nbdesk.services.moves import folder_routing, move_execution
from nbdesk.services.search import views

ORIGIN_NAMES = {
    LabelOrigin.PERSON: "You",
    LabelOrigin.MOVED: "Your move",
    LabelOrigin.IMPORT: "Import",
    LabelOrigin.ACCEPTED: "Accepted",
}


@dataclass(frozen=True)
class HistoryEntry:
    """A table row: a move if `move` is set, a routing rule if `rule` is set, or else a label batch."""

    id: int
    time: int
    description: str
    origin_name: str
    message_count: int
    is_undone: bool
    status_text: str = ""
    move: Move | None = None
    rule: RoutingRule | None = None


def _build_batch_entry(change: LabelChange) -> HistoryEntry:
    batch = change.batch
    return HistoryEntry(
        batch.id,
        batch.time,
        format_change(change),
        ORIGIN_NAMES[batch.origin],
        batch.message_count,
        batch.is_undone,
    )


def _build_move_entry(move: Move, account_name: str) -> HistoryEntry:
    status_text = "Interrupted" if move.is_interrupted else "Partly back" if move.reverted_count else ""
    description = f"{format_move(move)} in {account_name}"
    origin_name = "Keep it clean" if move.is_automatic else "You"
    return HistoryEntry(
        move.id,
        move.time,
        description,
        origin_name,
        move.moved_count,
        move_execution.is_move_reverted(move),
        status_text,
        move,
    )


def _build_rule_entry(rule: RoutingRule, account_name: str) -> HistoryEntry:
    description = f"{format_routing_rule(rule)} ({account_name})"
    return HistoryEntry(
        rule.id, rule.time, description, ORIGIN_NAMES[LabelOrigin.PERSON], 0, rule.is_undone, rule=rule
    )


def _load_entries(library: Library) -> list[HistoryEntry]:
    """Return the entries for all label batches, moves and routing rules in `library`, newest first."""
    source_names = {source.id: source.name for source in library.snapshot.contents.sources}
    move_entries = [
        _build_move_entry(move, source_names.get(move.source_id, ""))
        for move in move_execution.list_moves(library)
    ]
    rule_entries = [
        _build_rule_entry(rule, source_names.get(rule.source_id, ""))
        for rule in folder_routing.list_rules(library)
    ]
    batch_entries = list(map(_build_batch_entry, history.list_changes(library)))
    # Unlike sorting, merging preserves the batch order even if the clock was set back between batches.
    return list(heapq.merge(rule_entries, move_entries, batch_entries, key=lambda entry: -entry.time))


def _get_text_color(entry: HistoryEntry) -> str | None:
    return theme.get_colors().faint if entry.is_undone else None


class HistoryPage(Page):
    """Lists the history, with buttons to show an entry's messages and to undo or redo it."""

    depends_on = ChangeSet.CONTENTS

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = ItemTable[HistoryEntry](
            "History",
            [
                TableColumn(
                    "When",
                    lambda entry: date_text.format_full_date_time(entry.time),
                    22,
                    get_color=_get_text_color,
                ),
                TableColumn("What", lambda entry: entry.description, get_color=_get_text_color),
                TableColumn("Origin", lambda entry: entry.origin_name, 13, get_color=_get_text_color),
                TableColumn(
                    "Messages",
                    lambda entry: f"{entry.message_count:,}" if entry.message_count else "",
                    10,
                    is_numeric=True,
                    get_color=_get_text_color,
                ),
                TableColumn(
                    "",
                    lambda entry: "Taken back" if entry.is_undone else entry.status_text,
                    11,
                    get_color=_get_text_color,
                ),
            ],
        )
        self.show_messages_button = Button("Show messages", self._show_messages)
        self.undo_button = Button("Take back", self._toggle_undone)
        self.undo_button.reserve_width("Take back", "Do again")
        self._empty_label = TextLabel("Nothing yet. Every label that you give will be listed here.", "muted")
        subtitle = "Take back any step. Labels given since stay as they are."
        self.build_layout(
            "History",
            subtitle,
            create_vbox(self._empty_label, self.table, margins=24),
            self.show_messages_button,
            self.undo_button,
        )
        self.table.current_item_changed.connect(self._update_buttons)
        self.table.activated.connect(self._show_messages)
        self._update_buttons()

    def reload_content(self) -> None:
        library = self.session.library
        self.lookup.submit(lambda _: _load_entries(library), self._show_entries)

    def _show_entries(self, entries: list[HistoryEntry]) -> None:
        self._empty_label.setVisible(not entries)
        self.table.set_items(entries, key=lambda entry: (entry.id, entry.move is None, entry.rule is None))

    def _update_buttons(self) -> None:
        entry = self.table.current_item
        self.show_messages_button.setEnabled(entry is not None and entry.rule is None)
        # A move starts only from the dialog that lists its messages, so it cannot be redone here.
        self.undo_button.setEnabled(entry is not None and not (entry.move and entry.is_undone))
        self.undo_button.setText("Do again" if entry and entry.is_undone and not entry.move else "Take back")

    def _toggle_undone(self) -> None:
        if (entry := self.table.current_item) and entry.move:
            self.session.move_revert_requested.emit(entry.move)
        elif entry and entry.rule:
            self.session.set_rule_undone(entry.rule, not entry.is_undone)
        elif entry:
            self.session.set_batch_undone(not entry.is_undone, entry.id)

    def _show_messages(self) -> None:
        if (entry := self.table.current_item) and entry.rule is None:
            session = self.session
            read_ids = move_execution.read_move_message_ids if entry.move else history.find_batch_message_ids
            Lookup(session.jobs, self).submit(
                lambda _: read_ids(session.library, entry.id),
                lambda message_ids: session.view_requested.emit(
                    views.build_selection_view(
                        entry.description, date_text.format_full_date_time(entry.time), message_ids
                    )
                ),
            )
