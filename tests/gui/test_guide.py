"""The user guide dialog, its links and images, and the About dialog."""

from pathlib import Path

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import QTextCharFormat, QTextDocument
from PySide6.QtWidgets import QApplication, QPlainTextEdit

from nbdesk.gui.dialogs import help_dialog
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.dialogs.guide_dialog import DOCS_DIRECTORY, GUIDE_URL, GuideDialog, GuideView
from tests.gui.driver import Launch, LaunchWithMail
from tests.gui.test_reading import click_text
from tests.support.mail_builders import get_labels_by_id


def get_char_formats(view: GuideView) -> list[QTextCharFormat]:
    """Return the character format of every text range in `view`."""
    document = view.document()
    blocks = map(document.findBlockByNumber, range(document.blockCount()))
    return [QTextCharFormat(format_range.format) for block in blocks for format_range in block.textFormats()]


def test_guide_follows_link_and_navigates_back(launch: Launch) -> None:
    user = launch()
    user.press_keys("F1")
    dialog = user.get_dialog(GuideDialog)
    view, scroll_bar = dialog.guide_view, dialog.guide_view.verticalScrollBar()
    assert view.toPlainText().startswith("User guide") and scroll_bar.value() == 0 and not dialog.isModal()
    view.find("estimate")
    scroll_position = scroll_bar.value()
    click_text(user, view, "estimate")
    top_block = view.cursorForPosition(view.viewport().rect().topLeft()).block()
    assert "The estimate for the whole mailbox" in (top_block.text(), top_block.next().text())
    user.click("Back")
    assert view.toPlainText().startswith("User guide") and scroll_bar.value() == scroll_position


def test_all_guide_links_and_images_exist(configured_app: QApplication) -> None:
    view, target_view, page_paths, image_count = GuideView(), GuideView(), [GUIDE_URL.path()], 0
    for page_path in page_paths:
        view.show_page(QUrl(page_path))
        for char_format in get_char_formats(view):
            if char_format.isImageFormat():
                image_url = QUrl(char_format.toImageFormat().name())
                assert (
                    view.document().resource(QTextDocument.ResourceType.ImageResource, image_url).width()
                    > 100
                )
                image_count += 1
            elif (
                char_format.isAnchor()
                and (link := QUrl(page_path).resolved(QUrl(char_format.anchorHref()))).isRelative()
            ):
                assert (DOCS_DIRECTORY / link.path()).resolve().parent == DOCS_DIRECTORY.resolve(), link
                target_view.show_page(link)
                heading_level = target_view.textCursor().block().blockFormat().headingLevel()
                assert not link.fragment() or heading_level > 1, link
                page_paths += [link.path()] * (link.path() not in page_paths)
    assert image_count and len(page_paths) > 3


def test_guide_accepts_zoom_keys_but_not_label_keys(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(labelled_count=0)
    user.press_keys("F1")
    point_size = user.get_dialog(GuideDialog).guide_view.font().pointSizeF()
    user.press_keys("S", "Ctrl+=")
    assert user.get_dialog(GuideDialog).guide_view.font().pointSizeF() > point_size
    assert not get_labels_by_id(user.library)


def test_about_offers_licences_only_if_bundled(
    launch: Launch, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(help_dialog, "NOTICES_PATH", notices_path := tmp_path / "notices.txt")
    (user := launch()).click_menu_item("Help", "About")
    assert "Licences" not in user.get_visible_text()
    user.press_keys("Escape")
    notices_path.write_text("<b>Qt</b> © The Qt Company", encoding="utf-8")
    user.click_menu_item("Help", "About")
    user.click("Licences")
    assert user.get_dialog(Dialog).findChild(QPlainTextEdit).toPlainText() == "<b>Qt</b> © The Qt Company"
