"""Editing sender rules, which make an address or a domain always ham or always spam."""

import re
from collections.abc import Collection

from nbdesk.core.enums import LabelOrigin
from nbdesk.core.errors import UserError
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.records.sender_rules import find_deciding_sender
from nbdesk.services.labels.history import LabelChange, record_batch
from nbdesk.storage import label_log
from nbdesk.storage.database import Connection

_ADDRESS_OR_DOMAIN = re.compile(r"(?:[^\s@<>]+@[\w.-]+)|(?:[\w-]+(?:\.[\w-]+)+)")


def parse_sender(input_text: str) -> str:
    """Return the address or domain in `input_text`, such as `Ann <Ann@Example.org>` or `*@example.org`.

    Raise `UserError` if it is neither.
    """
    sender = input_text.strip().lower().rpartition("<")[2].removesuffix(">").removeprefix("mailto:")
    sender = re.sub(r"^\*?[@.]", "", sender.strip())
    if not _ADDRESS_OR_DOMAIN.fullmatch(sender):
        raise UserError(
            f"“{input_text}” is not an address or a domain. Write it like ann@example.org or example.org."
        )
    return sender


def is_address(text: str) -> bool:
    """Return whether `text` is a single address that a rule can name."""
    return "@" in text and bool(_ADDRESS_OR_DOMAIN.fullmatch(text))


def find_rule_label(snapshot: Snapshot, address: str) -> int | None:
    """Return the label of the most specific rule that covers `address`, or None."""
    rules = snapshot.contents.sender_rules
    return rules.get(find_deciding_sender(rules, address) or "")


def set_rules(library: Library, senders: Collection[str], label: int | None) -> LabelChange | None:
    """Set the rules for `senders` to `label` in one batch, or remove them if `label` is None.

    Return None if no rule changes.
    """
    previous_rules = library.refresh_snapshot().contents.sender_rules
    changed_senders = {sender for sender in senders if previous_rules.get(sender) != label}

    def write_rules(connection: Connection, batch_id: int) -> None:
        for sender in changed_senders:
            label_log.add_rule(connection, batch_id, sender, label)

    return record_batch(library, LabelOrigin.PERSON, "rule", write_rules) if changed_senders else None


def set_rule(library: Library, input_text: str, label: int) -> LabelChange | None:
    """Set the rule for the address or domain in `input_text` to `label`."""
    return set_rules(library, [parse_sender(input_text)], label)


def remove_rule(library: Library, sender: str) -> LabelChange | None:
    """Remove the rule for `sender`. Return None if there is none."""
    return set_rules(library, [sender], None)
