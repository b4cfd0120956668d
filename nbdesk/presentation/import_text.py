"""Descriptions of imports, and of the removal of a source."""

from nbdesk.core.text import format_count
from nbdesk.mailboxes.items import ImportIssue
from nbdesk.records.sources import ImportSummary
from nbdesk.services.importing.source_removal import RemovalPreview


def format_import_summary(summary: ImportSummary) -> str:
    """Return the message counts of `summary` as one line."""
    return (
        f"{summary.found:,} found: {summary.imported:,} imported, "
        f"{format_count(summary.duplicates, 'duplicate')}, "
        f"{summary.skipped:,} skipped, {summary.failed:,} failed"
    )


def format_issue_location(issue: ImportIssue) -> str:
    """Return the path of `issue`, followed by its position in that file if it has one."""
    return f"{issue.path}, {issue.position}" if issue.position else issue.path


def format_removal_loss(loss: RemovalPreview) -> str:
    """Describe the messages and labels that removing a source deletes."""
    label_counts = {
        "spam label": loss.spam_count,
        "ham label": loss.ham_count,
        "accepted label": loss.accepted_count,
    }
    labels = " and ".join(format_count(number, noun) for noun, number in label_counts.items() if number)
    clause = f"{format_count(loss.message_count, 'message')} will leave the library for good"
    return f"{clause}, with your {labels}." if labels else f"{clause}. None of that mail has a label."


def format_backup_warning(loss: RemovalPreview) -> str:
    """List the upgrade backups that removing a source deletes. `loss.backup_paths` must not be empty."""
    backups = format_count(len(loss.backup_paths), "backup")
    names = "\n".join(path.name for path in loss.backup_paths)
    return f"This also deletes {backups} made by upgrading the library, which may hold that mail:\n{names}"
