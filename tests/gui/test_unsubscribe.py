"""Unsubscribing from the reader and the unsubscribe dialog, against a local HTTPS server."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest

from nbdesk.core.enums import Label
from nbdesk.gui.dialogs import unsubscribe_dialog
from nbdesk.gui.dialogs.unsubscribe_dialog import UnsubscribeDialog
from nbdesk.library.contents import UNSUBSCRIBED_KEY, UnsubscribeRequest
from nbdesk.library.library import Library
from nbdesk.services.labels import labelling
from nbdesk.services.senders import unsubscribing
from nbdesk.storage import settings
from tests.gui.driver import LEFT_BUTTON, GuiDriver, Launch
from tests.support.forged_mail import build_sender_history, import_mailbox_and_train
from tests.support.newsletters import (
    UNSUBSCRIBE_HOST,
    build_newsletter,
    find_newsletter_id,
    run_unsubscribe_server,
)


@pytest.fixture(autouse=True)
def server(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Any]:
    """Yield a local unsubscribe server that receives all of the dialog's requests."""
    with run_unsubscribe_server(tmp_path) as running_server:
        monkeypatch.setattr(unsubscribe_dialog, "NETWORK_CONFIG", running_server.network)
        yield running_server


@pytest.fixture(autouse=True)
def opened_urls(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """Return the list that collects the URLs passed to the browser or the mail client."""
    urls: list[str] = []
    monkeypatch.setattr(
        QDesktopServices, "openUrl", lambda url: not urls.append(url.toEncoded().data().decode())
    )
    return urls


@pytest.fixture
def launch_with_newsletters(launch: Launch, tmp_path: Path) -> Callable[..., GuiDriver]:
    """Return a function that starts nbdesk with `raw_messages` in the Inbox, and opens that of day 40."""

    def start_program(*raw_messages: bytes) -> GuiDriver:
        with Library(tmp_path / "test.nbdesk") as library:
            import_mailbox_and_train(library, Inbox=[*build_sender_history(), *raw_messages])
        user = launch(library.path)
        user.press_keys("Ctrl+2")
        user.click_row(
            user.mail_page.message_list,
            user.mail_page.message_list.find_index(find_newsletter_id(user.library)),
        )
        return user

    return start_program


def test_one_click_unsubscribe_from_reader(
    launch_with_newsletters: Callable[..., GuiDriver], server: Any, opened_urls: list[str]
) -> None:
    user = launch_with_newsletters(build_newsletter(f"<{server.url}/u>"))
    user.click("Unsubscribe")
    assert f"Sends a request to {UNSUBSCRIBE_HOST}." in user.get_visible_text()
    user.press_keys("Return")
    assert not user.dialog and not server.received
    user.click("Unsubscribe")
    user.click("Unsubscribe")
    assert "accepted the request" in user.get_visible_text() and len(server.received) == 1 and not opened_urls
    user.click("Close")
    assert "You unsubscribed on " in user.get_visible_text()
    assert not user.mail_page.reader.unsubscribe_panel.unsubscribe_button.isVisible()
    user.press_keys("J")
    assert "You unsubscribed" not in user.get_visible_text()


def test_later_mail_is_flagged_and_offers_unsubscribe_again(
    launch_with_newsletters: Callable[..., GuiDriver],
) -> None:
    user = launch_with_newsletters(build_newsletter())
    request_timestamp = user.opened_message.summary.date - 86_400
    with user.library.write_and_refresh() as connection:
        settings.write_setting(
            connection,
            UNSUBSCRIBED_KEY,
            {"post@news.example": UnsubscribeRequest(request_timestamp, is_confirmed=True)},
        )
    user.wait_until_idle()
    assert "This message came later." in user.get_visible_text()
    assert user.mail_page.reader.unsubscribe_panel.unsubscribe_button.isVisible()


def test_unsigned_mail_opens_mailto_draft(
    launch_with_newsletters: Callable[..., GuiDriver], server: Any, opened_urls: list[str]
) -> None:
    user = launch_with_newsletters(build_newsletter(DKIM_Signature=None))
    user.click_menu_item("Message", "Unsubscribe")
    assert "message to leave@news.example" in user.get_visible_text() and not opened_urls
    user.click("Open message")
    assert opened_urls == ["mailto:leave@news.example?subject=stop"] and not server.received
    user.click("Close")
    assert "You began to unsubscribe on " in user.get_visible_text()


def test_missing_mail_client_offers_page_and_records_nothing(
    launch_with_newsletters: Callable[..., GuiDriver], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda _: False)
    user = launch_with_newsletters(build_newsletter(DKIM_Signature=None))
    user.click("Unsubscribe")
    user.click("Open message")
    assert "No mail program" in user.get_visible_text()
    assert f"Opens a page at {UNSUBSCRIBE_HOST}" in user.get_visible_text()
    assert not unsubscribing.get_requests(user.library)


def test_spam_cannot_be_unsubscribed_from_and_explains_why(
    launch_with_newsletters: Callable[..., GuiDriver], opened_urls: list[str]
) -> None:
    user = launch_with_newsletters(build_newsletter(DKIM_Signature=None))
    user.click("Unsubscribe")
    labelling.set_labels(user.library, [user.opened_message_id], Label.SPAM)
    user.click("Open message")
    assert "counts as spam" in user.get_visible_text()
    assert not user.get_dialog(UnsubscribeDialog).sender_rows[0].open_button.isVisible()
    assert not opened_urls
    user.click("Close")
    assert not user.mail_page.reader.unsubscribe_panel.unsubscribe_button.isVisible()
    assert "confirm your" not in user.get_visible_text()
    user.click_menu_item("Message", "Unsubscribe")
    assert "only confirm your address" in user.get_visible_text()
    assert not user.get_dialog(UnsubscribeDialog).accept_button.isVisible()


def test_each_sender_gets_its_own_result(
    launch_with_newsletters: Callable[..., GuiDriver], server: Any, opened_urls: list[str]
) -> None:
    user = launch_with_newsletters(
        build_newsletter(f"<{server.url}/broken>"),
        build_newsletter(f"<{server.url}/u>", "b@news.example", day=41),
        build_newsletter(None, "c@news.example", day=42),
    )
    unsubscribe_dialog.open_unsubscribe_dialog(
        user.window, user.session, [find_newsletter_id(user.library, day) for day in (40, 41, 42)]
    )
    user.wait_until_idle()
    user.click("Send 2 requests")
    failed_text, accepted_text, unavailable_text = (
        row.outcome_label.text() for row in user.get_dialog(UnsubscribeDialog).sender_rows
    )
    assert "error 500" in failed_text and "accepted" in accepted_text and "no address" in unavailable_text
    assert list(unsubscribing.get_requests(user.library)) == ["b@news.example"] and not opened_urls
    user.click("Open page")
    assert opened_urls == [f"{server.url}/broken"]
    assert not unsubscribing.get_requests(user.library)["post@news.example"].is_confirmed


def test_private_host_has_no_browser_fallback(
    launch_with_newsletters: Callable[..., GuiDriver], server: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(
        unsubscribe_dialog, "NETWORK_CONFIG", replace(server.network, is_address_allowed=lambda _: False)
    )
    user = launch_with_newsletters(build_newsletter(f"<{server.url}/u>, <mailto:leave@news.example>"))
    user.click("Unsubscribe")
    user.click("Unsubscribe")
    assert "not on the public internet" in user.get_visible_text() and not server.received
    assert user.get_dialog(UnsubscribeDialog).sender_rows[0].open_button.text() == "Open message"


def test_cancel_stops_remaining_requests(
    launch_with_newsletters: Callable[..., GuiDriver], server: Any
) -> None:
    user = launch_with_newsletters(
        build_newsletter(f"<{server.url}/trickle>"),
        build_newsletter(f"<{server.url}/u>", "b@news.example", day=41),
    )
    unsubscribe_dialog.open_unsubscribe_dialog(
        user.window, user.session, [find_newsletter_id(user.library, day) for day in (40, 41)]
    )
    user.wait_until_idle()
    QTest.mouseClick(user.get_dialog(UnsubscribeDialog).accept_button, LEFT_BUTTON)
    user.wait_until(lambda: server.received)
    user.click("Cancel")
    assert len(server.received) == 1 and not unsubscribing.get_requests(user.library)
