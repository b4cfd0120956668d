"""Undo reverts the expected step, and no action changes more than it states."""

from dataclasses import replace

import pytest

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.gui.dialogs.accept_dialog import AcceptDialog
from nbdesk.library.library import Library
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.services.labels import categories, labelling
from tests.gui.driver import LaunchWithMail
from tests.support.mail_builders import build_message, get_labels_by_id, import_raw_messages


@pytest.mark.parametrize("view_key", ["review", "all"])
def test_undo_of_skip_reopens_message_and_keeps_previous_label(
    launch_with_mail: LaunchWithMail, view_key: str
) -> None:
    user = launch_with_mail(labelled_count=0)
    user.navigate_to(view_key)
    user.press_keys("H")
    skipped_id, labels = user.opened_message_id, get_labels_by_id(user.library)
    user.press_keys("Space", "Ctrl+Z")
    assert user.opened_message_id == skipped_id and get_labels_by_id(user.library) == labels != {}
    assert "Undone: Skipped" in user.get_visible_text()
    assert not user.session.snapshot.contents.skipped_ids


def test_undo_removes_new_sender_rule(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.navigate_to("likely-spam")
    labels = get_labels_by_id(user.library)
    user.click_menu_item("Message", "Sender rule", "Always ham from deals.example")
    user.press_keys("Ctrl+Z")
    assert "Undone: New rule: always ham from deals.example" in user.get_visible_text()
    assert user.get_sidebar_count("likely-spam") == 20 and get_labels_by_id(user.library) == labels


def test_accepting_with_categories_matches_button_count(launch_with_mail: LaunchWithMail) -> None:
    def prepare_library(library: Library) -> None:
        body = "Order total paid, card ending {}. Invoice attached. Garden library."
        import_raw_messages(
            library,
            [
                build_message(f"Receipt {number}", body.format(number), "till@shop.example")
                for number in range(12)
            ],
            "more",
        )
        labelling.set_labels(library, [91, 92, 93, 94], categories.add_category(library, "Receipts"))
        labelling.set_labels(library, [95], Label.HAM)

    user = launch_with_mail(prepare=prepare_library)
    previous_labels = get_labels_by_id(user.library)
    assert user.session.snapshot.suggested_categories[94] == 2 and user.get_sidebar_count("category-2") == 4
    user.click("Accept predictions")
    button_text = user.get_dialog(AcceptDialog).accept_button.text()
    user.click("File 7 of the accepted ham")
    user.click_primary_button()
    current_labels = get_labels_by_id(user.library)
    assert current_labels.items() >= previous_labels.items()
    assert button_text == f"Accept {len(current_labels) - len(previous_labels)}"
    assert current_labels[95] == (Label.HAM, LabelOrigin.PERSON)
    assert current_labels[96] == (2, LabelOrigin.ACCEPTED)

    user.navigate_to("suggested-2")
    user.press_keys("A")
    assert "You labelled this ham, and accepted the category Receipts" in user.get_visible_text()
    user.press_keys("Ctrl+Z", "Ctrl+Z", "R")
    user.click("File all 8 in Receipts")
    assert user.get_sidebar_count("category-2") == 12
    assert get_labels_by_id(user.library)[95] == (2, LabelOrigin.PERSON)


def test_disabling_textbook_mode_keeps_model_options(launch_with_mail: LaunchWithMail) -> None:
    model_settings = ModelSettings(
        "multinomial", textbook=True, weighting="tfidf", alpha=0.5, stop_words=True
    )
    user = launch_with_mail(
        prepare=lambda library: library.update_preferences(lambda _: {"model": model_settings})
    )
    user.click_menu_item("Model", "Model and caution")
    user.click("Textbook version")
    user.click("Save")
    assert user.library.snapshot.contents.preferences.model == replace(model_settings, textbook=False)


def test_status_bar_offers_undo_only_for_displayed_step(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.press_keys("H")
    assert user.library_view.status_bar.undo_link.isVisible()
    import_raw_messages(user.library, [build_message("Later")], "later", "spam")
    user.wait_until_idle()
    assert not user.library_view.status_bar.undo_link.isVisible()
