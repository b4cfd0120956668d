"""The Senders page: sorting, search, bulk labels, rules, unsubscribing and archiving."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, Qt
from pytestqt.modeltest import ModelTester

from nbdesk.core.enums import Label
from nbdesk.gui.dialogs import unsubscribe_dialog
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.dialogs.unsubscribe_dialog import UnsubscribeDialog
from nbdesk.gui.pages.history_page import HistoryPage
from nbdesk.gui.pages.senders_page import SendersPage
from nbdesk.gui.pages.senders_table import (
    KIND_COLUMN,
    MESSAGES_COLUMN,
    NAME_COLUMN,
    UNSUBSCRIBE_COLUMN,
    SendersTable,
)
from nbdesk.library.contents import UNSUBSCRIBED_KEY, UnsubscribeRequest
from nbdesk.library.library import Library
from nbdesk.services.importing.sample_library import get_sample_library_path
from nbdesk.services.moves import folder_routing
from nbdesk.storage import settings
from tests.gui.driver import GuiDriver, Launch
from tests.gui.test_appearance import assert_fits_screen, launch_with_large_text  # noqa: F401
from tests.gui.test_live_sources import add_account
from tests.services.test_senders import import_mixed_mailbox
from tests.support.dovecot_user import DovecotUser, ServerMessage
from tests.support.forged_mail import (
    SHOP_SENDER,
    build_sender_history,
    build_shop_message,
    import_mailbox_and_train,
    make_failing_auth_results,
)
from tests.support.mail_builders import get_labels_by_id
from tests.support.newsletters import build_newsletter, run_unsubscribe_server
from tests.support.sync_helpers import no_delays_or_keyring  # noqa: F401

CONTROL_MODIFIER, SHIFT_MODIFIER = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier

type LaunchOnSenders = Callable[..., tuple[GuiDriver, SendersTable]]


@pytest.fixture
def launch_on_senders(launch: Launch, tmp_path: Path) -> LaunchOnSenders:
    """Return a function that fills a library with `populate` and starts nbdesk on the Senders page."""

    def start_program(
        populate: Callable[[Library], object] = import_mixed_mailbox,
    ) -> tuple[GuiDriver, SendersTable]:
        with Library(tmp_path / "test.nbdesk") as library:
            populate(library)
        user = launch(library.path)
        user.click("See the senders")
        return user, user.get_page(SendersPage).table

    return start_program


def get_column_texts(table: SendersTable, column: int) -> list[str]:
    return [table.model().index(row, column).data() for row in range(len(table.items))]


def get_selected_names(table: SendersTable) -> list[str]:
    return [table.rows.senders.get_display_name(sender) for sender in table.selected_senders]


def click_column_header(user: GuiDriver, table: SendersTable, column: int) -> None:
    header = table.horizontalHeader()
    user.click(header.viewport(), QPoint(header.sectionViewportPosition(column) + 30, 10))


def test_senders_can_be_sorted_searched_and_opened(
    launch_on_senders: LaunchOnSenders, qtmodeltester: ModelTester
) -> None:
    user, table = launch_on_senders()
    qtmodeltester.check(table.model())
    assert get_column_texts(table, MESSAGES_COLUMN) == list("654321")
    assert get_column_texts(table, UNSUBSCRIBE_COLUMN) == ["Unsubscribe…", *[""] * 5]
    user.click_row(table, 0)
    user.click_row(table, 2, modifier=CONTROL_MODIFIER)
    click_column_header(user, table, MESSAGES_COLUMN)
    assert get_column_texts(table, MESSAGES_COLUMN) == list("123456")
    click_column_header(user, table, NAME_COLUMN)
    assert get_column_texts(table, NAME_COLUMN)[0] == "Allotment list, garden.lists.example"
    assert get_selected_names(table) == ["Allotment list", "Garden News"]
    user.click("Show mail")
    assert len(user.mail_page.message_list.ids) == 10

    user.navigate_to("senders")
    user.press_keys("S", "H", "A", "Y", "M")
    assert get_labels_by_id(user.library) == {} and not user.dialog
    user.click(user.get_page(SendersPage).search_field)
    user.type_text("keller")
    assert get_column_texts(table, KIND_COLUMN) == ["You write to them"]
    user.type_text("x")
    assert "No sender matches" in user.get_visible_text()


def test_bulk_labels_and_rules_undo_in_one_step_and_keep_selection(
    launch_on_senders: LaunchOnSenders,
) -> None:
    user, table = launch_on_senders()
    page = user.get_page(SendersPage)
    user.click_row(table, 2)
    user.click_row(table, 4, modifier=SHIFT_MODIFIER)
    previous_selection = get_selected_names(table)
    user.click(page.label_button)
    user.click_popup_item("Label their mail spam")
    assert (
        len(get_labels_by_id(user.library)) == 9 and get_column_texts(table, KIND_COLUMN)[2:5] == ["Spam"] * 3
    )
    user.press_keys("Ctrl+Z")
    user.click(page.rules_button)
    user.click_popup_item("Always ham from 2 addresses")
    assert set(user.library.snapshot.contents.sender_rules) == {
        "orders@bookshop.example",
        "anna@freepost.example",
    }
    assert "a list with several writers gets none" in user.get_visible_text()
    assert get_column_texts(table, KIND_COLUMN)[2:4] == ["Mailing list", "Always ham"]
    user.press_keys("Ctrl+Z")
    assert (get_labels_by_id(user.library), user.library.snapshot.contents.sender_rules) == ({}, {})
    assert get_selected_names(table) == previous_selection
    user.click("Archive 6")
    assert user.get_dialog(Dialog).windowTitle() == "This mail is not on a server"


def test_bulk_ham_label_excludes_warned_mail(launch_on_senders: LaunchOnSenders) -> None:
    forged_message = build_shop_message(SHOP_SENDER, make_failing_auth_results(policy="reject"))
    user, table = launch_on_senders(
        lambda library: import_mailbox_and_train(library, Inbox=[*build_sender_history(), forged_message])
    )
    user.click_row(table, 0)
    user.click("Label")
    user.click_popup_item("Label their mail ham")
    assert [label for label, _ in get_labels_by_id(user.library).values()] == [Label.HAM] * 12
    assert "Left out 1 with a warning" in user.get_visible_text()


def test_mail_after_unsubscribing_is_counted(launch_on_senders: LaunchOnSenders) -> None:
    user, table = launch_on_senders()
    request_timestamp = 1_767_441_600  # 3 January 2026
    with user.library.write_and_refresh() as connection:
        settings.write_setting(
            connection, UNSUBSCRIBED_KEY, {"post@news.example": UnsubscribeRequest(request_timestamp, True)}
        )
    user.wait_until_idle()
    status_text = get_column_texts(table, UNSUBSCRIBE_COLUMN)[0]
    assert status_text.startswith("Unsubscribed ") and status_text.endswith("; 3 since")


def test_large_text_fits_senders_page(launch_with_large_text: Launch) -> None:  # noqa: F811
    user = launch_with_large_text(get_sample_library_path())
    user.navigate_to("senders")
    table = user.get_page(SendersPage).table
    user.press_keys("Ctrl+A")
    assert len(table.selected_senders) == len(table.items) > 50
    assert_fits_screen(user)
    assert not table.horizontalScrollBar().isVisible() and table.columnWidth(NAME_COLUMN) > 250


@pytest.mark.imap
def test_top_five_senders_are_unsubscribed_and_archived(
    launch: Launch, imap_user: DovecotUser, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def fetch_inbox() -> Counter[ServerMessage]:
        return Counter(imap_user.fetch_messages("INBOX").values())

    with run_unsubscribe_server(tmp_path) as server:
        monkeypatch.setattr(unsubscribe_dialog, "NETWORK_CONFIG", server.network)
        imap_user.add_messages("INBOX", build_sender_history(), [r"\Seen"])
        for number, message_count in enumerate((20, 2, 18, 16, 15, 14)):
            unsubscribe_header = f"<{server.url}/{number}>"
            sender = f"News {number} <post{number}@news.example>"
            imap_user.add_messages(
                "INBOX",
                [build_newsletter(unsubscribe_header, sender, day=day) for day in range(message_count)],
            )
        original_inbox, user = fetch_inbox(), launch()
        add_account(user, imap_user)
        user.click("Add")
        assert (
            "6 newsletters make up 83% of your Inbox, and you never open 6 of them."
            in user.get_visible_text()
        )
        user.click("See the senders")
        page = user.get_page(SendersPage)
        table = page.table
        user.click_row(table, 0)
        user.click_row(table, 4, modifier=SHIFT_MODIFIER)
        user.click("Unsubscribe")
        user.click("Send 5 requests")
        assert sorted(path for path, *_ in server.received) == ["/0", "/2", "/3", "/4", "/5"]
        user.click("Close")
        assert all(
            text.startswith("Unsubscribed") for text in get_column_texts(table, UNSUBSCRIBE_COLUMN)[:5]
        )
        user.click("Archive 83")
        user.click("Move 83 messages")
        assert (fetch_inbox().total(), len(imap_user.fetch_messages("Archive"))) == (20, 83)
        assert len(table.selected_senders) == 5 and not page.archive_button.isEnabled()

        user.click_row(table, 7, UNSUBSCRIBE_COLUMN)
        assert [row.plan.summary.sender_name for row in user.get_dialog(UnsubscribeDialog).sender_rows] == [
            "News 1"
        ]
        user.press_keys("Escape")
        assert len(table.selected_senders) == 5 and len(server.received) == 5

    (source,) = user.library.snapshot.contents.sources
    folder_routing.add_sender_route(user.library, source.id, ["post0@news.example"], "Archive")
    user.wait_until_idle()
    assert get_column_texts(table, KIND_COLUMN)[0] == "Newsletter, New mail to Archive"
    user.click(page.rules_button)
    user.click_popup_item("Stop filing")
    assert get_column_texts(table, KIND_COLUMN)[0] == "Newsletter"

    user.navigate_to("history")
    history_table = user.get_page(HistoryPage).table
    user.click_row(
        history_table, [history_row.move is not None for history_row in history_table.items].index(True)
    )
    user.click("Take back")
    assert fetch_inbox() == original_inbox
