"""The Insights, Words and History pages, the model dialog, and accessibility."""

import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QLineEdit,
    QTextEdit,
    QWidget,
)
from pytestqt.modeltest import ModelTester

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.gui.dialogs.model_dialog import ModelDialog
from nbdesk.gui.pages.history_page import HistoryPage
from nbdesk.gui.pages.insights_page import InsightsPage
from nbdesk.gui.pages.words_page import WordsPage
from nbdesk.gui.widgets import theme
from nbdesk.library.library import Library
from nbdesk.ml.evaluation.cross_validation import complete_report
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.services.importing.sample_library import get_sample_library_path
from nbdesk.services.labels import labelling
from nbdesk.services.training import model_evaluation
from tests.gui.driver import Launch, LaunchWithMail
from tests.support.mail_builders import get_labels_by_id


def test_insights_reports_too_few_labels(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(labelled_count=9)
    user.navigate_to("insights")
    user.click("Test on your labels")
    assert "too few labels to tell yet: 3 spam and 6 ham" in user.get_visible_text()
    user.click("Answer more in Review")
    assert user.mail_page.isVisible() and user.mail_page.list_pane.is_reviewing


def test_confusion_matrix_cell_opens_its_messages(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(150, 150, lambda library: labelling.set_labels(library, [2], Label.SPAM))
    user.navigate_to("insights")
    page = user.get_page(InsightsPage)
    assert "Tested on 150 of your labels" in user.get_visible_text()
    assert [chart.has_data for chart in page.charts] == [True] * 3 and not page.grab().isNull()
    user.click(page.cell_buttons[Label.SPAM, "ham"])
    assert user.mail_page.message_list.ids.tolist() == [2]


def test_insights_shows_metrics_before_slow_charts(
    launch_with_mail: LaunchWithMail, monkeypatch: pytest.MonkeyPatch
) -> None:
    user, resume_event = launch_with_mail(150, 150), threading.Event()
    monkeypatch.setattr(
        model_evaluation,
        "complete_report",
        lambda *arguments: resume_event.wait(60) and complete_report(*arguments),
    )
    QTest.keySequence(user.window, QKeySequence("Ctrl+7"))
    page = user.get_page(InsightsPage)
    user.wait_until(lambda: "Tested on 150 of your labels" in user.get_visible_text())
    assert [chart.has_data for chart in page.charts] == [True, False, False] and not page.grab().isNull()
    resume_event.set()
    user.wait_until_idle()
    assert len(page.charts[1].report.learning_curve) == 5
    assert "Testing the model" not in user.get_visible_text()


def test_words_can_be_searched_ignored_and_restored(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.navigate_to("words")
    page = user.get_page(WordsPage)
    user.click(page.search_field)
    user.type_text("casino")
    assert all("casino" in word.text for word in page.table.items)
    user.click_row(page.table, [word.text for word in page.table.items].index("casino"))
    user.click("Ignore")
    assert "casino" in user.session.snapshot.contents.preferences.ignored
    user.click("Bring back")
    assert not user.session.snapshot.contents.preferences.ignored
    user.click("Show messages")
    assert "casino" in user.mail_page.reader.body_view.toPlainText()


def test_history_undoes_one_batch_and_keeps_later_labels(launch_with_mail: LaunchWithMail) -> None:
    def prepare_library(library: Library) -> None:
        labelling.set_labels(library, [1, 2, 3], Label.SPAM)
        labelling.set_labels(library, [2], Label.HAM)

    user = launch_with_mail(labelled_count=0, prepare=prepare_library)
    user.navigate_to("history")
    user.click_row(user.get_page(HistoryPage).table, 1)
    user.click("Take back")
    assert get_labels_by_id(user.library) == {2: (Label.HAM, LabelOrigin.PERSON)}
    user.click("Do again")
    assert len(get_labels_by_id(user.library)) == 3
    user.click("Show messages")
    assert sorted(user.mail_page.message_list.ids) == [1, 2, 3]


def test_model_dialog_saves_model_and_caution(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    model_status = user.library_view.status_bar.model_button
    user.click(model_status)
    dialog = user.get_dialog(ModelDialog)
    user.select_option(dialog.kind_combo, "Bernoulli")
    user.click(dialog.textbook_checkbox)
    user.click(dialog.stem_checkbox)
    user.select_option(dialog.caution_combo, "Very careful")
    user.click("Save")
    preferences = user.session.snapshot.contents.preferences
    assert preferences.model == ModelSettings("bernoulli", True, stem=True)
    assert preferences.caution == "Very careful"
    assert model_status.text().startswith("Bernoulli")
    assert "Words that are absent" in dict(user.verdict_evidence.rows)


@pytest.mark.parametrize(
    "keys", ["Ctrl+2", "Ctrl+7", "Ctrl+8", "Ctrl+9", "Ctrl+E", "Ctrl+Shift+A", "Ctrl+,", "F1"]
)
def test_views_fit_small_screen_and_have_accessible_names(
    launch_with_mail: LaunchWithMail, keys: str
) -> None:
    user = launch_with_mail(labelled_count=60)
    user.press_keys(keys)
    top_window = user.top_window
    assert top_window.minimumSizeHint().width() <= 1280 and top_window.minimumSizeHint().height() <= 660
    for control in top_window.findChildren(QWidget):
        if control.isVisible() and control.focusPolicy() & Qt.FocusPolicy.TabFocus:
            if isinstance(control, QAbstractButton):
                assert control.text() or control.accessibleName()
            elif isinstance(control, QAbstractItemView | QComboBox | QLineEdit | QTextEdit):
                assert control.accessibleName() or control.parent().accessibleName(), control


def test_colour_scheme_follows_system(launch_with_mail: LaunchWithMail, configured_app: QApplication) -> None:
    user = launch_with_mail()
    try:
        configured_app.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Dark)
        user.wait_until_idle()
        assert user.mail_page.reader.grab().toImage().pixelColor(2, 2).name() == theme.DARK_COLORS.background
    finally:
        theme.apply_color_scheme(configured_app, Qt.ColorScheme.Light)


def test_item_models_pass_qt_model_tester(
    launch_with_mail: LaunchWithMail, qtmodeltester: ModelTester
) -> None:
    user = launch_with_mail(message_count=20, labelled_count=6)
    qtmodeltester.check(user.mail_page.message_list.model())
    user.navigate_to("history")
    qtmodeltester.check(user.get_page(HistoryPage).table.model())


def test_tab_reaches_all_mail_controls_and_space_clicks(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    library_view, mail_page, focused_widgets = user.library_view, user.mail_page, set()
    for _ in range(40):
        user.press_keys("Tab")
        focused_widgets.add(user.window.focusWidget())
    expected_widgets = {
        library_view.search_field,
        library_view.sidebar,
        library_view.export_button,
        library_view.status_bar.model_button,
        mail_page.message_list,
    }
    assert focused_widgets >= expected_widgets | {
        mail_page.label_bar.spam_button,
        mail_page.reader.tab_bar,
        mail_page.reader.body_view,
        mail_page.evidence_panel.evidence_tree,
    }
    message_id = user.opened_message_id
    mail_page.label_bar.ham_button.setFocus()
    user.press_keys("Space")
    assert get_labels_by_id(user.library)[message_id] == (Label.HAM, LabelOrigin.PERSON)


def test_words_are_listed_with_only_weak_labels(launch: Launch) -> None:
    user = launch(get_sample_library_path())
    user.navigate_to("words")
    words = user.get_page(WordsPage).table.items
    assert any(word.weight > 0 and word.spam_count > word.ham_count for word in words[:20])
