"""Import of files and directories: planning, the user's options and execution."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

from nbdesk.core.enums import LABELS_BY_NAME, FolderRole, Label
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.parser_pool.pool import MAX_INLINE_BYTES
from nbdesk.mailboxes.discovery import get_mailbox_name
from nbdesk.mailboxes.file_walk import MailFile, walk_files
from nbdesk.mailboxes.folders.folder_paths import infer_folder_label
from nbdesk.mailboxes.items import ImportIssue
from nbdesk.mailboxes.readers.dispatch import ColumnMapping, TablePreview, preview_table, read_mail_file
from nbdesk.mailboxes.readers.tables.table_options import DateOrder
from nbdesk.records.source_settings import LabelMode, SourceSettings
from nbdesk.records.sources import ImportSummary, Source
from nbdesk.services.importing import priority_import
from nbdesk.services.importing.batch_writer import BatchWriter, track_progress
from nbdesk.services.importing.date_orders import DateOrders, save_date_orders
from nbdesk.services.importing.import_batch import ImportItem
from nbdesk.services.importing.watching.watched_files import WatchedFiles
from nbdesk.storage import locks, sources
from nbdesk.storage.database import Connection

MAX_SNIFFED_FILE_COUNT = 200
"""With more files than this, only .csv and .tsv files are checked for tables."""
MAX_SEPARATE_FILE_COUNT = 5
"""If more files than this are selected in one directory, they form one source instead of one each."""


@dataclass(frozen=True)
class ImportOptions:
    """The user's options for an import. An unset option keeps the source's saved value."""

    label: LabelMode | None = None
    folder_labels: Mapping[str, str] = field(default_factory=dict)
    """Label names by folder name. They take precedence over `label`."""
    columns: Mapping[str, ColumnMapping] = field(default_factory=dict)
    """The column mappings that the user corrected, by table path."""
    watch: bool = False
    date_orders: Mapping[str, DateOrder] = field(default_factory=dict)
    """Day/month orders, by the path of a table or of a directory of tables."""

    @classmethod
    def from_settings(cls, settings: SourceSettings) -> Self:
        """Return the options that are saved in a source's `settings`."""
        return cls(settings.label, settings.folder_labels, settings.columns, settings.watch)

    def has_label_choice(self, folder: str) -> bool:
        """Return whether a label was chosen for `folder`. An explicit "none" counts."""
        return self.label is not None or folder in self.folder_labels

    def get_label(self, folder: str) -> Label:
        """Return the label for the messages in `folder`, or `Label.NONE`."""
        name = self.folder_labels.get(folder) or (
            infer_folder_label(folder) if self.label == "folders" else self.label
        )
        return LABELS_BY_NAME[name] if name else Label.NONE


@dataclass(frozen=True)
class ImportPlan:
    """The files to import into one source, and the issues from listing them."""

    path: Path
    files: Sequence[MailFile]
    issues: Sequence[ImportIssue]
    is_loose: bool = False
    """Whether the files were selected individually in the directory `path`, which may contain others."""


@dataclass(frozen=True)
class ImportResult:
    """The total counts of an import, and the ids of the sources that it started to import."""

    summary: ImportSummary
    source_ids: Sequence[int]


def plan_import(library: Library, paths: Sequence[Path], progress: Progress) -> list[ImportPlan]:
    """Return one plan per source for the files under `paths`. Raise `UserError` if a path is missing."""
    progress.begin_stage("Looking for mail")
    roots = list(dict.fromkeys(path.expanduser().resolve() for path in paths))
    if missing_paths := [root for root in roots if not root.exists()]:
        raise UserError(f"There is no file or folder “{missing_paths[0]}”. Nothing was imported.")
    file_counts = Counter(root.parent for root in roots if not root.is_dir())
    items_by_source: dict[Path, tuple[list[MailFile], list[ImportIssue]]] = {}
    for root in roots:
        is_loose = file_counts[root.parent] > MAX_SEPARATE_FILE_COUNT and not root.is_dir()
        files, issues = items_by_source.setdefault(root.parent if is_loose else root, ([], []))
        for item in walk_files(root):
            progress.check_cancelled()
            if isinstance(item, ImportIssue):
                issues.append(item)
            elif library.owns_file(item.path):
                # Opening and closing the library file would release this process's locks on it.
                issues.append(ImportIssue(item.path, "", "It is the open library.", False))
            else:
                files.append(item)
    return [ImportPlan(path, *items, is_loose=path not in roots) for path, items in items_by_source.items()]


