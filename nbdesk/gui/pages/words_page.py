"""The Words page: the model's word and structural features, ordered by weight."""

from PySide6.QtGui import QColor

from nbdesk.core.text import format_count
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.pages.page import Page
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import (
    Button,
    TextLabel,
    ValueComboBox,
    create_hbox,
    create_line_edit,
    create_vbox,
)
from nbdesk.gui.widgets.table_view import ItemTable, TableColumn
from nbdesk.library.change_set import ChangeSet
from nbdesk.presentation.evidence_tree import STRUCTURAL_TITLE
from nbdesk.presentation.model_text import format_missing_labels
from nbdesk.presentation.view_text import build_feature_view
from nbdesk.services.explain import explanation, feature_list
from nbdesk.services.explain.feature_list import TermCache, WeightedTerm

FILTER_OPTIONS = {
    "all": "All, words first",
    "spam": "For spam",
    "ham": "For ham",
    "facts": STRUCTURAL_TITLE,
    "ignored": "Ignored",
}
"""The text of each option of the filter combo box, by key."""


class WordsPage(Page):
    """Lists and searches the features, with buttons to show a feature's messages and to ignore it."""

    depends_on = ChangeSet.MODEL

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._glossary, self._exact_match_lookup = TermCache(session.library), Lookup(session.jobs, self)
        self._top_features: list[WeightedTerm] = []
        self.search_field, self.filter_box = (
            create_line_edit("Find a word"),
            ValueComboBox("Show", FILTER_OPTIONS),
        )
        self.search_field.setMinimumWidth(self.fontMetrics().averageCharWidth() * 30)
        self.search_field.setClearButtonEnabled(True)
        self.status_label = TextLabel("", "small")
        self.table = ItemTable[WeightedTerm](
            "Clues",
            [
                TableColumn("Word or sign", lambda feature: feature.text),
                TableColumn("Points to", self._format_direction, 10, get_color=self._get_direction_color),
                TableColumn(
                    "Strength",
                    lambda feature: self._get_text_unless_ignored(feature, f"{abs(feature.weight):.2f}"),
                    10,
                    is_numeric=True,
                ),
                TableColumn(
                    "In your spam",
                    lambda feature: self._get_text_unless_ignored(feature, f"{feature.spam_count:,}"),
                    13,
                    is_numeric=True,
                ),
                TableColumn(
                    "In your ham",
                    lambda feature: self._get_text_unless_ignored(feature, f"{feature.ham_count:,}"),
                    13,
                    is_numeric=True,
                ),
            ],
        )
        self.show_messages_button = Button("Show messages", self._show_messages)
        self.ignore_button = Button("Ignore", self._toggle_ignored)
        body = create_vbox(
            create_hbox(self.search_field, self.filter_box, None, self.status_label),
            self.table,
            margins=24,
            spacing=12,
        )
        self.build_layout(
            "Words",
            "What the model has learned to look for",
            body,
            self.show_messages_button,
            self.ignore_button,
        )
        self.search_field.textChanged.connect(self._apply_filter)
        self.filter_box.activated.connect(self._apply_filter)
        self.table.current_item_changed.connect(self._update_buttons)
        self.table.activated.connect(self._show_messages)
        self._update_buttons()

    def _is_ignored(self, feature: WeightedTerm) -> bool:
        return feature.text in self.session.snapshot.contents.preferences.ignored

    def _get_text_unless_ignored(self, feature: WeightedTerm, text: str) -> str:
        return "" if self._is_ignored(feature) else text

    def _format_direction(self, feature: WeightedTerm) -> str:
        return (
            "Ignored"
            if self._is_ignored(feature)
            else "Spam"
            if feature.weight > 0
            else "Ham"
            if feature.weight
            else ""
        )

    def _get_direction_color(self, feature: WeightedTerm) -> QColor | str:
        return (
            theme.get_colors().muted
            if self._is_ignored(feature)
            else theme.get_class_color(feature.weight, "text")
        )

    def reload_content(self) -> None:
        snapshot = self.session.snapshot
        self.status_label.setText("Reading your mail…")
        if snapshot.training_result.matrix is not None:
            self.lookup.submit(
                lambda progress: self._glossary.list_strongest_terms(snapshot, progress),
                self._on_features_loaded,
            )

    def _on_features_loaded(self, top_features: list[WeightedTerm]) -> None:
        self._top_features = top_features
        self._apply_filter()

    def _apply_filter(self) -> None:
        """Filter the loaded features at once, then look up exact matches, which may not be among them."""
        snapshot, query = self.session.snapshot, self.search_field.text().strip().lower()
        self._exact_match_lookup.cancel()
        self._populate_table([])
        if query and self.filter_box.value != "ignored":
            self._exact_match_lookup.submit(
                lambda _: self._glossary.find_term(snapshot, query), self._populate_table
            )

    def _populate_table(self, exact_matches: list[WeightedTerm]) -> None:
        snapshot = self.session.snapshot
        query = self.search_field.text().strip().lower()
        filter_key = self.filter_box.value
        ignored_features = list(
            map(WeightedTerm, feature_list.get_ignored_terms(snapshot.contents.preferences).values())
        )
        active_features = {
            feature.text: feature
            for feature in (*exact_matches, *self._top_features)
            if not self._is_ignored(feature)
        }.values()
        filtered_features = {
            "all": [*ignored_features, *active_features],
            "spam": [feature for feature in active_features if feature.weight > 0],
            "ham": [feature for feature in active_features if feature.weight < 0],
            "facts": [feature for feature in active_features if feature.term.is_structural],
            "ignored": ignored_features,
        }[filter_key]
        self.table.set_items(
            [feature for feature in filtered_features if query in feature.text.lower()],
            key=lambda feature: feature.text,
        )
        self.status_label.setText(
            format_missing_labels(snapshot) or format_count(len(self.table.items), "clue")
        )

    def _update_buttons(self) -> None:
        feature = self.table.current_item
        self.show_messages_button.setEnabled(feature is not None)
        self.ignore_button.setEnabled(feature is not None)
        self.ignore_button.setText("Bring back" if feature and self._is_ignored(feature) else "Ignore")

    def _toggle_ignored(self) -> None:
        library, feature = self.session.library, self.table.current_item
        if feature and self._is_ignored(feature):
            self.session.jobs.submit_write(lambda: feature_list.restore_term(library, feature.text))
        elif feature:
            self.session.jobs.submit_write(
                lambda: feature_list.ignore_term(library, feature.text, feature.term.keys)
            )

    def _show_messages(self) -> None:
        if feature := self.table.current_item:
            session, snapshot = self.session, self.session.snapshot
            Lookup(session.jobs, self).submit(
                lambda _: explanation.compute_feature_usage(snapshot, feature.term.match_keys),
                lambda usage: session.view_requested.emit(
                    build_feature_view(feature.text, usage.ids if usage else [])
                ),
            )
