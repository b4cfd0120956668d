"""The message reader: untrusted content, attachments, long text, bidirectional text and warnings."""

import os
import textwrap
import threading
from collections.abc import Callable
from email.message import EmailMessage
from pathlib import Path

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import (
    QColor,
    QDesktopServices,
    QImage,
    QKeySequence,
    QTextBlock,
    QTextCursor,
    QTextDocument,
    QTextLayout,
)
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel, QTextEdit, QWidget

from nbdesk.gui.mail.message_list import get_label_badge
from nbdesk.gui.mail.reader import FORMATTED_TAB, SOURCE_TAB
from nbdesk.mail.display_text import MAX_PARAGRAPH_LENGTH
from nbdesk.mail.parser import parse_message
from tests.gui.driver import GuiDriver, LaunchWithMail
from tests.support.mail_builders import build_message, import_raw_messages


@pytest.fixture
def launch_with_message(launch_with_mail: LaunchWithMail) -> Callable[..., GuiDriver]:
    """Return a function that starts nbdesk with the message `raw`, from `mbox_name`, in the reader."""

    def start_program(raw: bytes, mbox_name: str = "special") -> GuiDriver:
        user = launch_with_mail(prepare=lambda library: import_raw_messages(library, [raw], mbox_name))
        user.navigate_to("source-2")
        return user

    return start_program


def build_html_message(html: str, **attachments: bytes) -> bytes:
    """Return a raw message with the body `html`, and `attachments` as content by file name."""
    message = EmailMessage()
    message["From"], message["Subject"] = "a@example.org", "Rich"
    message.set_content(html, subtype="html")
    for name, content in attachments.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def click_reader_tab(user: GuiDriver, tab_index: int) -> None:
    tabs = user.mail_page.reader.tab_bar
    user.click(tabs, tabs.tabRect(tab_index).center())


def click_text(user: GuiDriver, view: QTextEdit, text: str) -> None:
    """Click the first occurrence of `text` in `view`."""
    cursor = view.document().find(text)
    cursor.movePosition(QTextCursor.MoveOperation.Left, n=1)
    cursor.movePosition(QTextCursor.MoveOperation.Right, n=2)
    user.click(view.viewport(), view.cursorRect(cursor).center())


def sort_by_visual_order(text: str, *substrings: str) -> list[str]:
    """Return the `substrings` of `text` in the left-to-right order in which Qt draws them."""
    layout = QTextLayout(text)
    layout.beginLayout()
    line = layout.createLine()
    layout.endLayout()
    return sorted(substrings, key=lambda substring: line.cursorToX(text.index(substring) + 1)[0])


def has_red_pixel(widget: QWidget) -> bool:
    """Return whether `widget` renders pure red at any point of an 8-pixel grid."""
    image = widget.grab().toImage()
    points = ((x, y) for x in range(0, image.width(), 8) for y in range(0, image.height(), 8))
    return any(image.pixelColor(x, y) == QColor("red") for x, y in points)


@pytest.fixture
def red_image_path(tmp_path: Path, configured_app: QApplication) -> Path:
    image = QImage(64, 64, QImage.Format.Format_RGB32)
    image.fill(QColor("red"))
    image.save(str(tmp_path / "red.png"))
    return tmp_path / "red.png"


def test_formatted_tab_loads_no_resources_and_confirms_links(
    launch_with_message: Callable[..., GuiDriver], red_image_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    opened_urls: list[QUrl] = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened_urls.append)
    url = red_image_path.as_uri()
    user = launch_with_message(
        build_html_message(
            f'<body background="{url}"><img src="{url}"><a href="https://bаnk.example/x">bank.example</a>'
        )
    )
    view = user.mail_page.reader.html_view
    click_reader_tab(user, FORMATTED_TAB)
    assert not has_red_pixel(view)
    click_text(user, view, "bank.example")
    assert "https://xn--bnk-" in user.get_visible_text()
    user.press_keys("Return")
    assert not opened_urls and not user.dialog
    click_text(user, view, "bank.example")
    user.click("Open link")
    assert opened_urls == [QUrl("https://bаnk.example/x")]

    # The view loads no resources even from unsanitized HTML.
    view.setHtml(f'<img src="{url}"><img src="{red_image_path}">')
    assert not has_red_pixel(view)
    click_reader_tab(user, SOURCE_TAB)
    assert "Content-Type: text/html" in user.mail_page.reader.source_view.toPlainText()


