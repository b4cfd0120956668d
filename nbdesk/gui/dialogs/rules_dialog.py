"""Dialog for editing the sender rules."""

from PySide6.QtWidgets import QWidget

from nbdesk.core.enums import Label
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.editor_dialog import EditorDialog
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import Button, TextLabel, ValueComboBox, create_hbox, create_line_edit
from nbdesk.gui.widgets.table_view import ItemTable, TableColumn
from nbdesk.services.labels import sender_rule_edits

RULE_TEXTS: dict[int, str] = {Label.HAM: "Always ham", Label.SPAM: "Always spam"}
DESCRIPTION = (
    "A rule decides the verdict for an address, or for a domain and all under it. The most specific rule "
    "wins, and your labels stay as they are. Bear in mind that spam can forge its sender."
)


class RulesDialog(EditorDialog):
    """Adds and removes sender rules. A table row is (sender, label, message count)."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, session, "Sender rules")
        self.input_edit, self.rule_combo = (
            create_line_edit("Address or domain"),
            ValueComboBox("Rule", RULE_TEXTS),
        )
        self.add_button = Button("Add", self._add_rule, "primary")
        self.remove_button = Button("Remove", self._remove_rule)
        self.table = ItemTable[tuple[str, int, int]](
            "Rules",
            [
                TableColumn("Sender", lambda rule: rule[0]),
                TableColumn(
                    "Rule",
                    lambda rule: RULE_TEXTS[rule[1]],
                    13,
                    get_color=lambda rule: theme.get_class_color(rule[1], "text"),
                ),
                TableColumn("Messages", lambda rule: f"{rule[2]:,}", 10, is_numeric=True),
            ],
        )
        self.build_editor(
            TextLabel(DESCRIPTION, "muted", wrap=True),
            create_hbox(self.input_edit, self.rule_combo, self.add_button),
            self.table,
            self.remove_button,
        )

    def refresh_items(self) -> None:
        """Fill the table with the rules, sorted by sender."""
        contents = self.session.snapshot.contents
        items = [
            (sender, label, len(contents.rule_message_ids[sender]))
            for sender, label in contents.sender_rules.items()
        ]
        self.table.set_items(sorted(items))

    def _add_rule(self) -> None:
        sender, label = self.input_edit.text(), self.rule_combo.value
        self.apply_change(lambda library: sender_rule_edits.set_rule(library, sender, label))

    def _remove_rule(self) -> None:
        if rule := self.table.current_item:
            self.apply_change(lambda library: sender_rule_edits.remove_rule(library, rule[0]))
