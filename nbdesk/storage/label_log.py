"""The label log: all labels, skips, sender rules and folder roles, in undoable batches. Also categories."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from sqlalchemy import (
    Connection,
    case,
    delete,
    exists,
    func,
    insert,
    literal,
    null,
    select,
    union_all,
    update,
)

from nbdesk.core.arrays import Ids, Int64s
from nbdesk.core.enums import FIRST_CATEGORY_ID, FolderRole, LabelOrigin
from nbdesk.records.label_batches import Action, LabelBatch
from nbdesk.records.tables import LabelEntryTable
from nbdesk.storage import bulk, raw_queries
from nbdesk.storage.schema import (
    batches_table,
    categories_table,
    folder_roles_table,
    folders_table,
    label_entries_table,
    messages_table,
    sender_rules_table,
    skips_table,
)

_EXTERNAL_ACTIONS = ("sync", "move")
"""Actions that the user did not perform in nbdesk. Undo and Redo skip their batches."""

SCORE_SCALE, NO_SCORE = 1000, -(1 << 62)
"""A score is stored as an integer, multiplied by `SCORE_SCALE`. `NO_SCORE` represents null in arrays."""
_IS_UNDONE = batches_table.c.undone == True  # noqa: E712 (must match the partial index's condition)


def create_batch(connection: Connection, origin: LabelOrigin, action: Action) -> int:
    """Add an empty batch and return its id. Unless `action` is external, clear the redo stack."""
    if action not in _EXTERNAL_ACTIONS:
        connection.execute(
            update(batches_table).where(_IS_UNDONE, batches_table.c.redo_order > 0).values(redo_order=None)
        )
    result = connection.execute(
        insert(batches_table).values(time=int(time.time()), origin=origin.text, action=action)
    )
    return int(result.lastrowid)


def add_entries(connection: Connection, batch_id: int, ids: Ids, labels: Ids) -> None:
    """Add an entry with its value in `labels` for each of `ids` that is still in the library."""
    id_array, label_array = np.asarray(ids), np.asarray(labels)
    for label in np.unique(label_array).tolist():
        rows = select(literal(batch_id), messages_table.c.id, literal(label))
        rows = rows.where(bulk.build_in_condition(messages_table.c.id, id_array[label_array == label]))
        connection.execute(insert(label_entries_table).from_select(["batch_id", "message_id", "label"], rows))


def record_scores(connection: Connection, batch_id: int, scores: Mapping[int, float]) -> None:
    """Store `scores`, the scores by message id before the batch, for evaluating the model on its labels."""
    rows = [(round(score * SCORE_SCALE), message_id, batch_id) for message_id, score in scores.items()]
    if rows:
        query = "UPDATE entries SET score_before = ? WHERE message_id = ? AND +batch_id = ?"
        connection.exec_driver_sql(query, rows)


def add_skips(connection: Connection, batch_id: int, ids: Ids) -> None:
    """Add a skip row to the batch for each of `ids` that is still in the library."""
    rows = select(literal(batch_id), messages_table.c.id).where(
        bulk.build_in_condition(messages_table.c.id, ids)
    )
    connection.execute(insert(skips_table).from_select(["batch_id", "message_id"], rows))


def add_rule(connection: Connection, batch_id: int, sender: str, label: int | None) -> None:
    """Add a rule for `sender` to the batch. A `label` of None removes the sender's rule."""
    connection.execute(insert(sender_rules_table).values(batch_id=batch_id, sender=sender, label=label))


def add_role(connection: Connection, batch_id: int, folder_id: int, role: FolderRole) -> None:
    """Add the assignment of `role` to `folder_id` to the batch."""
    connection.execute(
        insert(folder_roles_table).values(batch_id=batch_id, folder_id=folder_id, role=role.text)
    )


