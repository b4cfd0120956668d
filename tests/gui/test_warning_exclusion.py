"""Bulk labelling dialogs exclude messages that have a phishing warning."""

import pytest

from tests.gui.driver import GuiDriver, LaunchWithMail
from tests.support.forged_mail import (
    SHOP_SENDER,
    build_sender_history,
    build_shop_message,
    make_failing_auth_results,
)
from tests.support.mail_builders import get_labels_by_id, import_raw_messages

FORGED_ID = 91


@pytest.fixture
def user(launch_with_mail: LaunchWithMail) -> GuiDriver:
    """Start nbdesk with the forged message `FORGED_ID`, followed by its sender's genuine mail."""
    return launch_with_mail(
        prepare=lambda library: import_raw_messages(
            library,
            [build_shop_message(SHOP_SENDER, make_failing_auth_results()), *build_sender_history()],
            "shop.mbox",
        )
    )


def test_accept_dialog_reports_and_excludes_warned_mail(user: GuiDriver) -> None:
    user.navigate_to("all")
    user.click("Accept predictions…")
    assert "includes 1 message with a warning" in user.get_visible_text()
    user.click_primary_button()
    labels = get_labels_by_id(user.library)
    assert FORGED_ID + 1 in labels and FORGED_ID not in labels


def test_near_duplicates_dialog_reports_and_excludes_warned_mail(user: GuiDriver) -> None:
    user.navigate_to("all")
    user.press_keys("/")
    user.type_text("from:bookshop -is:suspicious")
    user.press_keys("Return")
    user.click(user.mail_page.label_bar.near_duplicates_checkbox)
    user.press_keys("H")
    assert "1 other with a warning will be left out" in user.get_visible_text()
    user.click_primary_button()
    labels = get_labels_by_id(user.library)
    assert FORGED_ID + 1 in labels and FORGED_ID not in labels
