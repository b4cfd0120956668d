"""Account authentication in the window: OAuth, passwords and password commands."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtTest import QTest

from nbdesk.gui.dialogs.account_dialog import AccountDialog
from nbdesk.gui.dialogs.sign_in_dialog import SignInDialog
from nbdesk.library.library import Library
from nbdesk.network.auth.oauth_clients import save_client
from nbdesk.records.source_settings import AccountSettings
from nbdesk.services.accounts import account_registry
from tests.gui.driver import GuiDriver, Launch
from tests.gui.test_live_sources import (
    add_account,
    get_folder_counts,
    set_field_text,
    submit_login_form,
    trigger_sync_timer,
)
from tests.support.dovecot_user import DovecotUser
from tests.support.mail_builders import generate_message
from tests.support.memory_keyring import MemoryKeyring
from tests.support.scripted_imap import (
    NO_REPLY,
    ScriptedImapServer,
    scripted_server,  # noqa: F401
)
from tests.support.sign_in_server import (
    OAUTH_CLIENTS,
    MockOAuthServer,
    fetch_page,
    oauth_server,  # noqa: F401
)
from tests.support.sync_helpers import (
    memory_keyring,  # noqa: F401
    no_delays_or_keyring,  # noqa: F401
)

# ruff: noqa: F811


@pytest.fixture
def browser_pages(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """Stub the system browser to sign in immediately, and return the list of pages that it fetches."""
    pages: list[str] = []
    monkeypatch.setattr(
        QDesktopServices, "openUrl", lambda url: pages.append(fetch_page(url.toEncoded().data().decode()))
    )
    return pages


def fill_oauth_form(user: GuiDriver, imap_user: DovecotUser, provider: str) -> AccountDialog:
    """Open the account dialog, enter `imap_user` and the OAuth client of `provider`, and return it."""
    user.click("Add a mail account")
    dialog = user.get_dialog(AccountDialog)
    user.type_text(imap_user.account.user)
    user.select_option(dialog.login_form.method_combo, provider.title())
    assert "registered client ID" in user.get_visible_text() and not dialog.test_button.isEnabled()
    set_field_text(user, dialog.browser_panel.client_id_edit, OAUTH_CLIENTS[provider].id)
    if OAUTH_CLIENTS[provider].secret:
        assert not dialog.test_button.isEnabled()
        set_field_text(user, dialog.browser_panel.client_secret_edit, OAUTH_CLIENTS[provider].secret)
    return dialog


def get_account_settings(user: GuiDriver) -> AccountSettings:
    """Return the saved settings of the library's only account."""
    (source,) = user.library.refresh_snapshot().contents.sources
    assert source.imap
    return source.imap


@pytest.mark.imap
@pytest.mark.parametrize("provider", OAUTH_CLIENTS)
def test_oauth_lifecycle_covers_expiry_revocation_and_removal(
    launch: Launch,
    imap_user: DovecotUser,
    oauth_server: MockOAuthServer,
    browser_pages: list[str],
    memory_keyring: MemoryKeyring,
    provider: str,
) -> None:
    oauth_server.expires_in = 1
    imap_user.add_messages("INBOX", map(generate_message, range(3)))
    user = launch()
    fill_oauth_form(user, imap_user, provider)
    user.click(f"Sign in with {provider.title()}")
    assert "Connected securely" in user.get_visible_text()
    assert "kept in the system keyring" in user.get_visible_text()
    assert memory_keyring.passwords == {}
    user.click("Add")
    assert get_folder_counts(user)["Inbox"] == 3
    library_path = user.library.path
    user.quit_program()
    assert not any(token.encode() in library_path.read_bytes() for token in oauth_server.refresh_tokens)

    imap_user.add_messages("INBOX", [generate_message(3)])
    user = launch()
    assert (get_folder_counts(user)["Inbox"], user.dialog, len(browser_pages)) == (4, None, 1)
    user.click_menu_item("Source", "Account settings")
    assert "Connected securely" in user.get_visible_text()
    user.click("Save")

    oauth_server.token_response_override = lambda: (503, b"")
    trigger_sync_timer(user)
    assert "did not answer properly" in user.get_visible_text()
    assert "Sign in again" not in user.get_visible_text()
    oauth_server.token_response_override = None
    oauth_server.revoke_refresh_tokens()
    imap_user.add_messages("INBOX", [generate_message(4)])
    oauth_server.token_requests.clear()
    trigger_sync_timer(user)
    trigger_sync_timer(user)
    assert "Sign in again" in user.get_visible_text()
    assert (user.dialog, len(browser_pages), len(oauth_server.token_requests)) == (None, 1, 1)
    user.click("Sign in")
    user.press_keys("Return")
    assert (get_folder_counts(user)["Inbox"], user.dialog, len(browser_pages)) == (5, None, 2)
    assert "Sign in again" not in user.get_visible_text()
    user.quit_program()

    user = launch()
    assert not user.library_view.banner.isVisible()
    user.navigate_to(next(key for key, entry in user.library_view.sidebar.entries.items() if entry.source))
    user.click_menu_item("Source", "Remove")
    user.click("Remove")
    assert not user.library.refresh_snapshot().contents.sources and memory_keyring.passwords == {}


@pytest.mark.imap
def test_oauth_without_keyring_lasts_until_quit(
    launch: Launch, imap_user: DovecotUser, oauth_server: MockOAuthServer, browser_pages: list[str]
) -> None:
    oauth_server.expires_in = 1
    user = launch()
    fill_oauth_form(user, imap_user, "microsoft")
    assert "lasts only until you quit" in user.get_visible_text()
    user.press_keys("Return")
    user.click("Add")
    imap_user.add_messages("INBOX", [generate_message(1)])
    trigger_sync_timer(user)
    assert get_folder_counts(user)["Inbox"] == 1
    user.quit_program()

    user = launch()
    assert "A sign-in with Microsoft is needed" in user.get_visible_text() and len(browser_pages) == 1
    user.click("Sign in")
    user.click("Use another client ID")
    field = user.get_dialog(SignInDialog).browser_panel.client_id_edit
    assert field.text() == OAUTH_CLIENTS["microsoft"].id and field.height() >= field.sizeHint().height()
    user.click("Sign in with Microsoft")
    assert user.dialog is None and not user.library_view.banner.isVisible()


