"""Text size, colour scheme, focus indicators and layout on a small screen."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from numpy.typing import NDArray
from PySide6.QtCore import QRect, QSettings, Qt
from PySide6.QtGui import QFont, QImage
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QScrollArea, QWidget

from nbdesk.gui.dialogs.password_dialog import PasswordDialog
from nbdesk.gui.pages.insights_page import InsightsPage
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import ElidedLabel
from nbdesk.library.library import Library
from nbdesk.services.importing.sample_library import get_sample_library_path
from nbdesk.services.labels import categories
from tests.gui.driver import GuiDriver, Launch, LaunchWithMail
from tests.gui.test_live_sources import add_account
from tests.support.dovecot_user import DovecotUser
from tests.support.mail_builders import generate_message, populate_library, write_generated_mbox
from tests.support.sync_helpers import no_delays_or_keyring  # noqa: F401

SCREEN_RECT = QRect(0, 0, 1280, 720)
TITLE_BAR_HEIGHT = 40
ZOOM_IN_KEYS = ("Ctrl++", "Ctrl+=", "Ctrl+=")
PAGE_KEYS = (
    "overview",
    "review",
    "senders",
    "all",
    "suspicious",
    "missed-spam",
    "insights",
    "words",
    "try",
    "history",
)
DIALOG_MENU_PATHS = [
    ("File", "Export"),
    ("Source", "Show the receipt"),
    ("Source", "Remove from"),
    ("Model", "Accept"),
    ("Model", "Model and"),
    ("Model", "Sender rules"),
    ("Model", "Categories"),
    ("Help", "User guide"),
    ("Help", "Keys"),
    ("Help", "About"),
]


@pytest.fixture(params=["setting", "system"])
def launch_with_large_text(
    request: pytest.FixtureRequest, launch: Launch, configured_app: QApplication
) -> Iterator[Launch]:
    """Yield a `launch` with text at 135%, through nbdesk's setting or through the system font."""
    default_font = QFont(configured_app.font().family(), theme.BASE_POINT_SIZE)

    def start_program(path: Path | None = None) -> GuiDriver:
        if request.param == "system":
            large_font = QFont(default_font)
            large_font.setPointSizeF(13.5)
            configured_app.setFont(large_font)
            theme.install_theme(configured_app)
        user = launch(path)
        user.press_keys(*ZOOM_IN_KEYS * (request.param == "setting"))
        assert configured_app.font().pointSizeF() == pytest.approx(13.5)
        user.window.resize(SCREEN_RECT.width(), SCREEN_RECT.height() - TITLE_BAR_HEIGHT)
        user.wait_until_idle()
        return user

    yield start_program
    if request.param == "system":
        configured_app.setFont(default_font)
        theme.install_theme(configured_app)


def assert_fits_screen(user: GuiDriver) -> None:
    """Assert that the top window fits `SCREEN_RECT` without horizontal scrolling or clipped text."""
    user.wait_until_idle()
    top_window = user.top_window
    assert (
        top_window.width() <= SCREEN_RECT.width()
        and top_window.height() <= SCREEN_RECT.height() - TITLE_BAR_HEIGHT
    ), top_window.windowTitle()
    for scroll_area in top_window.findChildren(QScrollArea):
        assert not scroll_area.horizontalScrollBar().isVisible(), scroll_area.accessibleName()
    for widget in top_window.findChildren(QWidget):
        if widget.isVisible() and isinstance(widget, QAbstractButton | QLabel) and widget.text():
            is_wrapped = isinstance(widget, QLabel) and widget.wordWrap()
            required_height = (
                widget.heightForWidth(widget.width()) if is_wrapped else widget.sizeHint().height()
            )
            assert widget.height() >= required_height - 2, widget.text()
            can_shrink = is_wrapped or isinstance(widget, ElidedLabel)
            assert can_shrink or widget.width() >= widget.sizeHint().width(), widget.text()
            is_scrolled = isinstance(widget.parent().parent(), QScrollArea)
            assert is_scrolled or widget.parent().rect().contains(widget.geometry()), widget.text()


