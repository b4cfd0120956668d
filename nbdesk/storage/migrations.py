"""Schema migrations, each of which upgrades a library from one format version to the next.

They use plain SQL, so that later changes to `schema` cannot alter an existing migration.
"""

import json
import time
from collections.abc import Callable

from sqlalchemy import Connection

from nbdesk.mail.headers import strip_subaddress
from nbdesk.mailboxes.folders.standard_names import is_gmail_all_mail
from nbdesk.storage import settings

LAST_LEGACY_LOCATION_ID_KEY = "last location id of format 2"
"""The settings key of the highest id of a location whose folder was named by an earlier version."""

_FORMAT_2_STATEMENTS = (
    """CREATE TABLE skips (
        batch_id INTEGER NOT NULL REFERENCES batches (id) ON DELETE CASCADE,
        message_id INTEGER NOT NULL REFERENCES messages (id) ON DELETE CASCADE,
        PRIMARY KEY (batch_id, message_id))""",
    "CREATE INDEX ix_skips_message_id ON skips (message_id)",
    """CREATE TABLE rules (
        batch_id INTEGER NOT NULL REFERENCES batches (id) ON DELETE CASCADE,
        sender TEXT NOT NULL,
        label INTEGER,
        PRIMARY KEY (batch_id, sender))""",
    "ALTER TABLE messages ADD COLUMN traits_version INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE messages ADD COLUMN size INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE messages ADD COLUMN signs INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE messages ADD COLUMN list_title TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE messages ADD COLUMN opened INTEGER NOT NULL DEFAULT -1",
    "CREATE INDEX traits_versions ON messages (traits_version)",
    "ALTER TABLE entries ADD COLUMN score_before INTEGER",
    """CREATE TABLE roles (
        batch_id INTEGER NOT NULL PRIMARY KEY REFERENCES batches (id) ON DELETE CASCADE,
        folder_id INTEGER NOT NULL REFERENCES folders (id) ON DELETE CASCADE,
        role TEXT NOT NULL)""",
    "ALTER TABLE sources RENAME COLUMN choices TO settings",
    "ALTER TABLE stamps RENAME TO checkpoints",
    # The ids in the old column do not prove that a file was only appended to, so they must not cause a
    # message to be replaced.
    "ALTER TABLE checkpoints RENAME COLUMN suspects TO ending",
    "UPDATE checkpoints SET ending = ''",
    "ALTER TABLE places ADD COLUMN placement INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE places ADD COLUMN gone BOOLEAN NOT NULL DEFAULT 0",
    """UPDATE places SET placement = 2
        WHERE (message_id, folder_id) IN (SELECT message_id, destination_id FROM moved WHERE NOT returned)""",
    """UPDATE places SET gone = 1 WHERE folder_id IN (SELECT folder_id FROM bookmarks) AND NOT EXISTS
        (SELECT 1 FROM copies WHERE message_id = places.message_id AND +folder_id = places.folder_id)""",
    "ALTER TABLE bookmarks ADD COLUMN unwanted INTEGER",
    "ALTER TABLE moves ADD COLUMN automatic BOOLEAN NOT NULL DEFAULT 0",
    "ALTER TABLE moves ADD COLUMN purpose INTEGER NOT NULL DEFAULT 0",
    "UPDATE moves SET purpose = rescue",
    "ALTER TABLE moves DROP COLUMN rescue",
    "ALTER TABLE categories ADD COLUMN folder_id INTEGER REFERENCES folders (id) ON DELETE SET NULL",
    """CREATE TABLE refused (
        folder_id INTEGER NOT NULL REFERENCES folders (id) ON DELETE CASCADE,
        uid INTEGER NOT NULL,
        PRIMARY KEY (folder_id, uid))""",
    """CREATE TABLE gmail_ids (
        source_id INTEGER NOT NULL REFERENCES sources (id) ON DELETE CASCADE,
        gmail_id TEXT NOT NULL,
        message_id INTEGER NOT NULL REFERENCES messages (id) ON DELETE CASCADE,
        PRIMARY KEY (source_id, gmail_id))""",
    "CREATE INDEX ix_gmail_ids_message_id ON gmail_ids (message_id)",
    """CREATE TABLE index_entries (
        message_id INTEGER NOT NULL PRIMARY KEY REFERENCES messages (id) ON DELETE CASCADE,
        source_id INTEGER REFERENCES sources (id) ON DELETE SET NULL,
        failed BOOLEAN NOT NULL DEFAULT '0')""",
    "CREATE INDEX ix_index_entries_source_id ON index_entries (source_id)",
    """CREATE TABLE index_queue (
        id INTEGER NOT NULL PRIMARY KEY,
        source_id INTEGER NOT NULL REFERENCES sources (id) ON DELETE CASCADE,
        ids TEXT NOT NULL,
        texts BLOB NOT NULL)""",
)