def test_attachment_is_listed_and_saved(
    launch_with_message: Callable[..., GuiDriver], tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    suggested_paths: list[str] = []
    monkeypatch.setattr(
        QFileDialog,
        "getSaveFileName",
        lambda _, __, name, *args, **kwargs: (suggested_paths.append(name) or str(tmp_path / "saved"), ""),
    )
    user = launch_with_message(build_html_message("<p>See", **{"../../R&D.bin": b"\0\1\2"}))
    (action,) = user.mail_page.reader.attachments_button.menu().actions()
    action.trigger()
    user.wait_until_idle()
    assert (tmp_path / "saved").read_bytes() == b"\0\1\2"
    assert ".." not in suggested_paths[0] and suggested_paths[0].endswith(f"{os.sep}R&D.bin")


def test_long_text_loads_incrementally_to_end(launch_with_message: Callable[..., GuiDriver]) -> None:
    user = launch_with_message(build_message("Long", "word " * 6000 + "\nThe end."))
    text_view = user.mail_page.reader.body_view
    assert "The end." not in text_view.toPlainText()
    for _ in range(30):
        text_view.verticalScrollBar().setValue(text_view.verticalScrollBar().maximum())
        user.wait_until_idle()
    assert text_view.toPlainText().split() == user.opened_message.message.text.split()


def test_slow_parse_shows_partial_text_without_stale_evidence(
    launch_with_mail: LaunchWithMail, monkeypatch: pytest.MonkeyPatch
) -> None:
    lines = "".join(f"Line {number}\n" for number in range(20_000))
    slow_message = build_message("Slow", lines, date="1 Jan 2001 10:00:00 +0000")
    user = launch_with_mail(prepare=lambda library: import_raw_messages(library, [slow_message], "slow"))
    resume_event = threading.Event()
    user.navigate_to("all")
    assert user.mail_page.evidence_panel.explained_message
    monkeypatch.setattr(
        "nbdesk.services.reading.message_loading.parse_message",
        lambda raw: (raw != slow_message or resume_event.wait(60)) and parse_message(raw),
    )
    QTest.keySequence(user.mail_page.message_list, QKeySequence("End"))
    user.wait_until(lambda: "Only the beginning so far" in user.get_visible_text())
    assert user.mail_page.reader.body_view.toPlainText().startswith("Line 0\nLine 1\n")
    assert not user.mail_page.evidence_panel.explained_message
    resume_event.set()
    user.wait_until_idle()
    assert (
        user.explanation.loaded_message.raw == slow_message
        and "Only the beginning" not in user.get_visible_text()
    )


def test_markup_in_mail_is_never_rendered(
    launch_with_message: Callable[..., GuiDriver], red_image_path: Path
) -> None:
    markup = f'<img src="{red_image_path}"><b>x</b>'
    sender = f'"{markup.replace(chr(34), chr(39))}" <a@example.org>'
    mbox_name = "&lt;box" if os.name == "nt" else "<h1>box"
    user = launch_with_message(build_message(markup, markup + " casino", sender, To=sender), mbox_name)

    def assert_no_markup_rendered() -> None:
        for widget in user.window.findChildren(QWidget):
            assert (
                not isinstance(widget, QLabel) or widget.textFormat().name == "PlainText" or not widget.text()
            )
            tooltip_document = QTextDocument()
            tooltip_document.setHtml(widget.toolTip())
            assert "\ufffc" not in tooltip_document.toPlainText()
        assert not has_red_pixel(user.top_window)

    assert user.mail_page.reader.subject_view.toPlainText() == markup
    assert_no_markup_rendered()
    for keys in (["L", "S"], ["Return"], ["Ctrl+E"], ["Escape", "Ctrl+9"]):
        user.press_keys(*keys)
        assert_no_markup_rendered()
    assert "<img src=" in user.library_view.status_bar.message_label.text()


def test_overlong_word_is_split_and_later_features_are_highlighted(
    launch_with_message: Callable[..., GuiDriver],
) -> None:
    user = launch_with_message(build_message("Word", "aב" * 1200 + " casino " + "aב" * 2000))
    reader = user.mail_page.reader
    for _ in range(6):
        reader.body_view.verticalScrollBar().setValue(reader.body_view.verticalScrollBar().maximum())
        user.wait_until_idle()
    assert "casino" in {selection.cursor.selectedText() for selection in reader.body_view.extraSelections()}
    assert "".join(reader.body_view.toPlainText().split("\n")) == user.opened_message.message.text
    click_reader_tab(user, FORMATTED_TAB)
    click_reader_tab(user, SOURCE_TAB)
    for view in (reader.body_view, reader.html_view, reader.source_view):
        assert 0 < max(map(len, view.toPlainText().split("\n"))) <= MAX_PARAGRAPH_LENGTH


@pytest.mark.parametrize(
    "build_raw_message", [build_html_message, lambda text: build_message("Long", text)], ids=["html", "plain"]
)
def test_formatted_tab_reports_truncation(
    launch_with_message: Callable[..., GuiDriver], build_raw_message: Callable[[str], bytes]
) -> None:
    user = launch_with_message(build_raw_message("word " * 9000))
    click_reader_tab(user, FORMATTED_TAB)
    assert "Shortened" in user.get_visible_text()


@pytest.mark.parametrize(
    "build_raw_message", [build_html_message, lambda text: build_message("Bill", text)], ids=["html", "plain"]
)
@pytest.mark.parametrize("name", ["bill\u202efdp.exe", "\u200ffdp.\u200fexe"])
def test_bidi_controls_cannot_reorder_body_text(
    launch_with_message: Callable[..., GuiDriver], build_raw_message: Callable[[str], bytes], name: str
) -> None:
    user = launch_with_message(build_raw_message(name))
    click_reader_tab(user, FORMATTED_TAB)
    for view in (user.mail_page.reader.body_view, user.mail_page.reader.html_view):
        assert sort_by_visual_order(view.toPlainText(), "fdp", "exe") == ["fdp", "exe"]


def test_bidi_text_cannot_hide_attachment_extension(launch_with_message: Callable[..., GuiDriver]) -> None:
    user = launch_with_message(
        build_html_message("See", **{"\u200fpdf.\u200fexe": b"1", "שלום.pdf.שם.exe": b"2"})
    )
    for action in user.mail_page.reader.attachments_button.menu().actions():
        assert sort_by_visual_order(action.text(), "pdf", "exe") == ["pdf", "exe"]


def test_rtl_sender_name_cannot_reorder_address(launch_with_message: Callable[..., GuiDriver]) -> None:
    user = launch_with_message(build_message("Hi", "Hello", "שלום <123@bank.example>"))
    substrings = ["שלום", "123", "bank"]
    assert sort_by_visual_order(user.mail_page.reader.sender_label.text(), *substrings) == substrings


def get_text_blocks(view: QTextEdit) -> list[QTextBlock]:
    return [view.document().findBlockByNumber(number) for number in range(view.document().blockCount())]


@pytest.mark.parametrize("keys", [[], ["Ctrl+="] * 3], ids=["default", "large"])
def test_reflow_fills_lines_and_keeps_highlights(
    launch_with_message: Callable[..., GuiDriver], keys: list[str]
) -> None:
    prose = "We 🌱 talked for an hour about the casino and then about the garden and its gate. " * 4
    wrapped_text = textwrap.fill(prose, 76)
    user = launch_with_message(
        build_message("Re", f"{textwrap.indent(wrapped_text, '> ')}\n\n{wrapped_text}")
    )
    user.press_keys(*keys)
    text_view = user.mail_page.reader.body_view
    quote_block, _, reply_block = get_text_blocks(text_view)
    assert quote_block.text() == reply_block.text() == prose.strip()
    assert quote_block.blockFormat().leftMargin() > reply_block.blockFormat().leftMargin()
    lines = [reply_block.layout().lineAt(number) for number in range(reply_block.layout().lineCount() - 1)]
    assert min(line.naturalTextWidth() for line in lines) > 0.7 * text_view.viewport().width()
    highlighted_texts = [selection.cursor.selectedText() for selection in text_view.extraSelections()]
    feature_texts = {feature.text for feature, _ in user.verdict_evidence.features}
    assert set(highlighted_texts) <= feature_texts
    assert sum("casino" in highlighted_text for highlighted_text in highlighted_texts) == 8


def test_html_quote_is_indented(launch_with_message: Callable[..., GuiDriver]) -> None:
    user = launch_with_message(
        build_html_message('<p>Yes<blockquote class="gmail_quote"><p>Lunch?<p>Ann</blockquote><p>Bo')
    )
    is_indented_by_text = {
        block.text(): block.blockFormat().leftMargin() > 0
        for block in get_text_blocks(user.mail_page.reader.body_view)
    }
    assert [is_indented_by_text[line] for line in ("Yes", "Lunch?", "Ann", "Bo")] == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("labelled_count", [0, 30], ids=["without_model", "with_model"])
def test_deceptive_link_shows_warning_pill_and_target(
    launch_with_mail: LaunchWithMail, labelled_count: int
) -> None:
    link = '<a href="https://pay.example.net/x">https://shop.example.com/account</a>'
    raw = build_html_message(f"<p>🌱 Open {link} today, for the casino.")
    user = launch_with_mail(
        labelled_count=labelled_count, prepare=lambda library: import_raw_messages(library, [raw], "special")
    )
    user.navigate_to("suspicious")
    reader = user.mail_page.reader
    assert user.get_sidebar_count("suspicious") == 1 and reader.warning_box.isVisible()
    assert "but leads to" in user.get_visible_text()
    text_before_arrow, text_after_arrow = reader.body_view.toPlainText().split("→")
    assert text_before_arrow.rstrip().endswith("/account")
    assert "example.net" in text_after_arrow.partition("today")[0]
    highlighted_texts = {selection.cursor.selectedText() for selection in reader.body_view.extraSelections()}
    assert not labelled_count or "casino" in highlighted_texts
    assert get_label_badge(user.session.snapshot, user.opened_message_id - 1).style == "warning"
    user.press_keys("S", "R")
    assert "No mail with a warning" in user.get_visible_text()
    user.navigate_to("source-1")
    displayed_text = reader.body_view.toPlainText()
    assert not reader.warning_box.isVisible() and "→" not in displayed_text


def test_hidden_text_is_counted_and_shown_on_request(launch_with_message: Callable[..., GuiDriver]) -> None:
    user = launch_with_message(
        build_html_message(f'<p style="display:none">{"&lt;b&gt;garden " * 190}</p><p>Buy now')
    )
    reader = user.mail_page.reader
    hidden_text = user.opened_message.message.hidden_text
    assert f"{len(hidden_text):,} characters of hidden text were left out." in user.get_visible_text()
    assert not reader.hidden_text_panel.body_view.isVisible()
    user.click("Show")
    assert (
        reader.hidden_text_panel.body_view.isVisible()
        and reader.hidden_text_panel.body_view.toPlainText().startswith("<b>garden <b>")
    )
    assert reader.body_view.toPlainText() == "Buy now"
    user.navigate_to("source-1")
    assert "hidden text" not in user.get_visible_text().lower()
    user.navigate_to("source-2")
    assert not reader.hidden_text_panel.body_view.isVisible()