def read_folder_roles(connection: Connection) -> dict[int, FolderRole]:
    """Return the latest role that the user has assigned and not undone, by folder id."""
    query = (
        select(folder_roles_table)
        .join(batches_table)
        .where(~batches_table.c.undone)
        .order_by(batches_table.c.id)
    )
    return {row.folder_id: FolderRole[row.role.upper()] for row in connection.execute(query)}


def read_skipped_ids(connection: Connection) -> frozenset[int]:
    """Return the ids of the messages whose latest active skip has no later "unskip"."""
    query = select(skips_table.c.message_id, batches_table.c.action).join(batches_table)
    query = query.where(~batches_table.c.undone, batches_table.c.action != "pass").order_by(
        batches_table.c.id
    )
    latest_actions = {row.message_id: row.action for row in connection.execute(query)}
    return frozenset(message_id for message_id, action in latest_actions.items() if action == "skip")


def read_sender_rules(connection: Connection) -> dict[str, int]:
    """Return HAM or SPAM for each address or domain that has a rule."""
    return raw_queries.read_sender_rules(connection.exec_driver_sql)


def list_rule_senders(connection: Connection, batch_id: int) -> list[str]:
    """Return the senders whose rules `batch_id` set or removed."""
    return list(
        connection.scalars(
            select(sender_rules_table.c.sender).where(sender_rules_table.c.batch_id == batch_id)
        )
    )


def read_entries_after(connection: Connection, after_id: int) -> LabelEntryTable:
    """Return the entries with an id greater than `after_id`, sorted by id, including undone ones."""
    origin = case({member.text: member.value for member in LabelOrigin}, value=batches_table.c.origin)
    entry_columns = (label_entries_table.c[name] for name in ("id", "batch_id", "message_id", "label"))
    query = select(
        *entry_columns,
        origin,
        batches_table.c.action == "confirm",
        func.coalesce(label_entries_table.c.score_before, NO_SCORE),
    )
    table = LabelEntryTable.from_columns(
        bulk.read_columns(connection, query.join(batches_table).where(label_entries_table.c.id > after_id))
    )
    return table.take_rows(np.argsort(table.ids, kind="stable"))


def read_undone_batch_ids(connection: Connection) -> Int64s:
    """Return the sorted ids of the undone batches."""
    ids = bulk.read_column(connection, select(batches_table.c.id).where(_IS_UNDONE))
    return np.sort(ids)


def set_undone(connection: Connection, batch_id: int, is_undone: bool) -> None:
    """Undo or redo `batch_id`. Undoing pushes it onto the redo stack."""
    redo_order = (connection.scalar(select(func.max(batches_table.c.redo_order)).where(_IS_UNDONE)) or 0) + 1
    changes = {"undone": is_undone, "redo_order": redo_order if is_undone else None}
    connection.execute(update(batches_table).where(batches_table.c.id == batch_id).values(changes))


def find_undo_batch_id(connection: Connection) -> int | None:
    """Return the id of the latest active batch that the user created in nbdesk, or None."""
    query = select(batches_table.c.id).where(
        ~batches_table.c.undone, batches_table.c.action.not_in(_EXTERNAL_ACTIONS)
    )
    query = query.order_by(batches_table.c.id.desc())
    batch_id: int | None = connection.scalar(query.limit(1))
    return batch_id


def find_redo_batch_id(connection: Connection) -> int | None:
    """Return the id of the batch on top of the redo stack, or None."""
    query = (
        select(batches_table.c.id)
        .where(_IS_UNDONE, batches_table.c.redo_order > 0)
        .order_by(batches_table.c.redo_order.desc())
    )
    batch_id: int | None = connection.scalar(query.limit(1))
    return batch_id


