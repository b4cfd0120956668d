"""Overview lists moves that produced no label, and one click confirms them."""

import pytest

from nbdesk.core.enums import Label, LabelOrigin
from tests.gui.driver import Launch
from tests.gui.test_live_sources import add_account
from tests.support.dovecot_user import DovecotUser
from tests.support.mail_builders import generate_message, get_labels_by_id
from tests.support.sync_helpers import (
    add_presorted_messages,
    no_delays_or_keyring,  # noqa: F401
)

pytestmark = pytest.mark.imap


def test_unread_spam_moved_to_junk_is_confirmed_with_one_click(
    launch: Launch, imap_user: DovecotUser
) -> None:
    add_presorted_messages(imap_user).add_messages("INBOX", map(generate_message, range(300, 345, 3)))
    user = launch()
    add_account(user, imap_user)
    user.click("Add")
    with imap_user.open_client() as client:
        client.select_folder("INBOX")
        client.move(client.search()[-15:], "Junk")
    user.press_keys("F5")
    user.wait_until(lambda: "15 unread messages were moved into Junk" in user.get_visible_text())
    assert get_labels_by_id(user.library) == {}
    user.click("Confirm 15 as spam")
    assert list(get_labels_by_id(user.library).values()) == [(Label.SPAM, LabelOrigin.MOVED)] * 15
    assert "moved into Junk" not in user.get_visible_text()
    user.press_keys("Ctrl+Z")
    assert "15 unread messages were moved into Junk" in user.get_visible_text()
