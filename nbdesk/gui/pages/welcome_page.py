"""The welcome page of an empty library: the drop zone, import buttons and discovered mailboxes."""

from functools import partial
from typing import override

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent

from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import Button, ElidedLabel, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.mailboxes.discovery import DiscoveredMailbox, find_mailboxes, is_apple_mail_denied

MAX_LISTED_MAILBOX_COUNT = 4
SUPPORTED_FORMATS_TEXT = (
    "Google Takeout, Thunderbird, Apple Mail, Outlook (PST, OLM and MSG), Proton Mail, mbox, Maildir, EML, "
    "archives and CSV tables. Your files are only read, and your mail stays on this computer."
)
APPLE_MAIL_DENIED_TEXT = (
    "macOS does not let nbdesk read Apple Mail. To allow it, open System Settings > Privacy & Security > "
    "Full Disk Access, turn on nbdesk (or the terminal that starts it), and start nbdesk again. "
    "Or choose Mailbox > Export Mailbox in Mail, and drop the result here."
)


class WelcomePage(Panel):
    """Shows the ways to add mail. It searches for local mailboxes when it is first shown."""

    import_requested = Signal(object)
    """Carries the path of a discovered mailbox."""

    def __init__(self, session: Session, commands: CommandRegistry) -> None:
        self._mailboxes_layout = create_vbox(TextLabel("FOUND ON THIS COMPUTER", "caption"))
        self._mailboxes_panel = Panel(self._mailboxes_layout)
        self.import_button = Button("Import mail…", role="primary")
        self.sample_button = Button("Try the sample mailbox", commands["sample"])
        self.account_button = Button("Add a mail account…", commands["add_account"])
        drop_zone = Panel(
            create_vbox(
                TextLabel("Drop your mail here", "display", centered=True),
                TextLabel(
                    "nbdesk finds the spam that got through and the mail that got lost, and shows you why.",
                    centered=True,
                ),
                14,
                create_hbox(
                    None, self.import_button, self.account_button, self.sample_button, None, spacing=10
                ),
                14,
                TextLabel(SUPPORTED_FORMATS_TEXT, "small", wrap=True, centered=True),
                margins=(56, 48),
            ),
            "drop",
        )
        centered_rows = [create_hbox(None, panel, None) for panel in (self._mailboxes_panel, drop_zone)]
        self._drop_zone = drop_zone
        super().__init__(create_vbox(None, *centered_rows, None, spacing=20, margins=24), "page")
        self._mailboxes_panel.hide()
        theme.subscribe_to_changes(self._apply_theme)
        self._discovery_lookup, self._has_started_discovery = Lookup(session.jobs, self), False

    def _apply_theme(self) -> None:
        for panel in (self._mailboxes_panel, self._drop_zone):
            panel.setFixedWidth(theme.scale_pixels(700))

    @override
    def showEvent(self, event: QShowEvent) -> None:
        if not self._has_started_discovery:
            self._has_started_discovery = True
            self._discovery_lookup.submit(
                lambda _: (find_mailboxes(), is_apple_mail_denied()), self._show_mailboxes
            )

    def _show_mailboxes(self, discovery: tuple[list[DiscoveredMailbox], bool]) -> None:
        mailboxes, is_denied = discovery
        for mailbox in mailboxes[:MAX_LISTED_MAILBOX_COUNT]:
            name_layout = create_vbox(
                ElidedLabel(f"{mailbox.program}: {mailbox.name}", "strong"),
                ElidedLabel(str(mailbox.path), "small"),
                spacing=2,
            )
            button = Button("Sort this mail…", partial(self.import_requested.emit, mailbox.path), "primary")
            self._mailboxes_layout.addWidget(
                Panel(create_hbox(name_layout, button, margins=(18, 10), stretch_item=name_layout), "card")
            )
        if is_denied:
            denied_label = TextLabel(APPLE_MAIL_DENIED_TEXT, wrap=True)
            self._mailboxes_layout.addWidget(Panel(create_vbox(denied_label, margins=(18, 10)), "card"))
        self._mailboxes_panel.setVisible(bool(mailboxes) or is_denied)
        self.import_button.set_role("" if mailboxes else "primary")
