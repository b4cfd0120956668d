"""The base class for pages whose content is computed from the library."""

from typing import ClassVar, override

from PySide6.QtGui import QHideEvent, QShowEvent

from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.widgets.controls import ElidedLabel, LayoutItem, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.library.change_set import ChangeSet


class Page(Panel):
    """A page that reloads when an aspect in `depends_on` changes or, if it is hidden, when next shown."""

    depends_on: ClassVar[ChangeSet]
    """The aspects of the library whose change makes `reload_content` run again."""

    def __init__(self, session: Session) -> None:
        super().__init__(role="page")
        self.session, self.lookup = session, Lookup(session.jobs, self)
        self._is_stale = True
        session.snapshot_changed.connect(self._on_snapshot_changed)

    def build_layout(self, title: str, subtitle: str, body: LayoutItem, *header_items: LayoutItem) -> None:
        """Lay out a header with `title`, `subtitle` and right-aligned `header_items`, above `body`."""
        header = create_hbox(
            create_vbox(TextLabel(title, "title"), ElidedLabel(subtitle, "small"), spacing=2),
            None,
            *header_items,
            margins=(24, 12),
        )
        self.setLayout(create_vbox(Panel(header, "header"), body, spacing=0, stretch_item=body))

    def reload_content(self) -> None:
        """Recompute the content from the session's snapshot. Slow work goes through `lookup`."""
        raise NotImplementedError

    def _on_snapshot_changed(self, changes: ChangeSet) -> None:
        self._is_stale |= bool(changes & self.depends_on)
        self._reload_if_stale()

    def _reload_if_stale(self) -> None:
        if self.isVisible() and self._is_stale:
            self._is_stale = False
            self.reload_content()

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._reload_if_stale()

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        if self.lookup.is_running:
            self.lookup.cancel()
            self._is_stale = True