def test_large_text_fits_every_page(launch_with_large_text: Launch) -> None:
    user = launch_with_large_text(get_sample_library_path())
    for page_key in PAGE_KEYS:
        user.navigate_to(page_key)
        assert_fits_screen(user)
    for name in ("Receipts", "Newsletters", "Family and friends", "Work"):
        categories.add_category(user.library, name)
    user.press_keys("Ctrl+5")
    user.press_keys("S")
    assert_fits_screen(user)
    user.navigate_to("suspicious")
    for keys in (["J"], ["J"], ["H", "K"], ["Ctrl+2", "Ctrl+A"]):
        user.press_keys(*keys)
        assert_fits_screen(user)


def test_large_text_fits_insights_with_charts(launch_with_large_text: Launch, tmp_path: Path) -> None:
    with Library(tmp_path / "labelled.nbdesk") as library:
        populate_library(library, 90, 90)
    user = launch_with_large_text(library.path)
    user.navigate_to("insights")
    assert user.get_page(InsightsPage).charts
    assert_fits_screen(user)


def test_large_text_fits_every_dialog(launch_with_large_text: Launch, tmp_path: Path) -> None:
    user = launch_with_large_text(get_sample_library_path())
    user.navigate_to("all")
    csv_path = tmp_path / "table.csv"
    csv_path.write_text("label,text\nspam,cheap pills\nham,lunch at noon\n")
    dialog_openers = [
        *(lambda menu_path=menu_path: user.click_menu_item(*menu_path) for menu_path in DIALOG_MENU_PATHS),
        lambda: user.drop_files(write_generated_mbox(tmp_path / "mail" / "Inbox").parent),
        lambda: user.drop_files(csv_path),
        lambda: user.press_keys("L", "S"),
        lambda: PasswordDialog(user.window, "ann@example.org", False, "It was refused.", print).open(),
        lambda: (user.click_menu_item("Model", "Accept"), user.click("Spot-check")),
    ]
    for open_dialog in dialog_openers:
        open_dialog()
        assert_fits_screen(user)
        assert user.dialog
        while user.dialog:
            user.press_keys("Escape")


@pytest.mark.imap
def test_large_text_fits_account_views(launch_with_large_text: Launch, imap_user: DovecotUser) -> None:
    imap_user.add_messages("INBOX", map(generate_message, range(9)))
    user = launch_with_large_text()
    assert_fits_screen(user)
    add_account(user, imap_user)
    assert_fits_screen(user)
    assert_tab_stops_show_focus(user)
    user.click("Add")
    user.navigate_to("all")
    user.press_keys("S")
    assert_fits_screen(user)
    assert user.library_view.search_field.width() >= 200
    user.click("Move spam to Junk")
    assert_fits_screen(user)


def test_text_size_applies_to_all_widgets_and_persists(
    launch_with_mail: LaunchWithMail, launch: Launch
) -> None:
    user = launch_with_mail()
    user.navigate_to("all")
    message_id = user.opened_message_id
    row_height = user.mail_page.message_list.rowHeight(0)
    library_path = user.library.path
    point_sizes = {widget: widget.font().pointSizeF() for widget in user.window.findChildren(QWidget)}
    user.press_keys(*ZOOM_IN_KEYS)
    assert all(
        widget.font().pointSizeF() == pytest.approx(1.35 * point_size)
        for widget, point_size in point_sizes.items()
    )
    assert user.opened_message_id == message_id and user.mail_page.message_list.rowHeight(0) > row_height
    assert user.mail_page.reader.body_view.extraSelections()
    user.quit_program()
    theme.set_appearance(Qt.ColorScheme.Unknown, 1)
    user = launch(library_path)
    assert QApplication.font().pointSizeF() == pytest.approx(13.5)
    user.press_keys("Ctrl+-")
    assert QApplication.font().pointSizeF() == pytest.approx(12)
    user.press_keys("Ctrl+0")
    assert QApplication.font().pointSizeF() == pytest.approx(10)
    assert user.mail_page.message_list.verticalHeader().defaultSectionSize() == row_height