@pytest.mark.imap
@pytest.mark.parametrize("button_text", ["Stop waiting", "Cancel"])
def test_waiting_for_browser_can_be_cancelled(
    launch: Launch,
    imap_user: DovecotUser,
    oauth_server: MockOAuthServer,
    monkeypatch: pytest.MonkeyPatch,
    button_text: str,
) -> None:
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda _: False)
    user = launch()
    dialog = fill_oauth_form(user, imap_user, "google")
    user.click("How to get one")
    assert "Desktop app" in user.get_visible_text()
    user.click("Close")
    with monkeypatch.context() as patch:
        patch.setattr(user, "wait_until_idle", lambda: None)
        user.click(dialog.test_button)
        user.wait_until(lambda: "Waiting for you" in user.get_visible_text())
        assert not dialog.test_button.isEnabled()
        user.click("Copy the address")
    user.click(button_text)
    assert user.dialog is None if button_text == "Cancel" else dialog.test_button.isEnabled()
    with pytest.raises(OSError, match="refused"):
        fetch_page(QGuiApplication.clipboard().text())


def test_cancel_aborts_login_to_unresponsive_server(
    launch: Launch, scripted_server: ScriptedImapServer
) -> None:
    user = launch()
    scripted_server.replies["LOGIN"] = b"TAG NO [ALERT] Too many connections"
    user.click("Add a mail account")
    dialog = submit_login_form(user, scripted_server.account, "s3cret")
    assert "It said: [ALERT] Too many connections" in user.get_visible_text()
    scripted_server.replies["LOGIN"] = NO_REPLY
    QTest.mouseClick(dialog.test_button, Qt.MouseButton.LeftButton)
    user.wait_until(scripted_server.no_reply_event.is_set)
    dialog.close_button.click()
    user.qtbot.waitUntil(lambda: not user.session.jobs.pending_count, timeout=30_000)
    assert user.dialog is None


def test_address_autofills_host_and_auth_method(launch: Launch) -> None:
    user = launch()
    user.click("Add a mail account")
    login = user.get_dialog(AccountDialog).login_form

    def enter_address(address: str) -> tuple[str, str | None]:
        """Type `address`, and return the autofilled host and OAuth provider."""
        set_field_text(user, login.user_edit, address)
        return login.host_edit.text(), login.oauth_service_key

    assert enter_address("jo@icloud.com") == ("imap.mail.me.com", None)
    assert "iCloud takes an app" in user.get_visible_text()
    assert enter_address("jo@hotmail.de") == ("outlook.office365.com", "microsoft")
    assert not login.password_edit.isVisible()
    assert enter_address("jo@gmail.com") == ("imap.gmail.com", None)
    save_client("google", OAUTH_CLIENTS["google"])
    assert enter_address("al@gmail.com") == ("imap.gmail.com", "google")
    assert enter_address("jo@example.org") == ("", None)
    set_field_text(user, login.host_edit, "mail.example.org")
    assert enter_address("jo@yahoo.com") == ("mail.example.org", None)


@pytest.mark.imap
@pytest.mark.usefixtures("memory_keyring")
def test_folders_and_fetch_period_persist(launch: Launch, imap_user: DovecotUser) -> None:
    for name in ("Work", "Trash", "Drafts", "Everything"):
        imap_user.add_messages(name, [])
    user = launch()
    dialog = add_account(user, imap_user)
    user.select_option(dialog.since_combo, "The last month")
    user.click("Add")
    saved_settings = get_account_settings(user)
    assert saved_settings.folders == ["INBOX", "Junk", "Work"]
    assert saved_settings.since == date.today() - timedelta(31)

    account_registry.save_account(
        user.library, saved_settings := replace(saved_settings, since=date(2020, 2, 3))
    )
    user.wait_until_idle()
    user.click_menu_item("Source", "Account settings")
    assert user.get_dialog(AccountDialog).since_combo.currentText() == "Since 3 Feb 2020"
    user.click("Save")
    assert get_account_settings(user) == saved_settings


@pytest.mark.imap
def test_password_command_runs_only_if_entered_locally(
    launch: Launch, imap_user: DovecotUser, tmp_path: Path, memory_keyring: MemoryKeyring
) -> None:
    account = replace(imap_user.account, password_command=f"touch {tmp_path}/ran")
    imap_user.add_messages("INBOX", [generate_message(1)])
    with Library(tmp_path / "received.nbdesk") as library:
        account_registry.save_account(library, AccountSettings(account, ["INBOX"], None))
    user = launch(library.path)
    assert "not entered on this computer" in user.get_visible_text()
    user.click_menu_item("Source", "Account settings")
    assert not user.get_dialog(AccountDialog).test_button.isEnabled()
    set_field_text(user, user.get_dialog(AccountDialog).login_form.command_edit, f"echo {imap_user.password}")
    user.press_keys("Return")
    user.click("Save")
    user.quit_program()

    imap_user.add_messages("INBOX", [generate_message(2)])
    user = launch(library.path)
    assert user.get_sidebar_count("all") == 2
    user.click_menu_item("Source", "Account settings")
    assert "Connected securely" in user.get_visible_text()
    assert memory_keyring.passwords == {} and not (tmp_path / "ran").exists()