def _upgrade_from_1(connection: Connection) -> None:
    for statement in _FORMAT_2_STATEMENTS:
        connection.exec_driver_sql(statement)
    _move_skips_and_rules_to_label_log(connection)
    _convert_source_settings(connection)
    _wrap_ignored_keys_in_lists(connection)


def _wrap_ignored_keys_in_lists(connection: Connection) -> None:
    preferences = settings.read_setting(connection, "preferences", {})
    ignored = {text: [key] for text, key in preferences.get("ignored", {}).items()}
    settings.write_setting(connection, "preferences", preferences | {"ignored": ignored})


def _convert_source_settings(connection: Connection) -> None:
    execute = connection.exec_driver_sql
    for source_id, settings_json in execute("SELECT id, settings FROM sources").all():
        source_settings = json.loads(settings_json)
        if "account" in source_settings:
            source_settings["imap"] = {
                name: source_settings.pop(name) for name in ("account", "folders", "junk")
            }
            # An account's label batch was always created by a sync.
            execute("UPDATE batches SET action = 'sync' WHERE id = ?", (source_settings.get("batch"),))
        else:
            source_settings["folder_labels"] = source_settings.pop("folders", {})
        execute("UPDATE sources SET settings = ? WHERE id = ?", (json.dumps(source_settings), source_id))


def _move_skips_and_rules_to_label_log(connection: Connection) -> None:
    """Their order relative to the labels is unknown, so their batches get negative ids and sort first."""
    execute = connection.exec_driver_sql
    preferences = settings.read_setting(connection, "preferences", {})
    earliest_time = execute("SELECT min(time) FROM batches").scalar() or int(time.time())

    def create_batch(action: str) -> int:
        batch_id: int = execute("SELECT min(coalesce(min(id), 0), 0) - 1 FROM batches").scalar_one()
        execute("INSERT INTO batches VALUES (?, ?, 'person', ?, 0, NULL)", (batch_id, earliest_time, action))
        return batch_id

    for sender, label in preferences.pop("rules", {}).items():
        execute("INSERT INTO rules VALUES (?, ?, ?)", (create_batch("rule"), sender, label))
    existing_ids_query = "SELECT id FROM messages WHERE id IN (SELECT value FROM json_each(?))"
    if skipped_ids := execute(existing_ids_query, (str(preferences.pop("skipped", [])),)).scalars().all():
        batch_id = create_batch("skip")
        execute("INSERT INTO skips VALUES (?, ?)", [(batch_id, message_id) for message_id in skipped_ids])
    settings.write_setting(connection, "preferences", preferences)


def _upgrade_from_2(connection: Connection) -> None:
    _normalize_inbox_names(connection)
    _create_routing_rules(connection)
    _unlist_all_mail(connection)
    last_location_id = connection.exec_driver_sql("SELECT max(id) FROM places").scalar()
    settings.write_setting(connection, LAST_LEGACY_LOCATION_ID_KEY, last_location_id or 0)
    # Format 2 recorded all of Thunderbird's IMAP mail as read.
    connection.exec_driver_sql(
        """UPDATE messages SET opened = -1
        WHERE id IN (SELECT message_id FROM places WHERE instr(path, CAST('ImapMail' AS BLOB)))"""
    )
    connection.exec_driver_sql(
        """CREATE TABLE folder_indexes (
            source_id INTEGER NOT NULL REFERENCES sources (id) ON DELETE CASCADE,
            name TEXT NOT NULL,
            uid_validity INTEGER NOT NULL,
            last_uid INTEGER NOT NULL,
            digests BLOB NOT NULL,
            PRIMARY KEY (source_id, name))"""
    )


