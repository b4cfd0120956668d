"""The description of the fraction of the Inbox that comes from newsletters and mailing lists."""

from nbdesk.core.enums import Label
from nbdesk.core.text import format_count
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.services.senders.sender_summaries import SenderSummaries

DEFAULT_SUMMARY_TEXT = "See who sends you the most, and deal with all their mail at once."
MIN_BULK_FRACTION = 0.01


def format_bulk_mail_summary(library: Library, snapshot: Snapshot) -> str:
    """Describe the bulk mail in `snapshot`. Return `DEFAULT_SUMMARY_TEXT` if it is negligible or unknown."""
    senders = SenderSummaries(library, snapshot)
    scope_name, message_counts, total_count = "mail", senders.message_counts, len(snapshot.ids)
    if snapshot.message_folders.has_roles:
        scope_name, message_counts, total_count = "Inbox", senders.inbox_counts, senders.inbox_message_count
    is_bulk = senders.is_bulk & (senders.sender_types != Label.SPAM) & (message_counts > 0)
    bulk_fraction = message_counts[is_bulk].sum() / max(total_count, 1)
    if bulk_fraction < MIN_BULK_FRACTION or not senders.is_complete:
        return DEFAULT_SUMMARY_TEXT
    sender_count, list_count = int(is_bulk.sum()), int(senders.is_list[is_bulk].sum())
    count_texts = (
        format_count(type_count, noun)
        for type_count, noun in ((sender_count - list_count, "newsletter"), (list_count, "list"))
        if type_count
    )
    verb = "makes" if sender_count == 1 else "make"
    clause = f"{' and '.join(count_texts)} {verb} up {bulk_fraction:.0%} of your {scope_name}"
    if not (unread_sender_count := int((senders.read_fractions[is_bulk] == 0).sum())):
        return f"{clause}."
    return (
        f"{clause}, and you never open {'it' if sender_count == 1 else f'{unread_sender_count:,} of them'}."
    )
