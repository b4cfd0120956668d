"""The evidence panel: feature rows, highlights in the text and influential labels."""

from collections.abc import Callable
from pathlib import Path

import pytest

from nbdesk.core.enums import Label
from nbdesk.gui.pages.try_page import TryPage
from nbdesk.services.labels import labelling
from tests.gui.driver import GuiDriver, LaunchWithMail
from tests.gui.test_reading import build_html_message, click_text
from tests.support.mail_builders import COMMON_WORDS, build_message, get_labels_by_id, import_raw_messages


@pytest.fixture
def launch_with_message(launch_with_mail: LaunchWithMail) -> Callable[[bytes], GuiDriver]:
    """Return a function that starts nbdesk with the message `raw` in the reader."""

    def start_program(raw: bytes) -> GuiDriver:
        user = launch_with_mail(prepare=lambda library: import_raw_messages(library, [raw], "special"))
        user.navigate_to("source-2")
        return user

    return start_program


def test_feature_row_and_highlight_select_each_other(
    launch_with_message: Callable[[bytes], GuiDriver],
) -> None:
    user = launch_with_message(build_message("Hi", "🎰🎰 A Casino beside the garden."))
    text_view, panel = user.mail_page.reader.body_view, user.mail_page.evidence_panel
    assert {"Casino", "garden"} <= {
        selection.cursor.selectedText() for selection in text_view.extraSelections()
    }
    click_text(user, text_view, "Casino")
    assert panel.evidence_tree.selected_feature.text == "casino"
    assert "of your 10 spam and 0 of your 20 ham" in user.get_visible_text()

    (garden_index,) = [
        index for index, (row, *_) in enumerate(panel.evidence_tree.rows_with_depth) if row.text == "garden"
    ]
    user.click_row(panel.evidence_tree, garden_index)
    assert text_view.extraSelections()[-1].cursor.selectedText() == "garden"
    user.click("Ignore")
    assert "garden" not in dict(user.verdict_evidence.rows)

    click_text(user, text_view, "Casino")
    user.click("Show messages")
    assert 91 in user.mail_page.message_list.ids
    assert all(message_id % 3 == 1 for message_id in user.mail_page.message_list.ids)


def test_every_feature_is_selectable_and_groups_sum_to_parent(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    rows, evidence = user.mail_page.evidence_panel.evidence_tree, user.verdict_evidence
    for feature, weight in evidence.features:
        rows.select_feature(feature.key)
        assert rows.selected_feature == feature or abs(weight) < 0.01
    group_rows = [row for row, _ in rows.rows_with_depth if row.children]
    assert group_rows
    for row in group_rows:
        assert sum(child_row.weight_hundredths for child_row in row.children) == row.weight_hundredths


def test_influential_label_opens_its_message(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.navigate_to("likely-spam")
    user.wait_until(lambda: user.mail_page.evidence_panel.influential_list.ids)
    influential_id = user.mail_page.evidence_panel.influential_list.ids[1]
    user.click_row(user.mail_page.evidence_panel.influential_list, 1)
    assert user.opened_message_id == influential_id
    assert get_labels_by_id(user.library)[influential_id][0] == Label.SPAM


def test_suspected_label_error_shows_held_out_evidence(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(
        labelled_count=90, prepare=lambda library: labelling.set_labels(library, [4], Label.HAM)
    )
    user.navigate_to("doubtful")
    assert user.opened_message_id == 4
    assert "a model that has not seen that label" in user.get_visible_text()
    assert "typical of your spam" in user.get_visible_text()
    total_row, _ = user.mail_page.evidence_panel.evidence_tree.rows_with_depth[-1]
    assert total_row.weight_hundredths == round(
        100 * float(user.session.snapshot.training_result.model.held_out_scores[3])
    )


def test_other_words_group_expands_and_highlights_selection(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    rows, text_view = user.mail_page.evidence_panel.evidence_tree, user.mail_page.reader.body_view
    assert not {"the", "a", "and"} & {
        selection.cursor.selectedText() for selection in text_view.extraSelections()
    }
    (group_index,) = [
        index for index, (row, _) in enumerate(rows.rows_with_depth) if row.text.endswith("other words")
    ]
    user.click_row(rows, group_index)
    word = next(row.text for row, depth in rows.rows_with_depth if depth and row.text in COMMON_WORDS.split())
    while rows.selected_feature is None or rows.selected_feature.text != word:
        user.press_keys("Down")
    assert text_view.extraSelections()[-1].cursor.selectedText() == word


def test_try_page_shows_warning_and_its_evidence_row(
    launch_with_mail: LaunchWithMail, tmp_path: Path
) -> None:
    user = launch_with_mail()
    user.navigate_to("try")
    page = user.get_page(TryPage)
    (tmp_path / "a.eml").write_bytes(build_html_message("choir rehearsal", **{"bill.pdf.exe": b"MZ"}))
    user.drop_files(tmp_path / "a.eml", target=page)
    assert "bill.pdf.exe" in page.warnings_label.text()
    assert page.verdict_header.reason_label.text().startswith("An attachment is a program in disguise")
    assert [row.text for row, _ in page.evidence_rows.rows_with_depth if row.kind == "warning"] == [
        "a program in disguise"
    ]
