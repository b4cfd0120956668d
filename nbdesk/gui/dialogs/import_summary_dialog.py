"""Dialog with an import's counts and its skipped and failed items."""

from collections.abc import Sequence
from pathlib import PurePath

from PySide6.QtWidgets import QWidget

from nbdesk.core.text import format_count, sanitize_text
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import Panel, TextLabel, create_hbox, create_vbox
from nbdesk.gui.widgets.table_view import ItemTable, TableColumn
from nbdesk.mailboxes.items import ImportIssue
from nbdesk.presentation.import_text import format_issue_location
from nbdesk.records.sources import ImportSummary, Source
from nbdesk.services.importing import file_import

UNFINISHED_TEXT = "This import did not finish. Import it again to bring in the rest; nothing will be doubled."
UNFINISHED_SYNC_TEXT = (
    "Not all of its mail has come in yet. Refresh brings in the rest; nothing will be doubled."
)


def _build_count_card(item_count: int, name: str) -> Panel:
    labels = TextLabel(f"{item_count:,}", "title", centered=True), TextLabel(name, "small", centered=True)
    return Panel(create_vbox(*labels, spacing=0, margins=(18, 10)), "card")


def _format_short_location(issue: ImportIssue) -> str:
    return ", ".join(filter(None, (PurePath(issue.path).name, issue.position)))


class ImportSummaryDialog(Dialog):
    """Shows the combined `ImportSummary` of `sources`."""

    def __init__(self, parent: QWidget, session: Session, sources: Sequence[Source]) -> None:
        name = sources[0].name if len(sources) == 1 else format_count(len(sources), "source")
        super().__init__(parent, f"Receipt for {name}", width=760)
        self.import_summary = summary = sum(
            (source.import_summary for source in sources), ImportSummary(finished=True)
        )
        counts_row = create_hbox(_build_count_card(summary.found, "found"), spacing=10)
        for sign, field_name in zip("=+++", ("imported", "duplicates", "skipped", "failed"), strict=True):
            counts_row.addWidget(TextLabel(sign, "muted"))
            counts_row.addWidget(_build_count_card(getattr(summary, field_name), field_name), 1)
        colors = theme.get_colors()
        self.issue_table = ItemTable[ImportIssue](
            "Skipped and failed items",
            [
                TableColumn(
                    "",
                    lambda issue: "Failed" if issue.is_failure else "Skipped",
                    8,
                    get_color=lambda issue: colors.spam_text if issue.is_failure else colors.muted,
                ),
                TableColumn("Where", _format_short_location, 26),
                TableColumn("Why", lambda issue: issue.reason),
            ],
        )
        self.detail_label = TextLabel("Nothing was skipped, and nothing failed.", "small", wrap=True)
        has_issues = bool(summary.skipped + summary.failed)
        self.build_layout(
            counts_row, self.issue_table, self.detail_label, grow=self.issue_table, height=480 * has_issues
        )
        self.issue_table.setVisible(has_issues)
        is_synced = all(source.is_watched or source.is_account for source in sources)
        self.error_label.set_text_or_hide(
            "" if summary.finished else UNFINISHED_SYNC_TEXT if is_synced else UNFINISHED_TEXT
        )
        self.issue_table.current_item_changed.connect(self._show_detail)
        source_ids = [source.id for source in sources]
        if has_issues:
            Lookup(session.jobs, self).submit(
                lambda _: file_import.list_import_issues(session.library, source_ids), self._show_issues
            )
        else:
            self.resize(self.width(), self.minimumSizeHint().height())

    def _show_issues(self, issues: list[ImportIssue]) -> None:
        self.issue_table.set_items(issues)
        self.issue_table.selectRow(0)

    def _show_detail(self) -> None:
        if issue := self.issue_table.current_item:
            self.detail_label.setText(sanitize_text(f"{format_issue_location(issue)}\n{issue.reason}"))
