"""Dialog for the model settings and the caution level."""

import math

from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QWidget

from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.widgets.controls import CheckBox, Panel, TextLabel, ValueComboBox, create_hbox, create_vbox
from nbdesk.ml.model_settings import CUTOFFS_BY_CAUTION, ModelSettings

MODEL_KIND_TEXTS = {"auto": "Automatic (recommended)", "multinomial": "Multinomial", "bernoulli": "Bernoulli"}
WEIGHTING_TEXTS = {"counts": "How often they occur", "presence": "Whether they occur", "tfidf": "TF-IDF"}


def _compute_rounded_odds(score: float) -> float:
    """Return the odds for the log-odds `score`, rounded to one significant digit."""
    return float(f"{math.exp(score):.1g}")


def _build_form(*fields: tuple[str, QWidget]) -> QFormLayout:
    form = QFormLayout()
    form.setHorizontalSpacing(14)
    for name, field in fields:
        label = TextLabel(name)
        label.setMinimumHeight(min(field.sizeHint().height(), 2 * label.sizeHint().height()))
        form.addRow(label, field)
    return form


class ModelDialog(Dialog):
    """Edits the library's `ModelSettings` and caution level."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, "Model and caution", "Save", 540)
        self._session, preferences = session, session.snapshot.contents.preferences
        settings = preferences.model
        caution_texts = {
            name: f"{name}: spam at odds of {_compute_rounded_odds(spam_cutoff):,.0f} to 1 or more"
            for name, (_, spam_cutoff) in CUTOFFS_BY_CAUTION.items()
        }
        self.caution_combo = ValueComboBox("Caution", caution_texts, preferences.caution)
        self.kind_combo = ValueComboBox("Model", MODEL_KIND_TEXTS, settings.kind)
        self.textbook_checkbox = CheckBox("Textbook version: plain word counts, for study", settings.textbook)
        self.weighting_combo = ValueComboBox("Weigh words by", WEIGHTING_TEXTS, settings.weighting)
        self.alpha_spin_box = QDoubleSpinBox(
            decimals=3, minimum=0.001, maximum=100, singleStep=0.1, value=settings.alpha or 1
        )
        self.alpha_spin_box.setAccessibleName("Smoothing")
        self.tune_alpha_checkbox = CheckBox("Tune it on my labels", settings.alpha is None)
        self.smoothed_prior_checkbox = CheckBox("Smooth the starting odds", settings.smoothed_prior)
        self.stem_checkbox = CheckBox("Count “offer” and “offers” as one word", settings.stem)
        self.stop_words_checkbox = CheckBox("Leave out the commonest English words", settings.stop_words)
        smoothing_panel = Panel(create_hbox(self.alpha_spin_box, self.tune_alpha_checkbox, None, spacing=14))
        warning_label = TextLabel(
            "It makes more mistakes, and is far too sure of itself.", "small", wrap=True
        )
        form = _build_form(("Weigh words by", self.weighting_combo), ("Smoothing (α)", smoothing_panel))
        self._textbook_panel = Panel(
            create_vbox(
                warning_label,
                form,
                self.smoothed_prior_checkbox,
                self.stem_checkbox,
                self.stop_words_checkbox,
                spacing=6,
                margins=(14, 12),
            ),
            "card",
        )
        caution_note = "More caution protects wanted mail, and leaves more mail unsure."
        caution_panel = Panel(create_vbox(self.caution_combo, TextLabel(caution_note, "small"), spacing=4))
        self.build_layout(
            _build_form(("Caution", caution_panel), ("Model", self.kind_combo)),
            self.textbook_checkbox,
            self._textbook_panel,
        )
        for signal in (
            self.textbook_checkbox.toggled,
            self.tune_alpha_checkbox.toggled,
            self.kind_combo.currentIndexChanged,
        ):
            signal.connect(self._update_controls)
        self._update_controls()

    def _update_controls(self) -> None:
        self._textbook_panel.setEnabled(self.textbook_checkbox.isChecked())
        self.alpha_spin_box.setEnabled(not self.tune_alpha_checkbox.isChecked())
        self.weighting_combo.setEnabled(self.kind_combo.value != "bernoulli")

    def submit(self) -> None:
        """Save the settings in the library's preferences."""
        settings = ModelSettings(
            kind=self.kind_combo.value,
            textbook=self.textbook_checkbox.isChecked(),
            weighting=self.weighting_combo.value,
            alpha=None if self.tune_alpha_checkbox.isChecked() else self.alpha_spin_box.value(),
            smoothed_prior=self.smoothed_prior_checkbox.isChecked(),
            stem=self.stem_checkbox.isChecked(),
            stop_words=self.stop_words_checkbox.isChecked(),
        )
        library, changes = self._session.library, {"model": settings, "caution": self.caution_combo.value}
        self._session.jobs.submit_write(lambda: library.update_preferences(lambda _: changes))
        self.accept()
