"""Sender routing rules on the History page."""

from collections.abc import Sequence

import pytest

from nbdesk.gui.dialogs.folder_move_dialog import FolderMoveDialog
from nbdesk.gui.pages.history_page import HistoryEntry, HistoryPage
from nbdesk.gui.pages.senders_page import SendersPage
from tests.gui.driver import GuiDriver, Launch
from tests.gui.test_keep_clean import launch_with_keep_clean
from tests.support.dovecot_user import DovecotUser
from tests.support.newsletters import build_newsletter
from tests.support.sync_helpers import no_delays_or_keyring  # noqa: F401

pytestmark = pytest.mark.imap

SENDER = "post@news.example"


@pytest.fixture
def user(launch: Launch, imap_user: DovecotUser) -> GuiDriver:
    """Start nbdesk with Keep it clean on and one newsletter from `SENDER` in the Inbox."""
    imap_user.add_messages("INBOX", [build_newsletter("<https://news.example/u>", f"News <{SENDER}>", day=1)])
    return launch_with_keep_clean(launch, imap_user)


def select_sender(user: GuiDriver) -> SendersPage:
    """Select `SENDER` on the Senders page, and return the page."""
    user.navigate_to("senders")
    page = user.get_page(SendersPage)
    user.click_row(page.table, list(page.table.items).index(page.table.rows.senders.keys.index(SENDER)))
    return page


def move_with_rule(user: GuiDriver, folder_name: str) -> None:
    """Move the mail of `SENDER` to the new folder `folder_name`, and add a routing rule."""
    user.click(select_sender(user).move_button)
    user.select_option(user.get_dialog(FolderMoveDialog).folder_combo, "A new folder")
    user.type_text(folder_name)
    user.click("Also file")
    user.click_primary_button()


def get_rule_folder(user: GuiDriver) -> str:
    """Return the target folder of the routing rule for `SENDER`, or an empty string."""
    (source,) = user.library.snapshot.contents.sources
    return source.folders.get(source.settings.filed_senders.get(SENDER), "").partition("/")[2]


def toggle_history_row(user: GuiDriver, prefix: str) -> Sequence[HistoryEntry]:
    """Undo or redo the newest History row that starts with `prefix`, and return all rows."""
    user.navigate_to("history")
    page = user.get_page(HistoryPage)
    user.click_row(
        page.table,
        [history_row.description.startswith(prefix) for history_row in page.table.items].index(True),
    )
    user.click(page.undo_button)
    return page.table.items


def test_reverting_a_move_restores_the_previous_rule(user: GuiDriver) -> None:
    move_with_rule(user, "First")
    move_with_rule(user, "Second")
    assert get_rule_folder(user) == "Second"
    history_rows = toggle_history_row(user, "Moved 1 message to Second")
    assert get_rule_folder(user) == "First"
    assert [history_row.is_undone for history_row in history_rows if history_row.rule] == [True, False]
    assert "the rule for new mail is taken back too" in user.get_visible_text()
    toggle_history_row(user, "Moved 1 message to First")
    assert get_rule_folder(user) == ""


def test_rule_without_a_move_and_stopping_have_history_rows(user: GuiDriver) -> None:
    move_with_rule(user, "First")
    toggle_history_row(user, f"New rule: file new mail from {SENDER} in First")
    assert get_rule_folder(user) == ""
    move_with_rule(user, "First")
    assert "Nothing was moved. New rule" in user.get_visible_text() and get_rule_folder(user) == "First"
    user.click("Take back")
    assert get_rule_folder(user) == ""
    toggle_history_row(user, "New rule")
    user.click(select_sender(user).rules_button)
    user.click_popup_item("Stop filing")
    assert get_rule_folder(user) == ""
    toggle_history_row(user, f"Stopped filing new mail from {SENDER}")
    assert get_rule_folder(user) == "First"
