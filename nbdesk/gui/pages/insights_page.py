"""The Insights page: error estimate, confusion matrices, metrics and charts for the user's mail."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QGridLayout, QScrollArea

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import Label
from nbdesk.gui.app.session import Session
from nbdesk.gui.app.status_bar import ProgressBar
from nbdesk.gui.pages.charts import Chart, ComparisonChart, LearningChart, ScoreChart
from nbdesk.gui.pages.page import Page
from nbdesk.gui.widgets.controls import Button, LayoutItem, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.library.change_set import ChangeSet
from nbdesk.library.snapshot import Snapshot
from nbdesk.ml.evaluation.report import ClassMetrics, EvaluationReport
from nbdesk.presentation import insights_text
from nbdesk.presentation.estimate_text import format_accuracy_estimate
from nbdesk.presentation.insights_text import LibraryEvaluation
from nbdesk.services.review.review_progress import compute_review_progress
from nbdesk.services.search import views
from nbdesk.services.training.model_evaluation import Evaluation

ESTIMATE_METHOD_TEXT = (
    "This is the model's own estimate, from how sure it is of each message. Unsure mail counts by the way "
    "that it leans. The range allows for mistakes that the model cannot see."
)
METRICS = {
    "precision": ("Precision", "Of the mail called this, how much really was"),
    "recall": ("Recall", "Of the mail that really was this, how much was called so"),
    "f1": ("F1", "Precision and recall in one figure"),
}
"""The title and tooltip for each `ClassMetrics` attribute."""

CHART_SPECS = [
    (ScoreChart, "Scores", "Ham is blue and spam orange. Dashes are cut-offs."),
    (LearningChart, "Learning curve", "How often it leans the right way, by number of labels."),
    (ComparisonChart, "Textbook models and the default", "Each dot is one random 70/30 split."),
]
"""The class, title and description of each chart."""


def _build_card(title: str, description: str, body: LayoutItem) -> Panel:
    return Panel(
        create_vbox(
            TextLabel(title, "strong", wrap=True),
            TextLabel(description, "small", wrap=True),
            6,
            body,
            spacing=2,
            margins=16,
            stretch_item=body,
        ),
        "card",
    )


def _build_metrics_grid(metrics_by_label: dict[Label, ClassMetrics]) -> QGridLayout:
    grid = QGridLayout()
    grid.setVerticalSpacing(8)
    grid.setHorizontalSpacing(18)
    for column_index, (label, metrics) in enumerate(metrics_by_label.items(), 1):
        grid.addWidget(TextLabel(Label(label).text.title(), "muted"), 0, column_index)
        for row_index, (attribute, (name, description)) in enumerate(METRICS.items(), 1):
            if column_index == 1:
                grid.addWidget(name_label := TextLabel(name, "muted"), row_index, 0)
                name_label.setToolTip(description)
            grid.addWidget(
                TextLabel(insights_text.format_estimate(getattr(metrics, attribute)), wrap=True),
                row_index,
                column_index,
            )
        grid.addWidget(TextLabel(f"{metrics.message_count:,}"), len(METRICS) + 1, column_index)
    grid.addWidget(TextLabel("Messages", "muted"), len(METRICS) + 1, 0)
    return grid


def _build_table_cards(
    matrix_grid: QGridLayout,
    matrix_title: str,
    metrics_by_label: dict[Label, ClassMetrics],
    metrics_title: str,
    metrics_description: str,
) -> LayoutItem:
    """Return a row of two cards: the confusion matrix `matrix_grid`, and the per-class metrics."""
    cards = create_hbox(spacing=14)
    cards.addWidget(_build_card(matrix_title, "Click a number to see those messages.", matrix_grid), 1)
    cards.addWidget(_build_card(metrics_title, metrics_description, _build_metrics_grid(metrics_by_label)), 1)
    return cards


class InsightsPage(Page):
    """Shows the estimate for the whole mailbox, followed by the cross-validation on the user's labels."""

    depends_on = ChangeSet.MODEL_RETRAINED | ChangeSet.MODEL_STALENESS | ChangeSet.PREFERENCES

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.insights: Evaluation | None = None
        self.charts: list[Chart] = []
        self.cell_buttons: dict[tuple[int, str], Button] = {}
        self._evaluation_layout, self._is_evaluation_requested = create_vbox(), False
        self._busy_label, self._progress_bar = (
            TextLabel("Testing the model…", "small"),
            ProgressBar("Testing"),
        )
        self._progress_bar.setFixedWidth(120)
        self._progress_bar.set_fraction(None)
        self._scroll_area = QScrollArea(widgetResizable=True)
        self._scroll_area.setAccessibleName("Insights")
        self.build_layout(
            "Insights",
            "How good the model is on your mail",
            self._scroll_area,
            self._busy_label,
            self._progress_bar,
        )

    def reload_content(self) -> None:
        snapshot = self.session.snapshot
        should_evaluate = self._is_evaluation_requested or insights_text.has_representative_labels(snapshot)
        self._set_busy(should_evaluate)
        self.lookup.submit(
            lambda _: insights_text.evaluate_library(snapshot),
            partial(self._show_estimate, snapshot, should_evaluate),
        )

    def _set_busy(self, is_busy: bool) -> None:
        self._busy_label.setVisible(is_busy)
        self._progress_bar.setVisible(is_busy)

    def _show_estimate(
        self, snapshot: Snapshot, should_evaluate: bool, table: LibraryEvaluation | None
    ) -> None:
        """Rebuild the page with the estimate and `table`. If `should_evaluate`, start cross-validation."""
        items: list[LayoutItem] = [TextLabel(format_accuracy_estimate(snapshot), "title", wrap=True)]
        if snapshot.training_result.assessment.wrong:
            items.append(TextLabel(ESTIMATE_METHOD_TEXT, "muted", wrap=True))
        if not compute_review_progress(snapshot).is_done:
            review_button = Button(
                "Answer more in Review", lambda: self.session.view_requested.emit(views.REVIEW)
            )
            items.append(create_hbox(review_button, None))
        if table:
            metrics_by_label = {
                Label.HAM: table.confusion_matrix.ham,
                Label.SPAM: table.confusion_matrix.spam,
            }
            matrix_grid = self._build_confusion_matrix(metrics_by_label, ("ham", "spam"), table.find_cell_ids)
            items += [
                14,
                TextLabel(insights_text.format_library_accuracy(table.confusion_matrix), "strong", wrap=True),
            ]
            items.append(
                _build_table_cards(
                    matrix_grid,
                    "Two by two",
                    metrics_by_label,
                    "Classification report",
                    "With 95% intervals.",
                )
            )
        self._evaluation_layout = create_vbox()
        if should_evaluate:
            self.lookup.submit(partial(self.session.training.evaluate_model, snapshot), self._show_evaluation)
        elif snapshot.labels.is_trusted.any():
            button_row = create_hbox(Button("Test on your labels", self.request_evaluation), None)
            items += [14, _build_card("For the curious", insights_text.SAMPLING_CAVEAT_TEXT, button_row)]
        self._scroll_area.setWidget(
            Panel(create_vbox(*items, 14, self._evaluation_layout, None, margins=24), "page")
        )

    def request_evaluation(self) -> None:
        """Run the cross-validation, even if the labels are not representative of the mailbox."""
        self._is_evaluation_requested = True
        self.reload_content()

    def _show_evaluation(self, insights: Evaluation) -> None:
        """Append the cross-validation results, then request the full report for the remaining charts."""
        self.insights, report = insights, insights.report
        self._set_busy(report.enough)
        if caveat := insights_text.get_sampling_caveat(insights.snapshot):
            self._evaluation_layout.addWidget(TextLabel(caveat, "strong", wrap=True))
        self._evaluation_layout.addWidget(
            TextLabel(
                insights_text.format_evaluation_summary(insights), "" if caveat else "strong", wrap=True
            )
        )
        if not (report.ham and report.spam):
            return
        metrics_by_label = {Label.HAM: report.ham, Label.SPAM: report.spam}
        matrix_grid = self._build_confusion_matrix(
            metrics_by_label, ("ham", "unsure", "spam"), insights.get_cell_ids
        )
        metrics_description = "With 95% intervals. Unsure counts as a miss."
        self.charts = [chart_class(report, title) for chart_class, title, _ in CHART_SPECS]
        chart_cards = create_hbox(spacing=14)
        for chart, (_, title, description) in zip(self.charts, CHART_SPECS, strict=True):
            chart_cards.addWidget(_build_card(title, description, chart), 1)
        table_cards = _build_table_cards(
            matrix_grid, "What it called your mail", metrics_by_label, "Measures", metrics_description
        )
        self._evaluation_layout.addLayout(
            create_vbox(
                TextLabel(
                    f"Model: {report.model}, trained afresh on four fifths of those labels at a time.",
                    "muted",
                    wrap=True,
                ),
                table_cards,
                chart_cards,
                spacing=14,
            )
        )
        self.lookup.submit(
            partial(self.session.training.compute_full_report, insights), self._show_full_report
        )

    def _show_full_report(self, report: EvaluationReport) -> None:
        self._set_busy(False)
        for chart in self.charts:
            chart.report = report
            chart.update()

    def _build_confusion_matrix(
        self,
        metrics_by_label: dict[Label, ClassMetrics],
        verdicts: Sequence[str],
        get_cell_ids: Callable[[int, str], Int64s],
    ) -> QGridLayout:
        """Return a grid with a row per label and a column per verdict. Each cell opens its messages."""
        grid = QGridLayout()
        grid.setSpacing(8)
        for column_index, verdict in enumerate(verdicts, 1):
            heading = "Unsure" if verdict == "unsure" else f"Called {verdict}"
            grid.addWidget(TextLabel(heading, "muted", centered=True), 0, column_index)
            grid.setColumnStretch(column_index, 1)
            for row_index, (label, metrics) in enumerate(metrics_by_label.items(), 1):
                message_count = getattr(metrics, f"called_{verdict}")
                if column_index == 1:
                    grid.addWidget(TextLabel(f"Your {label.text}", "muted"), row_index, 0)
                self.cell_buttons[label, verdict] = cell_button = Button(
                    f"{message_count:,}", partial(self._show_cell_messages, get_cell_ids, label, verdict)
                )
                cell_button.setProperty("role", {"ham": "pale-ham", "spam": "pale-spam"}.get(verdict, ""))
                cell_button.setAccessibleName(f"{message_count} of your {label.text} called {verdict}")
                cell_button.setEnabled(message_count > 0)
                grid.addWidget(cell_button, row_index, column_index)
        return grid

    def _show_cell_messages(
        self, get_cell_ids: Callable[[int, str], Int64s], label: Label, verdict: str
    ) -> None:
        title = f"Your {label.text}, called {verdict}"
        self.session.view_requested.emit(
            views.build_selection_view(title, "When tested without its label", get_cell_ids(label, verdict))
        )
