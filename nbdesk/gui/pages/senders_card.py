"""The Overview card that summarizes bulk mail and links to the Senders page."""

from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.widgets.controls import Button, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.presentation.bulk_mail_text import DEFAULT_SUMMARY_TEXT, format_bulk_mail_summary


class SendersCard(Panel):
    """Shows a sentence about the bulk mail in the library, and a button that opens the Senders page."""

    def __init__(self, session: Session, commands: CommandRegistry) -> None:
        self.summary_label = TextLabel(DEFAULT_SUMMARY_TEXT, "muted", wrap=True)
        title_label = TextLabel("Thin out the rest", "title")
        senders_button = Button("See the senders", commands["senders"])
        super().__init__(
            create_vbox(
                title_label,
                self.summary_label,
                None,
                6,
                create_hbox(senders_button, None),
                spacing=4,
                margins=(20, 16),
            ),
            "card",
        )
        self._session, self._lookup = session, Lookup(session.jobs, self)

    def reload_summary(self) -> None:
        """Recompute the summary, unless an import is running.

        It reads a row for every message, so it has its own lookup and does not delay the rest of the
        Overview.
        """
        library, snapshot = self._session.library, self._session.snapshot
        if not library.running_import_count:
            self._lookup.submit(
                lambda _: format_bulk_mail_summary(library, snapshot), self.summary_label.setText
            )
