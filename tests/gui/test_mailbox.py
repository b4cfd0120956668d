"""An unlabelled mailbox with misfiled messages, where the model trains on folder roles alone."""

from pathlib import Path

import pytest

from nbdesk.core.enums import FolderRole, Label, LabelOrigin
from nbdesk.services.search import views
from tests.cli.command import run_nbdesk_json
from tests.gui.driver import GuiDriver, Launch, LaunchWithMail
from tests.support.mail_builders import build_message, generate_message, write_mbox

MISSED_SPAM_NUMBERS, MISFILED_HAM_NUMBERS = [0, 3, 6, 9], [1, 2, 4]
FRIEND_ADDRESS = "Zed <zed@friends.example>"


@pytest.fixture
def user(launch: Launch, private_home: Path) -> GuiDriver:
    """Start nbdesk and import the Thunderbird profile that the welcome page offers."""
    profile_directory = private_home / ".thunderbird" / "x1y2z3.default"
    account_directory = profile_directory / "ImapMail" / "imap.example.org"
    junk_numbers = {
        number
        for number in range(300)
        if (number % 3 == 0) != (number in MISSED_SPAM_NUMBERS + MISFILED_HAM_NUMBERS)
    }
    friend_message = build_message("Hello", "Long time no see.", FRIEND_ADDRESS)
    write_mbox(
        account_directory / "INBOX",
        [*(generate_message(number) for number in range(300) if number not in junk_numbers), friend_message],
    )
    write_mbox(account_directory / "Junk", map(generate_message, sorted(junk_numbers)))
    sent_messages = (
        build_message(f"Mine {number}", "cheap casino prize", "me@example.org", To=FRIEND_ADDRESS)
        for number in range(5)
    )
    write_mbox(account_directory / "Sent", sent_messages)
    (profile_directory / "prefs.js").touch()
    (profile_directory.parent / "profiles.ini").write_text(
        f"[Profile0]\nName=default\nPath={profile_directory.name}\n"
    )
    user = launch()
    user.click("Sort this mail")
    user.click("Import")
    return user


def get_listed_subjects(user: GuiDriver) -> list[str]:
    """Return the sorted subjects in the message list."""
    message_list = user.mail_page.message_list
    return sorted(message_list.list_model.get_summary(row).subject for row in range(len(message_list.ids)))


def find_sidebar_key(user: GuiDriver, title: str) -> str:
    """Return the key of the sidebar entry with `title`."""
    return next(key for key, entry in user.library_view.sidebar.entries.items() if entry.title == title)


def search_all_mail(user: GuiDriver, query: str) -> None:
    """Type `query` in the search box, and wait for the results."""
    user.navigate_to("all")
    user.press_keys("/")
    user.type_text(query)
    user.wait_until(
        lambda: user.mail_page.list_pane.query == query and not user.mail_page.list_pane.is_loading
    )


def test_overview_shows_misfiled_mail_without_labels(user: GuiDriver) -> None:
    assert user.session.snapshot.is_unlabelled.all()
    assert "306 messages, sorted" in user.get_visible_text()
    assert "of all your mail is sorted right" in user.get_visible_text()
    assert find_sidebar_key(user, "Thunderbird (default)")
    user.click("Look through them")
    assert get_listed_subjects(user) == [f"Offer {number}" for number in MISSED_SPAM_NUMBERS]
    user.navigate_to(views.LOST_MAIL.key)
    assert get_listed_subjects(user) == [f"Note {number}" for number in MISFILED_HAM_NUMBERS]


def test_verdict_group_confirmation_skips_exceptions_and_is_undoable(user: GuiDriver) -> None:
    user.navigate_to(views.MISSED_SPAM.key)
    group_ids = user.mail_page.message_list.ids
    user.click("Confirm all 4")
    assert not len(user.mail_page.message_list.ids)
    user.press_keys("Ctrl+Z")
    assert sorted(user.mail_page.message_list.ids) == sorted(group_ids)
    user.navigate_to(views.LOST_MAIL.key)
    exception_id, *other_ids = user.mail_page.message_list.ids
    user.press_keys("S")
    user.click("Confirm the other 2")
    labels = user.session.snapshot.labels
    assert labels.label[exception_id - 1] == Label.SPAM
    assert labels.origin[exception_id - 1] == LabelOrigin.PERSON
    assert [(labels.label[message_id - 1], labels.origin[message_id - 1]) for message_id in other_ids] == [
        (Label.HAM, LabelOrigin.ACCEPTED)
    ] * 2


