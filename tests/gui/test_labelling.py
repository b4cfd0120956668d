"""Labelling: keys, menus, selections, Review, near duplicates, spot checks, rules and categories."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QContextMenuEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.gui.dialogs.accept_dialog import AcceptDialog
from nbdesk.gui.dialogs.near_duplicates_dialog import NearDuplicatesDialog
from nbdesk.gui.dialogs.rules_dialog import RulesDialog
from nbdesk.gui.dialogs.spot_check_dialog import SpotCheckDialog
from nbdesk.gui.mail.message_list import get_label_badge
from nbdesk.library.library import Library
from nbdesk.services.labels import labelling
from tests.gui.driver import LaunchWithMail
from tests.support.mail_builders import build_message, get_labels_by_id, get_true_label, import_raw_messages

CONTROL_MODIFIER, SHIFT_MODIFIER = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def test_key_button_and_menus_label_and_advance(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(labelled_count=0)
    user.navigate_to("all")
    ids = user.mail_page.message_list.ids.tolist()
    user.press_keys("S")
    user.click("Ham")
    user.click_menu_item("Message", "Label spam")
    viewport = user.mail_page.message_list.viewport()
    position = viewport.rect().center()
    QApplication.sendEvent(
        viewport, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, position, viewport.mapToGlobal(position))
    )
    user.click_popup_item("Label ham")
    assert get_labels_by_id(user.library) == {
        message_id: (label, LabelOrigin.PERSON)
        for message_id, label in zip(ids, [Label.SPAM, Label.HAM] * 2, strict=False)
    }
    assert user.opened_message_id == ids[4]

    user.press_keys("K", "U")
    assert ids[3] not in get_labels_by_id(user.library)
    user.press_keys("J", "Down", "Ctrl+Z")
    assert user.opened_message_id == ids[3] and ids[3] in get_labels_by_id(user.library)


def test_rapid_keys_label_consecutive_messages(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.navigate_to("likely-ham")
    ids = user.mail_page.message_list.ids.tolist()
    QTest.keyClicks(user.mail_page.message_list, "shsh" * 5)
    user.wait_until_idle()
    labels = get_labels_by_id(user.library)
    assert [labels[message_id][0] for message_id in ids[:20]] == [Label.SPAM, Label.HAM] * 10


def test_retraining_keeps_list_order_until_update(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.navigate_to("likely-spam")
    ids = user.mail_page.message_list.ids.tolist()
    user.press_keys("J", "H")
    assert user.mail_page.message_list.ids.tolist() == ids and user.opened_message_id == ids[2]
    user.click("Update list")
    assert ids[1] not in user.mail_page.message_list.ids and user.opened_message_id == ids[2]


def test_selection_is_labelled_as_one_batch(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(labelled_count=0)
    user.navigate_to("all")
    ids = user.mail_page.message_list.ids.tolist()
    user.click_row(user.mail_page.message_list, 2, modifier=SHIFT_MODIFIER)
    user.click_row(user.mail_page.message_list, 4, modifier=CONTROL_MODIFIER)
    assert "4 messages selected" in user.get_visible_text()
    user.press_keys("H")
    assert set(get_labels_by_id(user.library)) == {*ids[:3], ids[4]}
    user.click(user.library_view.status_bar.undo_link)
    assert get_labels_by_id(user.library) == {}


def test_incremental_search_results_can_be_labelled(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(labelled_count=0)
    user.press_keys("/")
    user.type_text("from:deals sub")
    user.type_text("ject:off")
    assert "30 results" in user.get_visible_text() and get_labels_by_id(user.library) == {}
    user.press_keys("Return", "Ctrl+A", "S")
    assert list(get_labels_by_id(user.library)) == list(range(1, 91, 3))
    user.press_keys("/")
    user.type_text("after:01/02/2026")
    assert "day/month or month/day" in user.get_visible_text()
    user.press_keys("Escape")
    assert len(user.mail_page.message_list.ids) == 90


def test_list_sorts_by_score(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.navigate_to("all")
    user.select_option(user.mail_page.list_pane.sort_combo, "Most spam-like")
    scores = user.session.snapshot.scores[user.mail_page.message_list.ids - 1].tolist()
    assert scores == sorted(scores, reverse=True)


def test_label_keys_are_inactive_outside_mail_page(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(labelled_count=0)
    user.navigate_to("history")
    user.press_keys("S")
    assert get_labels_by_id(user.library) == {}


def test_manual_accepted_and_predicted_pills_differ(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.navigate_to("likely-spam")
    accepted_id = user.opened_message_id
    user.press_keys("A")
    assert get_labels_by_id(user.library)[accepted_id] == (Label.SPAM, LabelOrigin.ACCEPTED)
    pills = [
        get_label_badge(user.session.snapshot, message_id - 1)
        for message_id in (1, accepted_id, user.opened_message_id)
    ]
    assert [pill.style for pill in pills] == ["solid", "outline", "pale"]
    user.press_keys("K")
    assert "You accepted this as spam. The model has seen the label" in user.get_visible_text()


def test_review_continues_while_training_is_blocked(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.navigate_to("review")
    previous_ids = set(get_labels_by_id(user.library))
    asked_ids: list[int] = []
    with user.session.training.lock:
        for _ in range(25):
            user.wait_until(
                lambda: user.mail_page.reader.loaded_message and user.opened_message_id not in asked_ids
            )
            asked_ids.append(user.opened_message_id)
            QTest.keySequence(user.mail_page.message_list, QKeySequence("H"))
    user.wait_until_idle()
    assert set(get_labels_by_id(user.library)) - previous_ids == set(asked_ids) and len(asked_ids) == 25
    assert len(set(user.mail_page.message_list.ids)) == len(user.mail_page.message_list.ids) > 26


def test_review_can_requeue_skipped_messages(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(message_count=12, labelled_count=0)
    shown_ids = set()
    for _ in range(12):
        shown_ids.add(user.opened_message_id)
        user.press_keys("Space")
    assert len(shown_ids) == 12 and "Nothing left to ask" in user.get_visible_text()
    user.click("Ask about skipped mail again")
    assert len(user.mail_page.message_list.ids) == 10


def test_near_duplicates_are_previewed_and_keep_existing_labels(launch_with_mail: LaunchWithMail) -> None:
    body = "Your parcel is held at the depot until a small customs fee has been paid in full. " * 2
    body += "Follow the link below within two days or it will be returned to the sender at your cost."
    near_duplicates = [
        build_message("Parcel held", f"{body} Code {number}.", f"desk{number}@post.example")
        for number in range(6)
    ]

    def prepare_library(library: Library) -> None:
        import_raw_messages(library, near_duplicates, "copies")
        labelling.set_labels(library, [96], Label.HAM)

    user = launch_with_mail(prepare=prepare_library)
    user.press_keys("/")
    user.type_text("from:desk0")
    user.press_keys("Return")
    assert user.mail_page.label_bar.near_duplicates_checkbox.text() == "and 4 alike"
    user.click(user.mail_page.label_bar.near_duplicates_checkbox)
    user.press_keys("S")
    assert "1 other with a label will stay" in user.get_visible_text()
    assert 91 not in get_labels_by_id(user.library)
    excluded_id = int(user.get_dialog(NearDuplicatesDialog).message_list.ids[0])
    user.click("Leave out")
    user.click("Label this and 3 alike")
    new_labels = {
        message_id: label
        for message_id, (label, _) in get_labels_by_id(user.library).items()
        if message_id > 90
    }
    assert new_labels == {
        message_id: Label.SPAM for message_id in range(91, 96) if message_id != excluded_id
    } | {96: Label.HAM}
    user.press_keys("Ctrl+Z")
    assert [message_id for message_id in get_labels_by_id(user.library) if message_id > 90] == [96]


def test_near_duplicates_dialog_offers_same_sender_group(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(labelled_count=0)
    user.press_keys("/")
    user.type_text('"note 1"')
    user.press_keys("Return", "L", "H")
    assert user.get_dialog(NearDuplicatesDialog).group_combo.currentText() == "From friend1@example.org (11)"
    user.press_keys("Return")
    assert len(get_labels_by_id(user.library)) == 12


def test_spot_check_reports_error_bound_and_labels_errors(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(message_count=300)
    user.navigate_to("likely-spam")
    likely_spam_ids = set(user.mail_page.message_list.ids.tolist())
    user.click("Accept predictions")
    accept_dialog = user.get_dialog(AcceptDialog)
    assert not accept_dialog.ham_panel.accept_checkbox.isEnabled()
    user.click("Spot-check 60")
    checked_message = user.get_dialog(SpotCheckDialog).reader.loaded_message
    assert checked_message
    mispredicted_id = checked_message.summary.id
    user.press_keys("S", "Ctrl+Z", "H", *"S" * 59)
    assert user.dialog is accept_dialog
    assert "You checked 60 and found 1 mistake: at most" in user.get_visible_text()
    assert f"of the other {len(likely_spam_ids) - 60} are wanted mail" in user.get_visible_text()
    user.click(accept_dialog.accept_button)
    labels = get_labels_by_id(user.library)
    assert labels[mispredicted_id] == (Label.HAM, LabelOrigin.PERSON)
    assert (
        sum(labels[message_id] == (Label.SPAM, LabelOrigin.ACCEPTED) for message_id in likely_spam_ids)
        == len(likely_spam_ids) - 60
    )


@pytest.mark.parametrize(("key", "label"), [("S", Label.SPAM), ("C", Label.HAM)])
def test_suspected_label_error_is_corrected_or_confirmed(
    launch_with_mail: LaunchWithMail, key: str, label: Label
) -> None:
    user = launch_with_mail(
        labelled_count=90, prepare=lambda library: labelling.set_labels(library, [4], Label.HAM)
    )
    user.navigate_to("doubtful")
    assert user.opened_message_id == 4 and "Was that a slip?" in user.get_visible_text()
    user.press_keys(key)
    assert get_labels_by_id(user.library)[4] == (label, LabelOrigin.PERSON)
    assert user.get_sidebar_count("doubtful") == 0


def test_sender_rule_overrides_verdict_and_is_explained(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.navigate_to("likely-spam")
    user.click_menu_item("Message", "Sender rule", "Always ham from deals.example")
    assert "Your rule decided: always ham from deals.example" in user.get_visible_text()
    assert user.get_sidebar_count("likely-spam") == 0
    user.click_menu_item("Model", "Sender rules")
    user.type_text("nonsense")
    user.press_keys("Return")
    assert "not an address or a domain" in user.get_visible_text()
    user.click_row(user.get_dialog(RulesDialog).table, 0)
    user.click("Remove")
    assert user.get_sidebar_count("likely-spam") == 20


def test_categories_are_hidden_until_created_then_suggested(launch_with_mail: LaunchWithMail) -> None:
    receipts = [
        build_message(
            f"Receipt {number}",
            f"Order total paid, card ending {number}. Invoice attached.",
            "till@shop.example",
        )
        for number in range(8)
    ]
    user = launch_with_mail(prepare=lambda library: import_raw_messages(library, receipts, "receipts"))
    assert not user.library_view.commands["category_menu"].isVisible()
    user.click_menu_item("Model", "Categories")
    user.type_text("Receipts")
    user.press_keys("Return", "Escape", "/")
    user.type_text("from:till")
    user.press_keys("Return", "1", "1")
    user.click("File")
    user.click_popup_item("Receipts")
    assert (user.get_sidebar_count("category-2"), user.get_sidebar_count("suggested-2")) == (3, 5)
    assert get_true_label(user.library, user.opened_message_id) == Label.HAM

    user.click("Why there?")
    category_evidence = user.explanation.category_evidence
    assert category_evidence and category_evidence.class_names == ("other ham", "Receipts")
    assert "for Receipts" in user.get_visible_text()
    suggested_id = user.opened_message_id
    user.click("Accept as Receipts")
    assert get_labels_by_id(user.library)[suggested_id] == (2, LabelOrigin.ACCEPTED)
