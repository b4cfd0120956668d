"""Header with a verdict, its spam probability and a one-sentence reason."""

from nbdesk.classifier.message_classifier import Classification
from nbdesk.gui.widgets.controls import ElidedLabel, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.presentation.reason_text import format_classification_probability, format_reason


class VerdictHeader(Panel):
    """Summarizes a `Classification` above its evidence."""

    def __init__(self) -> None:
        self.verdict_label, self.probability_label = ElidedLabel("", "title"), TextLabel("", "title")
        self.reason_label = TextLabel("", wrap=True)
        # A long word in the sentence must not widen the panel.
        self.reason_label.setMinimumWidth(1)
        super().__init__(
            create_vbox(create_hbox(self.verdict_label, None, self.probability_label), self.reason_label)
        )

    def show_verdict(self, classification: Classification) -> None:
        """Show the verdict, probability and reason of `classification`."""
        self.verdict_label.setText(classification.verdict.text.title())
        self.probability_label.setText(format_classification_probability(classification))
        self.probability_label.set_tone(classification.verdict.text)
        self.reason_label.setText(format_reason(classification))
