"""The Overview page, which is shown first: a summary of the mailbox and the suggested next actions."""

from PySide6.QtWidgets import QHBoxLayout, QScrollArea, QWidget

from nbdesk.core.enums import Label, Verdict
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.session import Session
from nbdesk.gui.app.status_bar import ProgressBar
from nbdesk.gui.pages.keep_clean_card import KeepCleanCard
from nbdesk.gui.pages.month_chart import MonthChart
from nbdesk.gui.pages.page import Page
from nbdesk.gui.pages.senders_card import SendersCard
from nbdesk.gui.pages.unconfirmed_moves_card import UnconfirmedMovesCard
from nbdesk.gui.pages.verdict_group_card import VerdictGroupCard
from nbdesk.gui.widgets.controls import Button, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.library.change_set import ChangeSet
from nbdesk.library.snapshot import Snapshot
from nbdesk.presentation.estimate_text import format_accuracy_estimate, format_overview_headline
from nbdesk.presentation.review_text import get_review_advice
from nbdesk.services.explain import overview, recent_activity
from nbdesk.services.explain.overview import MonthlyCounts, VerdictGroupSummary
from nbdesk.services.explain.recent_activity import RecentActivity
from nbdesk.services.review.review_progress import compute_review_progress


def _build_card_row(*cards: QWidget) -> QHBoxLayout:
    layout = create_hbox(spacing=18)
    for card in cards:
        layout.addWidget(card, 1)
    return layout


class OverviewPage(Page):
    """Shows the headline, the cards and the monthly chart."""

    depends_on = ChangeSet.ANY

    def __init__(self, session: Session, commands: CommandRegistry) -> None:
        super().__init__(session)
        self.title_label, self.estimate_label = (
            TextLabel("", "display", wrap=True),
            TextLabel("", "muted", wrap=True),
        )
        self.verdict_cards = [
            VerdictGroupCard(session, commands, verdict) for verdict in (Verdict.SPAM, Verdict.HAM)
        ]
        self.move_cards = [
            UnconfirmedMovesCard(session, label, is_bulk=is_bulk)
            for label, is_bulk in ((Label.SPAM, True), (Label.HAM, True), (Label.SPAM, False))
        ]
        self.review_title_label, self.advice_label = TextLabel("", "title"), TextLabel("", "muted", wrap=True)
        self._review_progress_bar, self.review_button = (
            ProgressBar("Answers given"),
            Button("", commands["review"]),
        )
        review_card = Panel(
            create_vbox(
                self.review_title_label,
                self.advice_label,
                4,
                self._review_progress_bar,
                None,
                6,
                create_hbox(self.review_button, None),
                spacing=4,
                margins=(20, 16),
            ),
            "card",
        )
        self.keep_clean_card, self.senders_card = (
            KeepCleanCard(session, commands),
            SendersCard(session, commands),
        )
        self.month_chart = MonthChart()
        legend_labels = {"ham": TextLabel("■ wanted", "small"), "spam": TextLabel("■ spam", "small")}
        for tone, label in legend_labels.items():
            label.set_tone(tone)
        chart_header = create_hbox(TextLabel("Mail each month", "title"), 4, *legend_labels.values(), None)
        self._month_card = Panel(
            create_vbox(
                chart_header, self.month_chart, spacing=12, margins=(20, 16), stretch_item=self.month_chart
            ),
            "card",
        )
        verdict_row = _build_card_row(*self.verdict_cards)
        action_row = _build_card_row(review_card, self.keep_clean_card, self.senders_card)
        items = (
            create_vbox(self.title_label, self.estimate_label, spacing=4),
            *self.move_cards,
            verdict_row,
            action_row,
            self._month_card,
            None,
        )
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setAccessibleName("Overview")
        scroll_area.setWidget(Panel(create_vbox(*items, spacing=18, margins=(34, 24)), "page"))
        self.setLayout(create_vbox(scroll_area))
        for card in (*self.verdict_cards, *self.move_cards, self.keep_clean_card, self._month_card):
            card.hide()

    def reload_content(self) -> None:
        library, snapshot, last_visit = self.session.library, self.session.snapshot, self.session.last_visit
        self.lookup.submit(
            lambda _: (
                overview.summarize_verdict_groups(library, snapshot),
                overview.count_messages_by_month(snapshot),
                recent_activity.find_recent_activity(library, snapshot, last_visit),
            ),
            lambda results: self._show_results(snapshot, *results),
        )

    def _show_results(
        self,
        snapshot: Snapshot,
        verdict_groups: tuple[VerdictGroupSummary, VerdictGroupSummary],
        months: list[MonthlyCounts],
        activity: RecentActivity,
    ) -> None:
        has_model, review_progress = (
            snapshot.training_result.model is not None,
            compute_review_progress(snapshot),
        )
        self.title_label.setText(format_overview_headline(snapshot))
        self.estimate_label.set_text_or_hide(
            format_accuracy_estimate(snapshot) if has_model or snapshot.is_model_current else ""
        )
        for card, verdict_group in zip(self.verdict_cards, verdict_groups, strict=True):
            card.show_verdict_group(verdict_group)
            card.setVisible(has_model)
        for move_card in self.move_cards:
            move_card.show_moves(snapshot)
        self.review_title_label.setText(
            "Review is done"
            if review_progress.is_done
            else "Make it surer"
            if has_model
            else "Teach it your mail"
        )
        self.advice_label.setText(get_review_advice(review_progress))
        self._review_progress_bar.set_fraction(review_progress.completed_fraction)
        self.review_button.setText("Go on with Review" if review_progress.answer_count else "Start Review")
        self.review_button.set_role("" if has_model else "primary")
        self.keep_clean_card.show_activity(snapshot, activity)
        self.senders_card.reload_summary()
        self.month_chart.show_months(months)
        self._month_card.setVisible(len(months) > 1)
