"""The mail page's right column: the verdict on one message and the evidence for it."""

from dataclasses import dataclass, replace

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QStackedWidget

from nbdesk.classifier.evidence import Evidence
from nbdesk.classifier.message_classifier import Classification
from nbdesk.core.arrays import compute_probability
from nbdesk.core.enums import Label, LabelOrigin, get_label_name
from nbdesk.core.text import sanitize_line
from nbdesk.features.descriptions import Feature
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.mail.evidence_rows import EvidenceTree
from nbdesk.gui.mail.influential_labels import InfluentialLabelList
from nbdesk.gui.mail.verdict_header import VerdictHeader
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import (
    Button,
    EmptyState,
    Panel,
    TextLabel,
    create_hbox,
    create_vbox,
    format_button_text,
    retain_size_when_hidden,
)
from nbdesk.library.snapshot import Snapshot
from nbdesk.presentation.evidence_tree import select_highlights
from nbdesk.presentation.feature_text import format_feature_usage
from nbdesk.presentation.model_text import format_missing_labels
from nbdesk.presentation.reason_text import format_spam_probability
from nbdesk.presentation.view_text import build_feature_view
from nbdesk.records.messages import MessageSummary
from nbdesk.services.explain import explanation, feature_list
from nbdesk.services.explain.explanation import FeatureUsage, StoredMessageFeatures
from nbdesk.services.reading.message_loading import LoadedMessage
from nbdesk.services.search import views

CONTENT_MARGINS = (8, 0)
MIN_PANEL_WIDTH = 220
VERBS_BY_LABEL_ORIGIN = {
    LabelOrigin.ACCEPTED: "accepted this as",
    LabelOrigin.IMPORT: "imported this as",
    LabelOrigin.MOVED: "moved this, which counts as",
    LabelOrigin.PERSON: "labelled this",
}
INFLUENCE_DELAY_MS = 30


@dataclass(frozen=True)
class ExplainedMessage:
    """A message with its classification and evidence, all from one snapshot."""

    snapshot: Snapshot
    loaded_message: LoadedMessage
    classification: Classification | None
    category_evidence: Evidence | None
    is_held_out: bool
    """Whether `classification` comes from a model trained without this message's suspect label."""

    @classmethod
    def build(cls, snapshot: Snapshot, stored_features: StoredMessageFeatures) -> ExplainedMessage:
        """Classify and explain `stored_features` with the models of `snapshot`."""
        arguments = (snapshot, stored_features)
        held_out_classification = explanation.explain_without_label(*arguments)
        classification = held_out_classification or explanation.explain_verdict(*arguments)
        return cls(
            snapshot,
            stored_features.loaded_message,
            classification,
            explanation.explain_category(*arguments),
            bool(held_out_classification),
        )


def _format_label_note(explained: ExplainedMessage, row_index: int) -> str:
    """Return a note on the origin and reliability of the label at `row_index`, or "" if unlabelled."""
    snapshot, message_id = explained.snapshot, explained.loaded_message.summary.id
    labels = snapshot.labels
    if snapshot.is_unlabelled[row_index]:
        return ""
    label_name = get_label_name(int(labels.label[row_index]), snapshot.contents.categories)
    if labels.is_trusted[row_index] and labels.is_category_accepted[row_index]:
        label_name = f"ham, and accepted the category {label_name}"
    origin_text = f"You {VERBS_BY_LABEL_ORIGIN[LabelOrigin(labels.origin[row_index])]} {label_name}"
    if labels.is_contradicted_by_move[row_index]:
        direction = "out of" if label_name == "spam" else "into"
        first_sentence = f"{origin_text}, and later moved it {direction} Junk. Which is right?"
    elif message_id in snapshot.recheck_ids:
        first_sentence = f"{origin_text}. Was that a slip?"
    elif message_id in snapshot.suspected_label_error_ids:
        first_sentence = f"{origin_text}, but your other labels speak against that."
    else:
        first_sentence = f"{origin_text}."
    if explained.is_held_out:
        return f"{first_sentence} This is the view of a model that has not seen that label."
    if not snapshot.is_model_current and message_id not in snapshot.recheck_ids:
        return f"{origin_text}. The model is catching up."
    held_out_score = (
        explanation.get_held_out_score(snapshot, message_id) if labels.is_trusted[row_index] else None
    )
    held_out_text = (
        ""
        if held_out_score is None
        else f" Without it: {format_spam_probability(compute_probability(held_out_score))}."
    )
    return f"{first_sentence} The model has seen the label.{held_out_text}"