def find_existing_sources(all_sources: Sequence[Source], plans: Sequence[ImportPlan]) -> list[Source]:
    """Return the existing sources that `plans` import again."""
    paths = {str(import_plan.path) for import_plan in plans}
    return [source for source in all_sources if source.path in paths]


def find_saved_columns(all_sources: Sequence[Source], import_plan: ImportPlan) -> dict[str, ColumnMapping]:
    """Return the column mappings that any source saved for the plan's files. The plan's own source wins."""
    ordered_sources = sorted(all_sources, key=lambda source: source.path == str(import_plan.path))
    mappings = dict(chain.from_iterable(source.settings.columns.items() for source in ordered_sources))
    return {file.path: mappings[file.path] for file in import_plan.files if file.path in mappings}


def run_import(
    library: Library, plans: Sequence[ImportPlan], options: ImportOptions, progress: Progress
) -> ImportResult:
    """Import the files of `plans`. After a cancellation or crash, running it again completes the import."""
    progress.begin_stage("Importing", sum(file.size for import_plan in plans for file in import_plan.files))
    summary = ImportSummary(finished=True)
    with BatchWriter(library, progress) as writer:
        if progress.total > MAX_INLINE_BYTES:
            writer.parser_pool.start_processes()
        prepared_sources: dict[Path, _PreparedSource] = {}
        if (
            library.options.prioritize_training_mail
            and progress.total > priority_import.MIN_IMPORT_BYTES
            and not len(library.snapshot.ids)
        ):
            for import_plan, role_files in _select_priority_files(plans):
                if not summary.finished:
                    break
                source = prepared_sources[import_plan.path] = _prepare_source(library, import_plan, options)
                raw_messages = priority_import.iter_priority_messages(
                    role_files, source.options.columns, source.date_orders
                )
                summary += writer.write_priority_messages(source.id, raw_messages, cache(options.get_label))
        for import_plan in plans:
            if not summary.finished:
                break
            progress.text = f"Importing {get_mailbox_name(import_plan.path)}"
            source = prepared_sources.get(import_plan.path) or _prepare_source(library, import_plan, options)
            prepared_sources[import_plan.path] = source
            if (options.watch or source.is_watched) and not import_plan.is_loose:
                summary += _import_and_watch(
                    library, writer, source.id, import_plan, source.options, progress
                )
            else:
                summary += writer.write_items(
                    source.id,
                    _iter_items(import_plan, source.options, source.date_orders, progress),
                    cache(options.get_label),
                )
    return ImportResult(summary, [source.id for source in prepared_sources.values()])


def _select_priority_files(
    plans: Sequence[ImportPlan],
) -> list[tuple[ImportPlan, dict[FolderRole, list[MailFile]]]]:
    """Return each plan that has priority files, with these by role. Without a Junk folder, return none."""
    grouped_plans = [
        (import_plan, priority_import.group_files_by_role(import_plan.files)) for import_plan in plans
    ]
    has_junk = any(role_files[FolderRole.JUNK] for _, role_files in grouped_plans)
    return [
        (import_plan, role_files)
        for import_plan, role_files in grouped_plans
        if has_junk and any(role_files.values())
    ]


class _PreparedSource(NamedTuple):
    """A source that is ready for import, with its saved and new options merged."""

    id: int
    options: ImportOptions
    is_watched: bool
    date_orders: DateOrders


