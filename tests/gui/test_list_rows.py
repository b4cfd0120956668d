"""Message list rows and sidebar entries: previews, pills and tooltips."""

import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest

from nbdesk.gui.mail.message_list import get_label_badge
from nbdesk.mail.message import Message
from nbdesk.mail.parser import parse_message
from nbdesk.services.reading import message_loading
from tests.gui.driver import LaunchWithMail
from tests.gui.test_reading import build_html_message
from tests.support.mail_builders import build_message, generate_message, import_raw_messages


@pytest.mark.parametrize(
    "raw",
    [
        build_message("Re", "Yes,\n\n=====\nat   noon."),
        build_message("Re", "On Monday, Ann wrote:\n> Lunch?\n>\n\nYes, at noon."),
        build_message("Re", "Am 5.10.2026 um 10:00 schrieb Ann\nHolt:\n\n> Lunch?\nYes,\n> When?\nat noon."),
        build_message("Re", "Yes, at noon.\n\n-- \nBo, of the choir"),
        build_message("Re", "Yes, at noon.\n\n-----Original Message-----\nFrom: Ann"),
        build_html_message(
            "<p>Ann wrote:</p><blockquote type=cite><p>Lunch?<ul><li>Yes</ul></blockquote>Yes, at noon."
        ),
        build_html_message("<blockquote>Yes, at noon.</blockquote>"),
    ],
)
def test_preview_omits_quotes_and_signatures(raw: bytes) -> None:
    assert message_loading.extract_preview(parse_message(raw)) == "Yes, at noon."


def test_previews_are_prefetched_without_blocking_keys(
    launch_with_mail: LaunchWithMail, monkeypatch: pytest.MonkeyPatch
) -> None:
    user, resume_event = launch_with_mail(message_count=300), threading.Event()
    preview_threads: set[threading.Thread] = set()
    message_list, extract_preview = user.mail_page.message_list, message_loading.extract_preview
    previews = message_list.list_model.row_loader.previews
    user.navigate_to("all")
    user.wait_until(lambda: set(message_list.ids[:40].tolist()) <= previews.keys())
    assert all(
        previews[message_id] == parse_message(generate_message(message_id - 1)).text[:160]
        for message_id in message_list.ids[:40].tolist()
    )
    assert len(previews) < 100

    def extract_after_resume(message: Message) -> str:
        preview_threads.add(threading.current_thread())
        resume_event.wait(60)
        return extract_preview(message)

    monkeypatch.setattr(message_loading, "extract_preview", extract_after_resume)
    for key in ("End", "K", "S"):
        QTest.keySequence(message_list, QKeySequence(key))
    user.wait_until(
        lambda: (
            preview_threads
            and user.mail_page.reader.loaded_message
            and user.opened_message_id == message_list.ids[-1]
        )
    )
    image_without_preview = message_list.grab().toImage()
    resume_event.set()
    user.wait_until(lambda: message_list.ids[-1] in previews)
    assert threading.main_thread() not in preview_threads
    assert message_list.grab().toImage() != image_without_preview


def test_pill_shows_verdict_and_tooltip_shows_probability(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    for view_key, expected_text, is_ham in (("likely-ham", "Ham", True), ("likely-spam", "Spam", False)):
        user.navigate_to(view_key)
        assert get_label_badge(user.session.snapshot, user.opened_message_id - 1).text == expected_text
        tooltip = user.mail_page.message_list.currentIndex().data(Qt.ItemDataRole.ToolTipRole)
        spam_percentage = tooltip.rpartition("% spam")[0].rpartition(": ")[2].split(";")[-1]
        assert (float(spam_percentage) < 50) == is_ham


def test_sidebar_tooltip_shows_full_name(launch_with_mail: LaunchWithMail) -> None:
    name = "Letters of the allotment society, kept since the beginning"
    user = launch_with_mail(prepare=lambda library: import_raw_messages(library, [build_message("Hi")], name))
    user.navigate_to("source-2")
    sidebar = user.library_view.sidebar
    assert name in sidebar.currentItem().toolTip(0) and not sidebar.horizontalScrollBar().isVisible()
