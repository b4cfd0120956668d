"""Viewer for the user guide and the pages that it links to, rendered from the Markdown files in docs/."""

import re
from collections.abc import Iterator, Sequence
from typing import override

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import (
    QAction,
    QColor,
    QDesktopServices,
    QImage,
    QPainter,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextLength,
    QTextTable,
)
from PySide6.QtWidgets import QTextBrowser, QWidget

from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import Button, Panel, create_vbox

DOCS_DIRECTORY = theme.RESOURCE_DIRECTORY.parent / "docs"
"""Next to the resources directory, both in a checkout and in an installed package."""
GUIDE_URL = QUrl("guide.md")
DIALOG_WIDTH, MAX_IMAGE_WIDTH = 860, 760


def _iter_blocks(document: QTextDocument) -> Iterator[QTextBlock]:
    return map(document.findBlockByNumber, range(document.blockCount()))


def _make_anchor(heading_text: str) -> str:
    """Return the URL fragment by which Markdown links to `heading_text`."""
    return re.sub(r"[^\w -]", "", heading_text.lower()).replace(" ", "-")


class GuideView(QTextBrowser):
    """Renders one Markdown page of the documentation in the theme's style."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Guide")
        self.setOpenLinks(False)
        self.setFont(theme.get_font(1.05))
        self.document().setDocumentMargin(16)

    def show_page(self, url: QUrl) -> None:
        """Load the page at `url`, relative to `DOCS_DIRECTORY`, and scroll to its fragment."""
        document = self.document()
        self.clear()
        document.setMarkdown((DOCS_DIRECTORY / url.path()).read_text(encoding="utf-8"))
        cursor = QTextCursor(document)
        cursor.beginEditBlock()
        for block in _iter_blocks(document):
            self._style_block(block)
        for table in document.rootFrame().childFrames():
            if isinstance(table, QTextTable):
                self._style_table(table)
        cursor.endEditBlock()
        self.moveCursor(QTextCursor.MoveOperation.Start)
        heading_blocks = (block for block in _iter_blocks(document) if block.blockFormat().headingLevel())
        for block in (block for block in heading_blocks if _make_anchor(block.text()) == url.fragment()):
            self.setTextCursor(QTextCursor(block))
            self.verticalScrollBar().setValue(int(document.documentLayout().blockBoundingRect(block).top()))

    def _style_block(self, block: QTextBlock) -> None:
        cursor, block_format = QTextCursor(block), block.blockFormat()
        if block_format.hasProperty(QTextFormat.Property.BlockCodeLanguage):
            block_format.setNonBreakableLines(False)
        elif not cursor.currentTable():
            block_format.setTopMargin(
                theme.scale_pixels(22 if block_format.headingLevel() and block.position() else 4)
            )
            block_format.setBottomMargin(theme.scale_pixels(4 if block.textList() else 10))
            block_format.setLineHeight(3, block_format.LineHeightTypes.LineDistanceHeight.value)
        cursor.setBlockFormat(block_format)
        code_format = QTextCharFormat()
        code_format.setFont(theme.get_font(0.95, monospace=True))
        for format_range in block.textFormats():
            if format_range.format.fontFixedPitch():
                cursor.setPosition(block.position() + format_range.start)
                cursor.setPosition(cursor.position() + format_range.length, QTextCursor.MoveMode.KeepAnchor)
                cursor.mergeCharFormat(code_format)

    def _style_table(self, table: QTextTable) -> None:
        table_format = table.format()
        table_format.setBorder(1)
        table_format.setBorderCollapse(True)
        table_format.setBorderBrush(QColor(theme.get_colors().border))
        table_format.setBorderStyle(table_format.BorderStyle.BorderStyle_Solid)
        table_format.setCellPadding(6)
        table_format.setBottomMargin(10)
        # At 100%, the border makes the page one pixel too wide.
        table_format.setWidth(QTextLength(QTextLength.Type.PercentageLength, 99))
        table.setFormat(table_format)

    @override
    def loadResource(self, resource_type: int, name: QUrl | str) -> QImage:
        """Return the image `name` with a border, scaled down to at most `MAX_IMAGE_WIDTH`."""
        image, pixel_ratio = QImage(str(DOCS_DIRECTORY / QUrl(name).path())), self.devicePixelRatio()
        width = round(min(image.width(), MAX_IMAGE_WIDTH) * pixel_ratio)
        image = image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        with QPainter(image) as painter:
            painter.setPen(QColor(theme.get_colors().border))
            painter.drawRect(image.rect().adjusted(0, 0, -1, -1))
        image.setDevicePixelRatio(pixel_ratio)
        return image


class GuideDialog(Dialog):
    """Non-modal, so that the user can work in the main window while reading."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "nbdesk guide", width=DIALOG_WIDTH)
        self.guide_view, self.back_button = GuideView(), Button("Back", self._go_back)
        self._url, self._history = GUIDE_URL, list[tuple[QUrl, int]]()
        card = Panel(create_vbox(self.guide_view, margins=3), "card")
        self.build_layout(card, grow=card, extra_buttons=(self.back_button,), height=820)
        self.title_label.hide()
        self.guide_view.anchorClicked.connect(self._open_link)
        self.guide_view.setFocus()
        theme.subscribe_to_changes(self._reload_page)

    def _show_page(self, url: QUrl) -> None:
        self._url = url
        self.guide_view.show_page(url)
        self.back_button.setEnabled(bool(self._history))

    def _reload_page(self) -> None:
        scroll_position = self.guide_view.verticalScrollBar().value()
        self._show_page(self._url)
        self.guide_view.verticalScrollBar().setValue(scroll_position)

    def _open_link(self, link: QUrl) -> None:
        if not link.isRelative():
            QDesktopServices.openUrl(link)
            return
        self._history.append((self._url, self.guide_view.verticalScrollBar().value()))
        self._show_page(self._url.resolved(link))

    def _go_back(self) -> None:
        url, scroll_position = self._history.pop()
        self._show_page(url)
        self.guide_view.verticalScrollBar().setValue(scroll_position)


def show_guide(window: QWidget, actions: Sequence[QAction]) -> None:
    """Show or raise the guide of `window`. The shortcuts of `actions` also work in the guide."""
    dialog = next((child for child in window.findChildren(GuideDialog) if child.isVisible()), None)
    dialog = dialog or GuideDialog(window)
    dialog.addActions(actions)
    dialog.show()
    dialog.raise_()
    dialog.activateWindow()
