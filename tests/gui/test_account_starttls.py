"""The account dialog with STARTTLS on a port other than 143, as Proton Bridge needs."""

import pytest

from nbdesk.gui.dialogs.account_dialog import AccountDialog
from tests.gui.driver import Launch
from tests.gui.test_live_sources import set_field_text
from tests.support.dovecot_user import DovecotUser


@pytest.mark.imap
def test_account_dialog_connects_with_starttls_on_any_port(launch: Launch, imap_user: DovecotUser) -> None:
    user, account = launch(), imap_user.account
    user.click("Add a mail account")
    login = user.get_dialog(AccountDialog).login_form
    login.encryption_combo.select_value(True)
    for field, text in [
        (login.host_edit, account.host),
        (login.port_edit, str(imap_user.starttls_port)),
        (login.user_edit, account.user),
        (login.password_edit, imap_user.password),
        (login.ca_file_edit, str(account.ca_file)),
    ]:
        set_field_text(user, field, text)
    user.press_keys("Return")
    assert "Junk" in user.get_visible_text()
