"""The reader's Formatted tab: HTML that loads no resources and opens links only after confirmation."""

from typing import override

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QImage
from PySide6.QtWidgets import QTextBrowser

from nbdesk.gui.dialogs.dialog import ask_confirmation
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import format_tooltip

LINK_WARNING = "Opening a link in spam tells the sender that you read it."
ALLOWED_SCHEMES = ("http", "https", "mailto")


class HtmlView(QTextBrowser):
    """Shows sanitized HTML, with every image replaced by a transparent pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Formatted message")
        self.setFont(theme.get_font(1.05))
        self.setOpenLinks(False)
        self.document().setDocumentMargin(0)
        self.highlighted.connect(lambda url: self.setToolTip(format_tooltip(_encode_url(url))))
        self.anchorClicked.connect(self._confirm_open_link)

    @override
    def loadResource(self, resource_type: int, name: QUrl | str) -> QImage:
        # If this returned None or empty bytes, Qt would read the file itself.
        blank_image = QImage(1, 1, QImage.Format.Format_ARGB32)
        blank_image.fill(0)
        return blank_image

    def _confirm_open_link(self, url: QUrl) -> None:
        if url.scheme() in ALLOWED_SCHEMES:
            destination = url.host(QUrl.ComponentFormattingOption.FullyEncoded) or url.path()
            text = f"It leads to {destination[:200]}:\n\n{_encode_url(url)[:400]}\n\n{LINK_WARNING}"
            ask_confirmation(
                self, "Open this link?", text, "Open link", lambda: QDesktopServices.openUrl(url)
            )


def _encode_url(url: QUrl) -> str:
    """Return `url` in ASCII, so that a homoglyph cannot imitate another domain."""
    return bytes(url.toEncoded().data()).decode()
