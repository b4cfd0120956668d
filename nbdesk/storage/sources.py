"""Queries on sources, their folders, and their import summaries and issues."""

import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from nbdesk.core.arrays import Int64s
from nbdesk.mailboxes.folders.folder_paths import replace_surrogates
from nbdesk.mailboxes.items import ImportIssue
from nbdesk.records.source_settings import SourceSettings
from nbdesk.records.sources import ImportSummary, Source
from nbdesk.storage import bulk, label_log
from nbdesk.storage.schema import folders_table, import_issues_table, locations_table, sources_table


def list_sources(connection: Connection) -> tuple[Source, ...]:
    """Return all sources, sorted by id."""
    folder_names_by_source: dict[int, dict[int, str]] = {}
    role_overrides = label_log.read_folder_roles(connection)
    for folder_id, source_id, name in connection.execute(
        select(folders_table).order_by(folders_table.c.name)
    ):
        folder_names_by_source.setdefault(source_id, {})[folder_id] = name
    return tuple(
        Source(
            row.id,
            os.fsdecode(row.path),
            row.name,
            SourceSettings.from_json(row.settings),
            ImportSummary(**row.receipt),
            folder_names_by_source.get(row.id, {}),
            {
                folder_id: role
                for folder_id, role in role_overrides.items()
                if folder_id in folder_names_by_source.get(row.id, {})
            },
        )
        for row in connection.execute(select(sources_table).order_by(sources_table.c.id))
    )


def ensure_source(connection: Connection, path: str, name: str) -> int:
    """Return the id of the source at `path`. If there is none, add it with `name`."""
    encoded_path = os.fsencode(path)
    existing_id = connection.scalar(select(sources_table.c.id).where(sources_table.c.path == encoded_path))
    return int(
        existing_id
        or connection.execute(
            insert(sources_table).values(path=encoded_path, name=replace_surrogates(name))
        ).lastrowid
    )


def ensure_folder(connection: Connection, source_id: int, name: str) -> int:
    """Return the id of the folder `name` of `source_id`, adding the folder if it is missing."""
    row = {"source_id": source_id, "name": replace_surrogates(name)}
    existing_id = connection.scalar(select(folders_table.c.id).filter_by(**row))
    return int(existing_id or connection.execute(insert(folders_table).values(row)).lastrowid)


def rename_folder(connection: Connection, folder_id: int, name: str) -> None:
    """Set the name of `folder_id` to `name`."""
    connection.execute(
        update(folders_table).where(folders_table.c.id == folder_id).values(name=replace_surrogates(name))
    )


def read_settings(connection: Connection, source_id: int) -> SourceSettings:
    """Return the settings of `source_id`, or the defaults if there is no such source."""
    settings_json = connection.scalar(select(sources_table.c.settings).where(sources_table.c.id == source_id))
    return SourceSettings.from_json(settings_json or {})


def update_settings(connection: Connection, source_id: int, **changes: Any) -> None:
    """Set the `SourceSettings` fields in `changes` for `source_id`."""
    new_settings = replace(read_settings(connection, source_id), **changes)
    connection.execute(
        update(sources_table).where(sources_table.c.id == source_id).values(settings=new_settings.to_json())
    )


def clear_import_summary(connection: Connection, source_id: int) -> None:
    """Reset the import summary of `source_id` and delete its issues."""
    connection.execute(delete(import_issues_table).where(import_issues_table.c.source_id == source_id))
    connection.execute(update(sources_table).where(sources_table.c.id == source_id).values(receipt={}))


def extend_import_summary(
    connection: Connection, source_id: int, increment: ImportSummary, issues: Iterable[ImportIssue] = ()
) -> None:
    """Add `increment` and `issues` to the import summary of `source_id`.

    `increment` determines `finished`.
    """
    condition = sources_table.c.id == source_id
    previous_summary = ImportSummary(
        **connection.execute(select(sources_table.c.receipt).where(condition)).scalar_one()
        | {"finished": True}
    )
    connection.execute(
        update(sources_table).where(condition).values(receipt=asdict(previous_summary + increment))
    )
    rows = [
        (
            None,
            source_id,
            os.fsencode(issue.path),
            replace_surrogates(issue.position),
            replace_surrogates(issue.reason),
            issue.is_failure,
        )
        for issue in issues
    ]
    bulk.insert_rows(connection, import_issues_table, rows)


def list_import_issues(connection: Connection, source_ids: Iterable[int]) -> list[ImportIssue]:
    """Return the import issues of `source_ids`, failures first."""
    query = select(import_issues_table).where(
        bulk.build_in_condition(import_issues_table.c.source_id, list(source_ids))
    )
    rows = connection.execute(query.order_by(import_issues_table.c.failed.desc(), import_issues_table.c.id))
    return [ImportIssue(os.fsdecode(row.path), row.place, row.reason, row.failed) for row in rows]


def find_exclusive_message_ids(connection: Connection, source_id: int) -> Int64s:
    """Return the ids of the messages that are in `source_id` and in no other source."""
    query = select(locations_table.c.message_id).join(folders_table)
    in_source, in_other_sources = (
        query.where(folders_table.c.source_id == source_id),
        query.where(folders_table.c.source_id != source_id),
    )
    return bulk.read_column(connection, select(in_source.except_(in_other_sources).subquery()))


def delete_source(connection: Connection, source_id: int) -> None:
    """Delete `source_id` with its folders and locations, but not its messages."""
    # Locations have no index on `folder_id`, so the cascade would scan the table once for each folder.
    folder_ids = select(folders_table.c.id).where(folders_table.c.source_id == source_id)
    connection.execute(delete(locations_table).where(locations_table.c.folder_id.in_(folder_ids)))
    connection.execute(delete(sources_table).where(sources_table.c.id == source_id))


def list_file_paths(connection: Connection, source_id: int) -> list[str]:
    """Return the paths of the files of `source_id` that yielded a message or have an import issue."""
    location_paths = (
        select(locations_table.c.path).join(folders_table).where(folders_table.c.source_id == source_id)
    )
    issue_paths = select(import_issues_table.c.path).where(import_issues_table.c.source_id == source_id)
    return [os.fsdecode(path) for path in connection.scalars(location_paths.union(issue_paths))]
