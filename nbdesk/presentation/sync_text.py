"""Descriptions of the result of a sync pass."""

from nbdesk.core.text import format_count
from nbdesk.services.sync.sync_pass import SyncResult


def format_sync_result(result: SyncResult) -> str:
    """Return the source name and the non-zero counts of `result` as one line."""
    summary = result.import_summary
    clauses = [
        format_count(summary.imported, "new message") if summary.imported else "no new mail",
        f"{result.junked_count:,} moved to Junk" * bool(result.junked_count),
        f"{result.routed_count:,} filed" * bool(result.routed_count),
        f"{len(result.ham_in_junk_ids):,} in Junk that may be wanted" * bool(result.ham_in_junk_ids),
        f"learned from {format_count(result.learned_move_count, 'move')} of yours"
        * bool(result.learned_move_count),
        f"{format_count(result.unconfirmed_count, 'move')} to confirm in Overview"
        * bool(result.unconfirmed_count),
        f"{result.unclassified_count:,} to be judged once there is a model" * bool(result.unclassified_count),
        f"{summary.failed:,} failed" * bool(summary.failed),
        f"{result.missing_count:,} not handed over by the server" * (result.missing_count > summary.failed),
        f"{result.postponed_count:,} left for tomorrow by the provider's daily limit"
        * bool(result.postponed_count),
        f"{format_count(result.deferred_file_count, 'file')} still being written"
        * bool(result.deferred_file_count),
    ]
    return f"{result.source.name}: {', '.join(filter(None, clauses))}"


def format_sync_notification(result: SyncResult) -> str:
    """Return the notification about new ham in Junk, or "" if there is none.

    It contains no mail text, since some desktops parse a notification as markup.
    """
    if not (ham_count := len(result.ham_in_junk_ids)):
        return ""
    return f"{format_count(ham_count, 'new message')} in Junk {'looks' if ham_count == 1 else 'look'} wanted."
