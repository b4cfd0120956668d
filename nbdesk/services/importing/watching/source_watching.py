"""Watched file sources: enabling the watch, and running one sync pass."""

from itertools import chain
from pathlib import Path

from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.mailboxes.items import ImportIssue
from nbdesk.records.sources import ImportSummary, Source
from nbdesk.services.importing import file_import, sample_library
from nbdesk.services.importing.batch_writer import BatchWriter, get_no_label
from nbdesk.services.importing.watching.watched_files import WatchedFiles
from nbdesk.storage import file_checkpoints, sources


class SourceMissingError(UserError):
    """The path of a watched source does not exist, for example because its disk is unmounted."""


def supports_sync(library: Library) -> bool:
    """Return whether `library` may have accounts and watched sources. The sample library may not."""
    return library.path != sample_library.get_sample_library_path()


def can_watch(library: Library, source: Source) -> bool:
    """Return whether `source` can be watched. For a loose source, that would import unselected files."""
    return supports_sync(library) and not source.is_account and not source.settings.loose


def set_watched(library: Library, source_id: int, is_watched: bool) -> None:
    """Start or stop watching the source, and clear its checkpoints. Its import options are unchanged."""
    with library.write_and_refresh() as connection:
        sources.update_settings(connection, source_id, watch=is_watched)
        file_checkpoints.clear_checkpoints(connection, source_id)


def sync_watched_source(
    library: Library, source: Source, progress: Progress
) -> tuple[ImportSummary, WatchedFiles]:
    """Import the new messages of `source` and record its moves. If nothing changed, nothing is written.

    Return the counts and the state of the pass. Raise `SourceMissingError` if its path does not exist.
    """
    if not Path(source.path).exists():
        raise SourceMissingError(f"“{source.path}” is not there just now. Its mail stays in the library.")
    (plan,) = file_import.plan_import(library, [Path(source.path)], progress)
    watched_files = WatchedFiles(library, source.id, progress)
    changed_files = watched_files.select_changed_files(plan.files)
    failures = [issue for issue in plan.issues if issue.is_failure]
    summary = ImportSummary(finished=True)
    if changed_files or failures:
        progress.begin_stage(f"Importing {source.name}", sum(file.size for file in changed_files))
        reported_issues = {
            (issue.path, issue.position, issue.reason)
            for issue in file_import.list_import_issues(library, [source.id])
        }
        items = (
            item
            for item in chain(
                failures,
                watched_files.iter_items(changed_files, source.settings.columns, wait_until_stable=True),
            )
            if not (
                isinstance(item, ImportIssue) and (item.path, item.position, item.reason) in reported_issues
            )
        )
        if (first_item := next(items, None)) is not None:
            with BatchWriter(library, progress, is_sync=True) as writer:
                summary = writer.write_items(
                    source.id, chain([first_item], items), get_no_label, watched_files.on_commit
                )
    if summary.finished:
        watched_files.reconcile_locations(plan.files, failures)
    return summary, watched_files
