"""Options that trade total run time for responsiveness."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class LibraryOptions:
    """The defaults minimize total run time, which suits a command."""

    precompute_snapshots: bool = False
    """Compute a snapshot's derived arrays on the publishing thread instead of on first use."""
    prioritize_training_mail: bool = False
    """Start a large import into an empty library with samples of Junk and Inbox, for early verdicts."""
    refresh_during_import: bool = False
    """Publish snapshots while an import runs, and not only at its end."""
    defer_indexing: bool = False
    """Update the search index after an import's last batch instead of between batches."""
    defer_compaction: bool = False
    """After a source is removed from a large library, leave maintenance to `BackgroundTraining`."""


INTERACTIVE_OPTIONS = LibraryOptions(
    precompute_snapshots=True,
    prioritize_training_mail=True,
    refresh_during_import=True,
    defer_indexing=True,
    defer_compaction=True,
)