@pytest.mark.parametrize(
    "query, expected_count",
    [("is:misfiled", 7), ("in:junk is:misfiled", 3), ("in:SENT", 5), ("-in:inbox", 104)],
)
def test_search_filters_by_folder(user: GuiDriver, query: str, expected_count: int) -> None:
    search_all_mail(user, query)
    assert len(user.mail_page.message_list.ids) == expected_count


def test_folder_role_change_is_undoable(user: GuiDriver) -> None:
    def get_folder_roles() -> dict[str, FolderRole]:
        return {folder.path: folder.role for folder in user.session.snapshot.message_folders.folders.values()}

    user.navigate_to(find_sidebar_key(user, "Junk"))
    user.click_menu_item("Source", "This folder is", "Nothing")
    assert (
        get_folder_roles()["Junk"] == FolderRole.NONE and user.session.snapshot.training_result.model is None
    )
    user.press_keys("Ctrl+Z")
    assert get_folder_roles()["Junk"] == FolderRole.JUNK
    assert user.get_sidebar_count(views.MISSED_SPAM.key) == 4


def test_evidence_includes_folder_and_correspondent(user: GuiDriver) -> None:
    (row,) = run_nbdesk_json(user.library.path, "list", "from:zed")
    (details,) = run_nbdesk_json(user.library.path, "show", row["id"])
    weights = {contribution["feature"]: contribution["weight"] for contribution in details["evidence"]}
    assert weights["You have written to this sender"] < 0 and weights["It is in your Inbox"] < 0
    assert sum(weights.values()) == pytest.approx(row["score"], abs=1e-4) and row["folder"] == "Inbox"


def test_sent_mail_is_ham_and_excluded_from_review(user: GuiDriver) -> None:
    assert {row["verdict"] for row in run_nbdesk_json(user.library.path, "list", "in:sent")} == {"ham"}
    question_ids = user.session.training.select_next_questions(1000)
    assert (
        len(question_ids) == 301
        and not user.session.snapshot.message_folders.is_outgoing[question_ids - 1].any()
    )


def test_review_repeats_suspected_label_error(user: GuiDriver) -> None:
    user.navigate_to("review")
    mislabelled_id: int | None = None
    for _ in range(40):
        is_spam = user.opened_message.summary.subject.startswith("Offer")
        if user.opened_message_id == mislabelled_id:
            break
        if (
            mislabelled_id is None
            and not is_spam
            and user.session.snapshot.scores[user.opened_message_id - 1] < -5
        ):
            mislabelled_id, is_spam = user.opened_message_id, True
        user.press_keys("S" if is_spam else "H")
    assert user.opened_message_id == mislabelled_id and "A second look" in user.get_visible_text()
    user.press_keys("H")
    assert user.session.snapshot.labels.label[mislabelled_id - 1] == Label.HAM
    assert user.opened_message_id != mislabelled_id


def test_insights_evaluates_labels_only_on_request(user: GuiDriver) -> None:
    user.navigate_to("review")
    user.press_keys("S")
    user.navigate_to("insights")
    assert "of all your mail is sorted right" in user.get_visible_text()
    assert "too few labels" not in user.get_visible_text()
    user.click("Test on your labels")
    assert "too few labels" in user.get_visible_text()


def test_fully_labelled_library_shows_confusion_matrix(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(90, 90)
    user.navigate_to("insights")
    assert "All 90 messages" in user.get_visible_text() and "Classification report" in user.get_visible_text()
    (report,) = run_nbdesk_json(user.library.path, "evaluate")
    confusion_matrix = report["two_by_two"]
    assert (confusion_matrix["ham"]["called_ham"], confusion_matrix["spam"]["called_spam"]) == (60, 30)
    user.click("30")
    assert len(user.mail_page.message_list.ids) == 30