def _prepare_source(library: Library, import_plan: ImportPlan, options: ImportOptions) -> _PreparedSource:
    """Create the plan's source if necessary, save `options` in it and clear its import summary."""
    with library.write_and_refresh() as connection:
        existing_sources = sources.list_sources(connection)
        source_id = sources.ensure_source(
            connection, str(import_plan.path), get_mailbox_name(import_plan.path)
        )
        merged_options = replace(
            options, columns=find_saved_columns(existing_sources, import_plan) | dict(options.columns)
        )
        # A directory that was once imported as a whole never becomes a loose source.
        is_loose = import_plan.is_loose and all(
            source.settings.loose for source in find_existing_sources(existing_sources, [import_plan])
        )
        is_watched = _save_options(connection, source_id, merged_options, is_loose)
        save_date_orders(connection, source_id, import_plan.path, options.date_orders)
        sources.clear_import_summary(connection, source_id)
        return _PreparedSource(
            source_id, merged_options, is_watched, DateOrders(sources.list_sources(connection))
        )


def _save_options(connection: Connection, source_id: int, options: ImportOptions, is_loose: bool) -> bool:
    """Merge `options` into the source's settings. Return whether the source is watched."""
    previous_settings = sources.read_settings(connection, source_id)
    sources.update_settings(
        connection,
        source_id,
        label=options.label or previous_settings.label,
        folder_labels=options.folder_labels
        if options.label
        else {**previous_settings.folder_labels, **options.folder_labels},
        columns={**previous_settings.columns, **options.columns},
        loose=is_loose,
    )
    return previous_settings.watch


def _import_and_watch(
    library: Library,
    writer: BatchWriter,
    source_id: int,
    import_plan: ImportPlan,
    options: ImportOptions,
    progress: Progress,
) -> ImportSummary:
    """Import the plan's files and save their checkpoints.

    Watching starts only after a complete import. Otherwise a sync would import the rest without its labels.
    """
    with locks.lock_source(library.path, source_id, progress.check_cancelled):
        watched_files = WatchedFiles(library, source_id, progress)
        items = chain(
            import_plan.issues,
            watched_files.iter_items(import_plan.files, options.columns, wait_until_stable=False),
        )
        summary = writer.write_items(source_id, items, cache(options.get_label), watched_files.on_commit)
        if summary.finished:
            watched_files.reconcile_locations(import_plan.files, import_plan.issues)
    if summary.finished and options.watch:
        with library.write_and_refresh() as connection:
            sources.update_settings(connection, source_id, watch=True)
    return summary


def import_paths(
    library: Library,
    paths: Sequence[Path],
    options: ImportOptions | None = None,
    progress: Progress | None = None,
) -> ImportResult:
    """Plan and run the import of `paths`."""
    progress = progress or Progress()
    return run_import(library, plan_import(library, paths, progress), options or ImportOptions(), progress)


def preview_tables(plans: Sequence[ImportPlan], progress: Progress) -> dict[str, TablePreview]:
    """Return a preview of each table in `plans`, by path. See `MAX_SNIFFED_FILE_COUNT`."""
    files, previews = [file for import_plan in plans for file in import_plan.files], {}
    for file in files:
        progress.check_cancelled()
        may_be_table = len(files) <= MAX_SNIFFED_FILE_COUNT or file.path.lower().endswith((".csv", ".tsv"))
        if may_be_table and (preview := preview_table(file)):
            previews[file.path] = preview
    return previews


def list_import_issues(library: Library, source_ids: Sequence[int]) -> list[ImportIssue]:
    """Return the skipped and failed items of the latest imports of `source_ids`, failures first."""
    with library.read() as connection:
        return sources.list_import_issues(connection, source_ids)


def _iter_items(
    import_plan: ImportPlan, options: ImportOptions, date_orders: DateOrders, progress: Progress
) -> Iterator[ImportItem]:
    yield from import_plan.issues
    for file in import_plan.files:
        items = read_mail_file(
            file, options.columns.get(file.path), date_order=date_orders.find_order(file.path)
        )
        yield from track_progress(items, file, progress)
