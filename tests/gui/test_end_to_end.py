"""End-to-end workflow: import, label, train, explain, accept, undo and restart."""

from pathlib import Path

import pytest

from nbdesk.core.enums import Label, LabelOrigin, Verdict
from nbdesk.gui.dialogs.accept_dialog import AcceptDialog
from tests.gui.driver import Launch
from tests.support.mail_builders import get_labels_by_id, get_true_label, write_generated_mbox


def test_workflow_from_empty_library_to_sorted_mailbox(launch: Launch, tmp_path: Path) -> None:
    user = launch()
    assert "Drop your mail here" in user.get_visible_text()

    user.drop_files(write_generated_mbox(tmp_path / "Inbox", 150))
    assert "150 messages in 1 folder" in user.get_visible_text()
    user.click("Import")
    assert "150 found: 150 imported" in user.get_visible_text()
    assert user.get_sidebar_count("all") == 150 and "150 messages, not sorted yet" in user.get_visible_text()

    user.click("Start Review")
    model_status = user.library_view.status_bar.model_button
    assert "Label one spam to start the model" in model_status.text()
    manual_labels = {}
    for step in range(70):
        message_id = user.opened_message_id
        assert message_id not in manual_labels
        manual_labels[message_id] = (get_true_label(user.library, message_id), LabelOrigin.PERSON)
        if step % 2:
            user.press_keys("S" if manual_labels[message_id][0] == Label.SPAM else "H")
        else:
            user.click("Spam" if manual_labels[message_id][0] == Label.SPAM else "Ham")
    assert get_labels_by_id(user.library) == manual_labels
    assert "Learned from 70 labels · up to date" in model_status.text()

    evidence, rows = user.verdict_evidence, user.mail_page.evidence_panel.evidence_tree
    score = user.session.snapshot.scores[user.opened_message_id - 1]
    assert sum(weight for _, weight in evidence.rows) == pytest.approx(score, abs=1e-9)
    *contributions, total = [row.weight_hundredths for row, depth in rows.rows_with_depth if depth == 0]
    assert sum(contributions) == total == round(score * 100)
    assert user.mail_page.reader.body_view.extraSelections()

    spam_count, ham_count = (
        int(user.session.snapshot.mask_predicted(verdict).sum()) for verdict in (Verdict.SPAM, Verdict.HAM)
    )
    assert spam_count > 15 and ham_count > 30
    user.click("Accept predictions")
    dialog = user.get_dialog(AcceptDialog)
    assert dialog.spam_panel.accept_checkbox.text() == f"Accept {spam_count} as spam"
    assert dialog.ham_panel.accept_checkbox.text() == f"Accept {ham_count} as ham"
    user.click_primary_button()
    final_labels = get_labels_by_id(user.library)
    accepted_labels = {
        message_id: label
        for message_id, (label, origin) in final_labels.items()
        if origin == LabelOrigin.ACCEPTED
    }
    assert len(accepted_labels) == spam_count + ham_count
    assert all(
        label == get_true_label(user.library, message_id) for message_id, label in accepted_labels.items()
    )
    assert f"Learned from {len(final_labels)} labels" in model_status.text()

    user.press_keys("Ctrl+Z")
    assert get_labels_by_id(user.library) == manual_labels
    user.press_keys("Ctrl+Shift+Z")
    user.quit_program()

    user = launch()
    assert get_labels_by_id(user.library) == final_labels
    assert user.get_sidebar_count("spam") == sum(label == Label.SPAM for label, _ in final_labels.values())
    assert user.get_sidebar_count("ham") == sum(label == Label.HAM for label, _ in final_labels.values())
    user.click("Undo")
    assert get_labels_by_id(user.library) == manual_labels


def test_sample_opens_in_separate_library(launch: Launch) -> None:
    user = launch()
    user_library_path = user.library.path
    user.click("Try the sample mailbox")
    assert user.library.path != user_library_path
    assert "model-written" in user.get_visible_text()
    assert user.get_sidebar_count("all") == 173
    assert user.get_sidebar_count("spam") == 0
    assert user.get_sidebar_count("ham") == 0
    assert "got past your provider" in user.get_visible_text()
    assert "wanted messages are in Junk" in user.get_visible_text()
    user.click("Look through them")
    assert user.verdict_evidence.features

    user.click("Back to my library")
    assert user.library.path == user_library_path
    assert "Drop your mail here" in user.get_visible_text()
