"""The log of rules that route a sender's new mail, from which `SourceSettings.filed_senders` is derived."""

import time
from collections.abc import Collection

from sqlalchemy import Connection, insert, select, update

from nbdesk.records.moves import RoutingRule
from nbdesk.storage import message_locations, sources
from nbdesk.storage.schema import routing_rules_table


def list_rules(connection: Connection) -> list[RoutingRule]:
    """Return the entries of all accounts, newest first."""
    rows = connection.execute(select(routing_rules_table).order_by(routing_rules_table.c.id.desc()))
    return [RoutingRule(*row) for row in rows]


def add_rule(
    connection: Connection,
    source_id: int,
    sender_keys: Collection[str],
    folder_id: int | None = None,
    folder_name: str | None = None,
    move_id: int | None = None,
) -> RoutingRule:
    """Log and return a rule that routes `sender_keys` to `folder_id`. A `folder_id` of None stops routing."""
    statement = insert(routing_rules_table).values(
        source_id=source_id,
        time=int(time.time()),
        sender_keys=sorted(sender_keys),
        folder_id=folder_id,
        folder_name=folder_name,
        move_id=move_id,
    )
    row = connection.execute(statement.returning(routing_rules_table)).one()
    rule = RoutingRule(*list(row))
    _update_routed_senders(connection, source_id)
    return rule


def set_undone(connection: Connection, rule: RoutingRule, is_undone: bool) -> None:
    """Undo or redo `rule`, and update the settings of its source."""
    connection.execute(
        update(routing_rules_table).where(routing_rules_table.c.id == rule.id).values(undone=is_undone)
    )
    _update_routed_senders(connection, rule.source_id)


def find_active_rule(connection: Connection, move_id: int) -> RoutingRule | None:
    """Return the rule that was added with `move_id`, unless it is undone."""
    query = select(routing_rules_table).where(
        routing_rules_table.c.move_id == move_id, ~routing_rules_table.c.undone
    )
    row = connection.execute(query).first()
    return RoutingRule(*row) if row else None


def _update_routed_senders(connection: Connection, source_id: int) -> None:
    folder_ids = {
        sender_key: rule.folder_id
        for rule in reversed(list_rules(connection))
        if rule.source_id == source_id and not rule.is_undone
        for sender_key in rule.sender_keys
    }
    routed_senders = {key: folder_id for key, folder_id in folder_ids.items() if folder_id is not None}
    sources.update_settings(connection, source_id, filed_senders=routed_senders)
    # Publish a snapshot even if `filed_senders` is unchanged, so that History reloads.
    message_locations.increment_location_revision(connection)
