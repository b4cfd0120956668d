"""Dialog for accepting predictions in bulk, with counts per verdict and an optional spot check."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import Verdict
from nbdesk.core.text import format_count
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.dialogs.spot_check_dialog import SpotCheckDialog
from nbdesk.gui.widgets.controls import Button, CheckBox, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.presentation.model_text import format_missing_labels
from nbdesk.presentation.spot_check_text import format_spot_check
from nbdesk.services.labels import labelling
from nbdesk.services.labels.spot_check import SAMPLE_SIZE, SpotCheck


class VerdictGroupPanel(Panel):
    """The messages with one verdict: a checkbox to accept them and a button to spot-check them."""

    changed = Signal()

    def __init__(self, session: Session, ids: Int64s, verdict: Verdict) -> None:
        self._session, self._ids, self._verdict = session, ids, verdict
        self._spot_check: SpotCheck | None = None
        self.accept_checkbox = CheckBox(checked=bool(len(ids)))
        self.spot_check_button = Button(
            f"Spot-check {min(SAMPLE_SIZE, len(ids))}…", self._open_spot_check, "small"
        )
        self.risk_label = TextLabel(
            "Not checked. A random sample tells you how many could be wrong.", "small", wrap=True
        )
        super().__init__(
            create_vbox(
                create_hbox(self.accept_checkbox, None, self.spot_check_button),
                self.risk_label,
                spacing=4,
                margins=(14, 12),
            ),
            "card",
        )
        self.spot_check_button.setVisible(bool(len(ids)))
        self.risk_label.setVisible(bool(len(ids)))
        self.accept_checkbox.toggled.connect(self.changed)
        self._update_checkbox()

    @property
    def remaining_ids(self) -> Int64s:
        """The group's message IDs, without those already shown in the spot check."""
        return self._spot_check.unchecked_ids if self._spot_check else self._ids

    @property
    def selected_ids(self) -> Int64s:
        """The IDs to accept: `remaining_ids` if the checkbox is checked, otherwise none."""
        return self.remaining_ids if self.accept_checkbox.isChecked() else self._ids[:0]

    def _update_checkbox(self) -> None:
        self.accept_checkbox.setEnabled(bool(len(self.remaining_ids)))
        self.accept_checkbox.setText(f"Accept {len(self.remaining_ids):,} as {self._verdict.text}")

    def _open_spot_check(self) -> None:
        self._spot_check = spot_check = self._spot_check or SpotCheck.draw_sample(self._ids, self._verdict)

        def on_finished() -> None:
            self.risk_label.setText(format_spot_check(spot_check))
            self.spot_check_button.setText("Go on checking…")
            self.spot_check_button.setVisible(not spot_check.is_finished)
            self._update_checkbox()
            self.changed.emit()

        dialog = SpotCheckDialog(self, self._session, spot_check)
        dialog.finished.connect(on_finished)
        dialog.open()


class AcceptDialog(Dialog):
    """Turns the predictions for `ids` into labels, then calls `on_accepted`."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        ids: Int64s,
        scope_text: str,
        on_accepted: Callable[[], object],
    ) -> None:
        super().__init__(parent, "Accept predictions", "Accept", 560)
        self._session, self._on_accepted, snapshot = session, on_accepted, session.snapshot
        groups = labelling.group_by_verdict(snapshot, ids)
        self.spam_panel = VerdictGroupPanel(session, groups.spam_ids, Verdict.SPAM)
        self.ham_panel = VerdictGroupPanel(session, groups.ham_ids, Verdict.HAM)
        self._suggestions = labelling.SuggestedCategories.from_snapshot(snapshot, groups.ham_ids)
        self.categorize_checkbox = CheckBox()
        missing_labels_text = format_missing_labels(snapshot)
        intro_text = (
            f"There are no predictions yet. {missing_labels_text}."
            if missing_labels_text
            else f"The predictions for {scope_text} become labels."
        )
        footer_text = f"{len(groups.unsure_ids):,} unsure stay unlabelled. " if len(groups.unsure_ids) else ""
        if warned_count := int(
            snapshot.has_active_warning[snapshot.message_rows.mask_ids(groups.unsure_ids)].sum()
        ):
            footer_text += f"That includes {format_count(warned_count, 'message')} with a warning. "
        footer_text += "Your own labels are never replaced, and one Undo takes all of this back."
        self.build_layout(
            TextLabel(intro_text, "muted", wrap=True),
            self.spam_panel,
            self.ham_panel,
            self.categorize_checkbox,
            TextLabel(footer_text, "small", wrap=True),
        )
        self.categorize_checkbox.setVisible(bool(len(self._suggestions.ids)))
        for signal in (self.spam_panel.changed, self.ham_panel.changed):
            signal.connect(self._update_totals)
        self._update_totals()

    def _update_totals(self) -> None:
        total_count = len(self.spam_panel.selected_ids) + len(self.ham_panel.selected_ids)
        self.accept_button.setText(f"Accept {total_count:,}" if total_count else "Accept")
        self.accept_button.setEnabled(bool(total_count))
        categorized_count = len(self._suggestions.select_ids(self.ham_panel.selected_ids).ids)
        self.categorize_checkbox.setText(
            f"File {categorized_count:,} of the accepted ham in the suggested categories"
        )
        self.categorize_checkbox.setEnabled(bool(categorized_count))

    def submit(self) -> None:
        """Record the checked groups as labels, with the suggested categories if requested."""
        spam_ids, ham_ids = self.spam_panel.selected_ids, self.ham_panel.selected_ids
        suggestions = self._suggestions if self.categorize_checkbox.isChecked() else None
        self._session.submit_label_change(
            lambda library: labelling.accept_predictions(library, spam_ids, ham_ids, suggestions),
            self._on_accepted,
        )
        self.accept()