class EvidencePanel(QStackedWidget):
    """Shows a message's verdict, feature weights and most influential labels, or a placeholder."""

    highlights_changed = Signal(object)
    """Carries the `Evidence` restricted to the features to highlight, or None."""
    feature_selected = Signal(object)
    """Carries the selected feature's key, or None."""

    def __init__(self, session: Session, commands: CommandRegistry) -> None:
        super().__init__()
        self._session = session
        self.explained_message: ExplainedMessage | None = None
        self._usage: FeatureUsage | None = None
        self._is_category_shown = False
        self._evidence: Evidence | None = None
        self._usage_job, self._influence_job = Lookup(session.jobs, self), Lookup(session.jobs, self)
        # Delay the search for influential labels until the evidence has been painted.
        self._influence_timer = QTimer(self, interval=INFLUENCE_DELAY_MS, singleShot=True)
        self._influence_timer.timeout.connect(self._load_influential_labels)
        self.verdict_header, self.note_label = VerdictHeader(), TextLabel("", "small", wrap=True)
        self.accept_button = Button("", commands["accept"], "small")
        self.confirm_button = Button("Keep  C", commands["confirm"], "small")
        self.unlabel_button = Button("Remove label  U", commands["unlabel"], "small")
        self.category_toggle_button = Button("", self._toggle_category_evidence, "link")
        self._legend_label = TextLabel("", "small", wrap=True)
        self.evidence_tree, self.influential_list = EvidenceTree(), InfluentialLabelList()
        self.feature_name_label = TextLabel("", "strong", wrap=True)
        self.feature_counts_label = TextLabel("", "small", wrap=True)
        self.feature_name_label.setMinimumWidth(1)
        self.show_messages_button = Button("Show messages", self._show_messages_with_feature, "small")
        self.ignore_button = Button("Ignore", self._ignore_feature, "small")
        self._influential_title_label = TextLabel("LEARNED FROM", "caption")
        retain_size_when_hidden(self._influential_title_label)
        header_layout = create_vbox(
            self.verdict_header,
            self.note_label,
            create_hbox(
                self.accept_button,
                self.confirm_button,
                self.unlabel_button,
                None,
                self.category_toggle_button,
                spacing=4,
            ),
            self._legend_label,
            spacing=8,
            margins=CONTENT_MARGINS,
        )
        button_row = create_hbox(self.show_messages_button, self.ignore_button, None)
        self._feature_panel = Panel(
            create_vbox(
                4,
                self.feature_name_label,
                self.feature_counts_label,
                button_row,
                spacing=4,
                margins=CONTENT_MARGINS,
            )
        )
        items = (
            header_layout,
            4,
            self.evidence_tree,
            self._feature_panel,
            8,
            create_hbox(self._influential_title_label, margins=CONTENT_MARGINS),
            self.influential_list,
        )
        self._layout = create_vbox(*items, spacing=3, margins=(10, 14), stretch_item=self.evidence_tree)
        self._content_panel = Panel(self._layout, "page")
        self.empty_state = EmptyState()
        self.addWidget(self.empty_state)
        self.addWidget(self._content_panel)
        theme.subscribe_to_changes(self._update_min_width)
        self.evidence_tree.feature_selected.connect(self._show_feature)
        self.influential_list.message_requested.connect(self._open_influential_message)

    def _update_min_width(self) -> None:
        self.setMinimumWidth(theme.scale_pixels(MIN_PANEL_WIDTH))

    def show_placeholder(self, title: str, text: str = "") -> None:
        """Replace the evidence with a placeholder that shows `title` and `text`."""
        self.explained_message = self._evidence = None
        self._influence_job.cancel()
        self.empty_state.set_message(title, text)
        self.setCurrentWidget(self.empty_state)

    def show_explanation(self, explained: ExplainedMessage) -> None:
        """Show `explained`. The tree is rebuilt only if the message, model or result has changed."""
        snapshot, message_id = explained.snapshot, explained.loaded_message.summary.id
        row_index, classification = snapshot.message_rows.find_row(message_id), explained.classification
        if classification is None or row_index is None:
            missing_labels_text = format_missing_labels(snapshot)
            self.show_placeholder(
                "No verdict yet",
                f"{missing_labels_text}." if missing_labels_text else "The model is still reading this mail.",
            )
            self.highlights_changed.emit(None)
            return
        previous, self.explained_message = self.explained_message, explained
        self.verdict_header.show_verdict(classification)
        self.note_label.set_text_or_hide(_format_label_note(explained, row_index))
        self._update_buttons(explained, row_index)
        self.setCurrentWidget(self._content_panel)
        is_same_message = previous is not None and previous.loaded_message.summary.id == message_id
        is_same_model = previous is not None and previous.snapshot.training_result is snapshot.training_result
        if (
            previous
            and is_same_message
            and is_same_model
            and previous.classification == classification
            and previous.category_evidence == explained.category_evidence
        ):
            return
        self._is_category_shown &= is_same_message and explained.category_evidence is not None
        selected_feature = self.evidence_tree.selected_feature if is_same_message else None
        # The reason's height determines how many bars fit. Lay it out first to build them only once.
        self.evidence_tree.show_evidence(None)
        self._layout.activate()
        self._show_evidence(selected_feature)
        if not is_same_message:
            self._show_influential_labels([])
        self._influence_job.cancel()
        self._influence_timer.start()

    def _load_influential_labels(self) -> None:
        if explained := self.explained_message:
            arguments = (self._session.library, explained.snapshot, explained.loaded_message.summary.id)
            self._influence_job.submit(
                lambda _: explanation.find_influential_labels(*arguments), self._show_influential_labels
            )

    def _update_buttons(self, explained: ExplainedMessage, row_index: int) -> None:
        snapshot = explained.snapshot
        is_unlabelled = bool(snapshot.is_unlabelled[row_index])
        suggested_label = int(snapshot.suggested_categories[row_index])
        self.accept_button.setText(
            "Accept as "
            f"{format_button_text(get_label_name(suggested_label, snapshot.contents.categories)[:14])}  A"
        )
        self.accept_button.setVisible(suggested_label != Label.NONE)
        self.confirm_button.setVisible(
            explanation.is_suspected_label_error(snapshot, explained.loaded_message.summary.id)
        )
        self.unlabel_button.setVisible(not is_unlabelled and suggested_label == Label.NONE)
        self.category_toggle_button.setVisible(explained.category_evidence is not None)

    def _toggle_category_evidence(self) -> None:
        self._is_category_shown = not self._is_category_shown
        self._show_evidence(None)

    def _show_evidence(self, selected_feature: Feature | None) -> None:
        explained = self.explained_message
        if (
            explained
            and explained.classification
            and (
                evidence := explained.category_evidence
                if self._is_category_shown
                else explained.classification.evidence
            )
        ):
            self.category_toggle_button.setText("Why ham?" if self._is_category_shown else "Why there?")
            negative_class, positive_class = (
                sanitize_line(class_name, 30) for class_name in evidence.class_names
            )
            self._legend_label.set_text_or_hide(
                f"Orange speaks for {positive_class}, and blue for {negative_class}."
                * self._is_category_shown
            )
            self._evidence = evidence
            self.evidence_tree.show_evidence(evidence, explained.classification.warnings)
            self._show_feature(None)
            if selected_feature:
                self.evidence_tree.select_feature(selected_feature.key)

    def _show_feature(self, feature: Feature | None) -> None:
        """Highlight `feature` and load its usage counts. None hides the feature panel."""
        self._usage = None
        self._usage_job.cancel()
        self.show_messages_button.setEnabled(False)
        self._feature_panel.setVisible(feature is not None)
        if evidence := self._evidence:
            highlighted = select_highlights(evidence)
            highlighted += (
                [pair for pair in evidence.features if pair[0] is feature and pair not in highlighted]
                if feature
                else []
            )
            self.highlights_changed.emit(replace(evidence, feature_override=highlighted))
        self.feature_selected.emit(feature.key if feature else None)
        if feature and self.explained_message:
            snapshot = self.explained_message.snapshot
            self.feature_name_label.setText(sanitize_line(feature.text, 120))
            self.feature_counts_label.setText("Counting…")
            self._usage_job.submit(
                lambda _: explanation.compute_feature_usage(snapshot, feature.match_keys), self._show_usage
            )

    def _show_usage(self, usage: FeatureUsage | None) -> None:
        self._usage = usage
        if usage:
            self.show_messages_button.setEnabled(True)
            self.feature_counts_label.setText(format_feature_usage(usage))

    def _show_messages_with_feature(self) -> None:
        if self._usage and (feature := self.evidence_tree.selected_feature):
            self._session.view_requested.emit(build_feature_view(feature.text, self._usage.ids))

    def _ignore_feature(self) -> None:
        if self._evidence and (feature := self.evidence_tree.selected_feature):
            session, keys = self._session, self._evidence.attribution.get_source_keys(feature)
            status_message = f"Ignoring “{feature.text}”. Words can bring it back."
            session.jobs.submit_write(
                lambda: feature_list.ignore_term(session.library, feature.text, keys),
                lambda _: session.status_posted.emit(status_message, ""),
            )

    def _show_influential_labels(self, messages: list[tuple[MessageSummary, int]]) -> None:
        self.influential_list.set_messages(messages)
        self._influential_title_label.setVisible(bool(messages))

    def _open_influential_message(self, message_id: int) -> None:
        if self.explained_message:
            summary = self.explained_message.loaded_message.summary
            ids = [summary.id, *self.influential_list.ids]
            description = f"“{summary.subject}” and the labels behind its verdict"
            self._session.view_requested.emit(
                views.build_selection_view("Learned from", description, ids, initial_message_id=message_id)
            )