def _select_batch_items(batch_id: int | None) -> Any:
    """Return a subquery with a row for each entry, skip, rule and role of `batch_id`, or of all if None."""
    queries = {
        label_entries_table: select(
            label_entries_table.c.batch_id,
            label_entries_table.c.message_id,
            label_entries_table.c.label,
            null().label("sender"),
        ),
        skips_table: select(skips_table.c.batch_id, skips_table.c.message_id, null(), null()),
        sender_rules_table: select(
            sender_rules_table.c.batch_id, null(), sender_rules_table.c.label, sender_rules_table.c.sender
        ),
        folder_roles_table: select(folder_roles_table.c.batch_id, null(), null(), null()),
    }
    if batch_id is not None:
        queries = {table: query.where(table.c.batch_id == batch_id) for table, query in queries.items()}
    return union_all(*queries.values()).subquery()


def _read_batches(connection: Connection, batch_id: int | None) -> list[LabelBatch]:
    items = _select_batch_items(batch_id)
    min_label, max_label = func.min(items.c.label), func.max(items.c.label)
    query = select(
        *(batches_table.c[name] for name in ("id", "time", "origin", "action", "undone")),
        func.count(items.c.message_id.distinct()),
        case((min_label == max_label, min_label)),
        func.min(items.c.message_id),
        func.min(items.c.sender),
        func.count(items.c.sender),
        folders_table.c.name,
        folder_roles_table.c.role,
    ).select_from(batches_table.outerjoin(folder_roles_table).outerjoin(folders_table))
    query = query.join(items, items.c.batch_id == batches_table.c.id).group_by(batches_table.c.id)
    rows = connection.execute(query.order_by(batches_table.c.id.desc()))
    return [
        LabelBatch(row_id, timestamp, LabelOrigin[origin.upper()], *other_values)
        for row_id, timestamp, origin, *other_values in rows
    ]


def list_batches(connection: Connection) -> list[LabelBatch]:
    """Return every batch that changed something, newest first."""
    return [label_batch for label_batch in _read_batches(connection, None) if label_batch.action != "pass"]


def find_batch(connection: Connection, batch_id: int) -> LabelBatch | None:
    """Return the batch `batch_id`, or None if it is missing or empty."""
    return next(iter(_read_batches(connection, batch_id)), None)


def read_batch_message_ids(connection: Connection, batch_id: int) -> Int64s:
    """Return the ids of the messages that have an entry or a skip in `batch_id`."""
    message_id = _select_batch_items(batch_id).c.message_id
    return bulk.read_column(connection, select(message_id).where(message_id.is_not(None)))


def delete_empty_batches(connection: Connection) -> None:
    """Delete the batches that have no entries, skips, rules or roles."""
    conditions = [
        ~exists().where(table.c.batch_id == batches_table.c.id)
        for table in (label_entries_table, skips_table, sender_rules_table, folder_roles_table)
    ]
    connection.execute(delete(batches_table).where(*conditions))


def read_categories(connection: Connection) -> dict[int, str]:
    """Return the name of each category that is not removed, by id."""
    query = (
        select(categories_table.c.id, categories_table.c.name)
        .where(~categories_table.c.removed)
        .order_by(categories_table.c.id)
    )
    return {row.id: row.name for row in connection.execute(query)}


def read_category_folders(connection: Connection) -> dict[int, int]:
    """Return the id of the linked folder by category id, for the categories that have one."""
    query = select(categories_table).where(
        ~categories_table.c.removed, categories_table.c.folder_id.is_not(None)
    )
    return {row.id: row.folder_id for row in connection.execute(query)}


def add_category(connection: Connection, name: str) -> int:
    """Add the category `name` and return its id.

    A removed one of that name is restored, with its messages.
    """
    category_id = connection.scalar(select(categories_table.c.id).where(categories_table.c.name == name))
    if category_id is None:
        category_id = (
            connection.scalar(select(func.max(categories_table.c.id))) or FIRST_CATEGORY_ID - 1
        ) + 1
        connection.execute(insert(categories_table).values(id=category_id, name=name))
    update_category(connection, category_id, removed=False)
    return int(category_id)


def update_category(connection: Connection, category_id: int, **changes: str | int | None) -> None:
    """Set the columns in `changes` on the row of `category_id`."""
    connection.execute(update(categories_table).where(categories_table.c.id == category_id).values(changes))
