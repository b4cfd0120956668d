"""The Overview card for Keep it clean: account statuses, and activity since the window was last open."""

from nbdesk.core.arrays import Int64s
from nbdesk.core.text import format_count
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.session import Session
from nbdesk.gui.widgets.controls import (
    Button,
    ElidedLabel,
    LayoutItem,
    Panel,
    TextLabel,
    create_hbox,
    create_vbox,
)
from nbdesk.library.snapshot import Snapshot
from nbdesk.presentation.keep_clean_text import (
    format_account_status,
    format_status_headline,
    format_status_reason,
    get_remedy_text,
)
from nbdesk.services.explain.recent_activity import RecentActivity
from nbdesk.services.search import views
from nbdesk.services.sync.account_status import AccountState, AccountStatus

DESCRIPTION_TEXT = "Move new spam to Junk as it arrives, and learn from what you move in your mail program."
SINCE_LAST_VISIT_TEXT = "Since your last visit"


class AccountRow(Panel):
    """One account's name, state and remedy. With `has_headline=False`, the card's title gives the state."""

    def __init__(self, session: Session, status: AccountStatus, *, has_headline: bool) -> None:
        self.remedy_button = Button(get_remedy_text(status), lambda: session.remedy_requested.emit(status))
        if status.state not in (AccountState.ON, AccountState.OFF):
            self.remedy_button.set_role("primary")
        labels = [ElidedLabel(status.source.name, "strong")] if len(session.account_statuses) > 1 else []
        text = format_account_status(status) if has_headline else format_status_reason(status)
        text_labels = [TextLabel(text, "muted", wrap=True)] if text else []
        super().__init__(
            create_vbox(*labels, *text_labels, None, 6, create_hbox(self.remedy_button, None), spacing=4)
        )


class KeepCleanCard(Panel):
    """Shows an `AccountRow` per account, and links to the messages moved, routed or predicted ham in Junk."""

    def __init__(self, session: Session, commands: CommandRegistry) -> None:
        self._session, self._commands = session, commands
        self._activity: RecentActivity | None = None
        self._message_ids_by_link: dict[Button, Int64s] = {}
        self.title_label, self.summary_label = (
            TextLabel("", "title", wrap=True),
            TextLabel("", "muted", wrap=True),
        )
        self.moved_link = Button(
            "", lambda: self._show_link_messages("Moved to Junk", self.moved_link), "link"
        )
        self.routed_link = Button(
            "", lambda: self._show_link_messages("Filed on arrival", self.routed_link), "link"
        )
        self.ham_in_junk_link = Button(
            "", lambda: self._show_link_messages("Wanted, in Junk", self.ham_in_junk_link), "link"
        )
        add_account_button = Button("Add your mail account…", commands["add_account"])
        self.account_rows: list[AccountRow] = []
        self._rows_layout = create_vbox(spacing=14)
        link_rows = (
            create_hbox(link, None) for link in (self.moved_link, self.routed_link, self.ham_in_junk_link)
        )
        self._add_account_panel = Panel(
            create_vbox(None, 6, create_hbox(add_account_button, None), spacing=4)
        )
        self._rows_layout.addWidget(self._add_account_panel)
        items: tuple[LayoutItem, ...] = (self.title_label, self.summary_label, *link_rows, self._rows_layout)
        super().__init__(
            create_vbox(*items, spacing=4, margins=(20, 16), stretch_item=self._rows_layout), "card"
        )
        session.statuses_changed.connect(self._show_statuses)
        self._show_statuses()

    def _show_link_messages(self, title: str, link: Button) -> None:
        self._session.view_requested.emit(
            views.build_selection_view(title, SINCE_LAST_VISIT_TEXT, self._message_ids_by_link[link])
        )

    def show_activity(self, snapshot: Snapshot, activity: RecentActivity) -> None:
        """Update the links and summary from `activity`. Hide the card if no account can be added."""
        self._activity = activity
        self._message_ids_by_link = {
            self.moved_link: activity.moved_ids,
            self.routed_link: activity.routed_ids,
            self.ham_in_junk_link: activity.ham_in_junk_ids,
        }
        self.moved_link.setText(f"{format_count(len(activity.moved_ids), 'message')} moved to Junk")
        self.ham_in_junk_link.setText(
            f"{format_count(len(activity.ham_in_junk_ids), 'wanted message')} turned up in Junk"
        )
        self.routed_link.setText(f"{format_count(len(activity.routed_ids), 'message')} filed")
        self.routed_link.setVisible(bool(len(activity.routed_ids)))
        self.moved_link.setVisible(bool(len(activity.moved_ids)))
        self.ham_in_junk_link.setVisible(
            bool(snapshot.contents.keep_clean_sources and len(activity.ham_in_junk_ids))
        )
        self._show_summary()
        self.setVisible(self._commands["add_account"].isEnabled())

    def _show_statuses(self) -> None:
        statuses = self._session.account_statuses.values()
        headlines = {format_status_headline(status) for status in statuses}
        is_enabled = any(status.state != AccountState.OFF for status in statuses)
        self.title_label.setText(min(headlines) if is_enabled and len(headlines) == 1 else "Keep it clean")
        for account_row in self.account_rows:
            account_row.hide()
            account_row.deleteLater()
        self.account_rows = [
            AccountRow(self._session, status, has_headline=len(headlines) > 1) for status in statuses
        ]
        for account_row in self.account_rows:
            self._rows_layout.addWidget(account_row)
        self._add_account_panel.setVisible(not statuses)
        self._show_summary()

    def _show_summary(self) -> None:
        states = {status.state for status in self._session.account_statuses.values()}
        if states <= {AccountState.OFF}:
            text = DESCRIPTION_TEXT
        elif self._activity and any(map(len, self._activity)):
            text = f"{SINCE_LAST_VISIT_TEXT}:"
        else:
            text = (
                f"{SINCE_LAST_VISIT_TEXT}, no new spam has had to be moved."
                if states == {AccountState.ON}
                else ""
            )
        self.summary_label.set_text_or_hide(text)