def get_background_colour(user: GuiDriver) -> str:
    """Return the mail page's background colour as #rrggbb."""
    return user.mail_page.grab().toImage().pixelColor(2, 2).name()


def test_colour_scheme_overrides_system_and_persists(
    launch_with_mail: LaunchWithMail, launch: Launch, configured_app: QApplication
) -> None:
    user = launch_with_mail()
    library_path = user.library.path
    user.click_menu_item("View", "Light or dark", "Dark")
    configured_app.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Light)
    assert get_background_colour(user) == theme.DARK_COLORS.background
    user.quit_program()
    theme.set_appearance(Qt.ColorScheme.Unknown, 1)
    user = launch(library_path)
    user.navigate_to("review")
    assert get_background_colour(user) == theme.DARK_COLORS.background
    user.click_menu_item("View", "Light or dark", "System")
    assert get_background_colour(user) == theme.LIGHT_COLORS.background


def test_invalid_settings_are_ignored(launch: Launch) -> None:
    for name in ("text_size", "colours", "evidence", "widths/list"):
        QSettings().setValue(name, "-?")
    user = launch(get_sample_library_path())
    user.navigate_to("all")
    assert theme.get_text_scale() == 1
    assert get_background_colour(user) == theme.LIGHT_COLORS.background
    assert user.mail_page.evidence_panel.isVisible()


def test_hiding_evidence_panel_persists(launch_with_mail: LaunchWithMail, launch: Launch) -> None:
    user = launch_with_mail()
    reader, library_path = user.mail_page.reader, user.library.path
    width = reader.width()
    user.press_keys("E", "H")
    assert not user.mail_page.evidence_panel.isVisible() and reader.width() > width + 200
    assert not reader.body_view.extraSelections()
    user.quit_program()
    user = launch(library_path)
    user.navigate_to("all")
    assert not user.mail_page.evidence_panel.isVisible()
    user.click_menu_item("View", "Show the evidence")
    assert user.mail_page.evidence_panel.width() > 200 and user.mail_page.reader.body_view.extraSelections()
    assert user.explanation.loaded_message.summary.id == user.opened_message_id


def render_pixels(widget: QWidget) -> NDArray[np.int_]:
    """Render `widget` to RGBA values of shape (pixel_count, 4)."""
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBA8888)
    return np.frombuffer(image.constBits(), np.uint8).reshape(-1, 4).astype(int)


def assert_tab_stops_show_focus(user: GuiDriver) -> None:
    """Cycle the focus with Tab, and assert that each widget changes visibly when it loses the focus."""
    top_window, visited_widgets = user.top_window, []
    user.press_keys("Tab")
    while (widget := top_window.focusWidget()) not in visited_widgets:
        visited_widgets.append(widget)
        focused_pixels = render_pixels(widget)
        user.press_keys("Tab")
        changed_mask = np.abs(render_pixels(widget) - focused_pixels).max(axis=1) > 60
        assert top_window.focusWidget() is widget or changed_mask.sum() >= 60, (
            widget,
            widget.accessibleName(),
        )


def test_tab_order_is_left_to_right(launch_with_mail: LaunchWithMail) -> None:
    user, focused_widgets = launch_with_mail(), []
    mail_page = user.mail_page
    while mail_page.evidence_panel.evidence_tree not in focused_widgets:
        user.press_keys("Tab")
        focused_widgets.append(user.window.focusWidget())
    assert focused_widgets.index(mail_page.label_bar.spam_button) < focused_widgets.index(
        mail_page.reader.body_view
    )


@pytest.mark.parametrize("colour_scheme", ["Light", "Dark"])
def test_every_tab_stop_shows_focus(launch: Launch, colour_scheme: str) -> None:
    user = launch(get_sample_library_path())
    user.click_menu_item("View", "Light or dark", colour_scheme)
    for page_key in (*PAGE_KEYS, "missed-spam"):
        user.navigate_to(page_key)
        assert_tab_stops_show_focus(user)
    user.navigate_to("all")
    for menu_path in DIALOG_MENU_PATHS:
        user.click_menu_item(*menu_path)
        assert_tab_stops_show_focus(user)
        user.press_keys("Escape")