def _unlist_all_mail(connection: Connection) -> None:
    """Remove Gmail's All Mail from `listed`, so that the next sync fetches it as a new folder."""
    execute = connection.exec_driver_sql
    for source_id, settings_json in execute("SELECT id, settings FROM sources").all():
        source_settings = json.loads(settings_json)
        if listed := source_settings.get("listed"):
            source_settings["listed"] = [name for name in listed if not is_gmail_all_mail(name)]
            execute("UPDATE sources SET settings = ? WHERE id = ?", (json.dumps(source_settings), source_id))


def _create_routing_rules(connection: Connection) -> None:
    """Log one rule for each folder in `filed_senders`. Format 2 stored neither its time nor its move."""
    connection.exec_driver_sql(
        """CREATE TABLE filing_rules (
            id INTEGER NOT NULL PRIMARY KEY,
            source_id INTEGER NOT NULL REFERENCES sources (id) ON DELETE CASCADE,
            time INTEGER NOT NULL,
            sender_keys JSON NOT NULL,
            folder_id INTEGER REFERENCES folders (id) ON DELETE SET NULL,
            folder_name TEXT,
            move_id INTEGER REFERENCES moves (id) ON DELETE SET NULL,
            undone BOOLEAN NOT NULL)"""
    )
    connection.exec_driver_sql(
        """INSERT INTO filing_rules (source_id, time, sender_keys, folder_id, folder_name, undone)
        SELECT sources.id, ?, json_group_array(rule.key), folders.id,
            substr(folders.name, length(sources.name) + 2), 0
        FROM sources, json_each(sources.settings, '$.filed_senders') AS rule
        JOIN folders ON folders.id = rule.value AND folders.source_id = sources.id
        GROUP BY folders.id""",
        (int(time.time()),),
    )


def _normalize_inbox_names(connection: Connection) -> None:
    """Spell each account's Inbox "INBOX". Format 2 stored the server's spelling, such as "Inbox"."""
    execute = connection.exec_driver_sql

    def normalize_names(names: list[str]) -> list[str]:
        return list(dict.fromkeys("INBOX" if name.upper() == "INBOX" else name for name in names))

    for source_id, source_name, settings_json in execute("SELECT id, name, settings FROM sources").all():
        source_settings = json.loads(settings_json)
        if not (imap_settings := source_settings.get("imap")):
            continue
        for name in imap_settings["folders"]:
            if name.upper() == "INBOX":
                execute(
                    "UPDATE OR IGNORE folders SET name = ? WHERE source_id = ? AND name = ?",
                    (f"{source_name}/INBOX", source_id, f"{source_name}/{name}"),
                )
        imap_settings["folders"] = normalize_names(imap_settings["folders"])
        source_settings["listed"] = normalize_names(source_settings.get("listed", []))
        execute("UPDATE sources SET settings = ? WHERE id = ?", (json.dumps(source_settings), source_id))


def normalize_sender_keys(connection: Connection) -> None:
    """Strip "+tag" from the sender keys of unsubscribe requests and routing rules.

    Of duplicates the last is kept.
    """
    if requests := settings.read_setting(connection, "unsubscribed", {}):
        oldest_first = sorted(requests.items(), key=lambda item: item[1])
        settings.write_setting(
            connection, "unsubscribed", {strip_subaddress(key): value for key, value in oldest_first}
        )
    for source_id, settings_json in connection.exec_driver_sql("SELECT id, settings FROM sources").all():
        source_settings = json.loads(settings_json)
        if rules := source_settings.get("filed_senders"):
            source_settings["filed_senders"] = {strip_subaddress(key): value for key, value in rules.items()}
            connection.exec_driver_sql(
                "UPDATE sources SET settings = ? WHERE id = ?", (json.dumps(source_settings), source_id)
            )


MIGRATIONS: dict[int, Callable[[Connection], None]] = {1: _upgrade_from_1, 2: _upgrade_from_2}
"""`MIGRATIONS[n]` upgrades a library from format n to format n + 1."""
