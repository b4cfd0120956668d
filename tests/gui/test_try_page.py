"""The Try a message page: classifying typed text and dropped files."""

from pathlib import Path

from nbdesk.gui.pages.try_page import TryPage
from nbdesk.ml.model_settings import ModelSettings
from tests.gui.driver import LaunchWithMail
from tests.support.mail_builders import generate_message


def test_verdict_updates_while_typing_and_nothing_is_stored(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(labelled_count=60)
    contents = user.library.snapshot.contents
    user.press_keys("Ctrl+T")
    user.type_text("choir rehearsal and lunch in the garden with grandma?")
    assert "typical of your wanted mail" in user.get_visible_text()
    user.press_keys("Ctrl+A")
    user.type_text("winner: claim cash, casino jackpot / cheap pills")
    assert "typical of your spam" in user.get_visible_text()
    assert "casino" in [row.text for row, *_ in user.get_page(TryPage).evidence_rows.rows_with_depth]
    assert user.library.refresh_snapshot().contents is contents and user.dialog is None


def test_dropped_file_is_classified_but_not_imported(
    launch_with_mail: LaunchWithMail, tmp_path: Path
) -> None:
    user = launch_with_mail()
    user.navigate_to("try")
    page = user.get_page(TryPage)
    for name, content, expected_text in (
        ("a.eml", generate_message(60), "first message of a.eml"),
        ("b.pdf", b"%PDF\0", "No message"),
    ):
        (tmp_path / name).write_bytes(content)
        user.drop_files(tmp_path / name, target=page)
        assert expected_text in user.get_visible_text() and user.dialog is None
    assert page.evidence_rows.rows_with_depth[-1][0].weight_hundredths == round(
        100 * user.session.snapshot.scores[60]
    )


def test_textbook_model_shows_its_calculation(launch_with_mail: LaunchWithMail) -> None:
    textbook_settings = ModelSettings("bernoulli", textbook=True)
    user = launch_with_mail(
        prepare=lambda library: library.update_preferences(lambda _: {"model": textbook_settings})
    )
    user.navigate_to("try")
    user.type_text("offer zebra")
    (likelihood,) = user.get_page(TryPage).likelihood_table.items
    assert (round(likelihood.spam, 4), round(likelihood.ham, 4)) == (round(11 / 12, 4), round(1 / 22, 4))
    assert "P(spam) = 0.3333" in user.get_visible_text() and "left out: zebra" in user.get_visible_text()
