"""Tests that a library in each released format migrates without data loss."""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from nbdesk.core.enums import Label, LabelOrigin, LocationOrigin, MovePurpose
from nbdesk.library.library import Library
from nbdesk.mailboxes.readers.dispatch import ColumnMapping
from nbdesk.network.imap.account import Account
from nbdesk.network.imap.uid_move import SourceMessage, UidMovePlan
from nbdesk.records.source_settings import AccountSettings, SourceSettings
from nbdesk.services.labels import history
from nbdesk.services.moves import folder_routing
from nbdesk.services.reading.message_loading import load_message
from nbdesk.services.search.query_execution import match_query
from nbdesk.storage import message_locations, moves
from tests.support.mail_builders import build_message, get_labels_by_id, import_raw_messages, train_and_save

RELEASED_FORMATS = [1, 2]


def unpack_library(format_version: int, path: Path) -> Path:
    """Write the sample library of `format_version` to `path`, and return `path`."""
    path.write_bytes(
        lzma.decompress((Path(__file__).parent / "formats" / f"{format_version}.nbdesk.xz").read_bytes())
    )
    return path


def read_schema(path):
    """Return the columns and foreign keys of each table and index of the library at `path`, by name."""
    with closing(sqlite3.connect(path)) as connection:
        # The search index tables are created on demand.
        schema_objects = connection.execute(
            "SELECT type, name FROM sqlite_master WHERE name NOT GLOB 'search*'"
        ).fetchall()
        return {
            name: [
                connection.execute(f"PRAGMA {pragma}('{name}')").fetchall()
                for pragma in ("table_info", "index_info")
            ]
            + sorted(
                foreign_key[2:] for foreign_key in connection.execute(f"PRAGMA foreign_key_list('{name}')")
            )
            for _, name in schema_objects
        }


@pytest.mark.parametrize("format_version", RELEASED_FORMATS)
def test_migrated_schema_equals_new_schema(library, tmp_path, format_version):
    Library(unpack_library(format_version, tmp_path / "old.nbdesk")).close()
    assert read_schema(tmp_path / "old.nbdesk") == read_schema(library.path)


@pytest.mark.parametrize("format_version", RELEASED_FORMATS)
def test_migration_preserves_library_contents(tmp_path, format_version):
    with Library(unpack_library(format_version, tmp_path / "old.nbdesk")) as library:
        manual_labels = {
            1: Label.SPAM,
            2: Label.HAM,
            3: Label.HAM,
            4: Label.SPAM,
            5: Label.HAM,
            6: Label.HAM,
            8: 2,
        }
        other_labels = {
            7: (Label.SPAM, LabelOrigin.ACCEPTED),
            9: (Label.HAM, LabelOrigin.ACCEPTED),
            13: (Label.SPAM, LabelOrigin.IMPORT),
        }
        assert (
            get_labels_by_id(library)
            == {message_id: (label, LabelOrigin.PERSON) for message_id, label in manual_labels.items()}
            | other_labels
        )
        contents = library.snapshot.contents
        assert [(source.name, source.import_summary.found) for source in contents.sources] == [
            ("mail.mbox", 12),
            ("Junk", 2),
        ]
        assert contents.categories == {2: "Family"}
        preferences = contents.preferences
        assert (preferences.caution, preferences.model.kind) == ("Careful", "bernoulli")
        assert (contents.sender_rules, list(preferences.ignored), contents.skipped_ids) == (
            {"example.org": Label.HAM},
            ["today"],
            {12},
        )

        raw_messages = [load_message(library, message_id).raw for message_id in range(1, 14)]
        assert all(b" %d\nDate: " % index in raw for index, raw in enumerate(raw_messages))
        assert history.redo_batch(library).batch.first_message_id == 11
        summary = import_raw_messages(library, [*raw_messages, build_message("Offer 13")]).summary
        assert (summary.imported, summary.duplicates) == (1, 13)
        assert match_query(library, train_and_save(library), "subject:offer")[0].sum() == 6


def test_upgrade_preserves_source_settings(tmp_path):
    path = unpack_library(1, tmp_path / "old.nbdesk")
    columns = {"/t.csv": {"text": 1, "label": 0, "subject": None, "header": True}}
    watched_settings = {
        "label": None,
        "folders": {"J": "spam"},
        "columns": columns,
        "watch": True,
        "spam_folders": ["J"],
    }
    server = {"host": "h", "user": "u", "port": 143, "starttls": True, "ca_file": "/ca.pem", "timeout": 60}
    account_settings = {
        "account": server,
        "folders": ["INBOX"],
        "junk": "Junk",
        "label_junk": True,
        "batch": 5,
    }
    with closing(sqlite3.connect(path)) as connection, connection:
        for source_id, source_settings in enumerate((watched_settings, account_settings), 1):
            connection.execute(
                "UPDATE sources SET choices = ? WHERE id = ?", (json.dumps(source_settings), source_id)
            )
    with Library(path) as library:
        file_source, account_source = library.snapshot.contents.sources
        assert file_source.settings == SourceSettings(
            None, {"J": "spam"}, {"/t.csv": ColumnMapping(1, 0, None, True)}, watch=True
        )
        assert account_source.imap == AccountSettings(
            Account("h", "u", 143, True, Path("/ca.pem")), ["INBOX"], "Junk"
        )
        assert history.undo_batch(library).batch.id == 4


def test_upgrade_normalizes_the_inbox_name_and_unlists_all_mail(tmp_path):
    path = unpack_library(2, tmp_path / "old.nbdesk")
    imap_settings = {"account": {"host": "h", "user": "u"}, "folders": ["Inbox", "Junk"], "junk": "Junk"}
    with closing(sqlite3.connect(path)) as connection, connection:
        settings_json = json.dumps(
            {"imap": imap_settings, "listed": ["Inbox", "Junk", "Inboxes", "[Gmail]/All Mail"]}
        )
        connection.execute("UPDATE sources SET name = 'u@h', settings = ? WHERE id = 1", (settings_json,))
        connection.execute("UPDATE folders SET name = 'u@h/Inbox' WHERE source_id = 1")
    with Library(path) as library:
        source = library.snapshot.contents.sources[0]
        assert list(source.imap.folders) == ["INBOX", "Junk"]
        assert list(source.settings.listed) == ["INBOX", "Junk", "Inboxes"]
        assert list(source.folders.values()) == ["u@h/INBOX"]


def test_migrated_routing_rules_survive_undo_of_later_rule(tmp_path):
    path = unpack_library(2, tmp_path / "old.nbdesk")
    routed_senders = {"a@example.org": 90, "b@example.org": 90, "list.example.org": 91}
    imap_settings = {"account": {"host": "h", "user": "u"}, "folders": ["News", "Lists/A"], "junk": None}
    with closing(sqlite3.connect(path)) as connection, connection:
        settings_json = json.dumps({"imap": imap_settings, "filed_senders": routed_senders})
        connection.execute("UPDATE sources SET name = 'u@h', settings = ? WHERE id = 1", (settings_json,))
        connection.execute("INSERT INTO folders VALUES (90, 1, 'u@h/News'), (91, 1, 'u@h/Lists/A')")
    with Library(path) as library:
        assert {
            rule.folder_name: sorted(rule.sender_keys) for rule in folder_routing.list_rules(library)
        } == {
            "News": ["a@example.org", "b@example.org"],
            "Lists/A": ["list.example.org"],
        }
        new_rule = folder_routing.add_sender_route(library, 1, ["a@example.org"], "Lists/A")
        folder_routing.set_rule_undone(library, new_rule, True)
        assert library.snapshot.contents.sources[0].settings.filed_senders == routed_senders


def test_upgrade_resets_the_read_status_of_thunderbird_imap_mail(tmp_path):
    path = unpack_library(2, tmp_path / "old.nbdesk")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE messages SET opened = 1")
        connection.execute("UPDATE places SET path = ? WHERE message_id = 2", (b"/p/ImapMail/h/INBOX",))
    Library(path).close()
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("SELECT id FROM messages WHERE opened < 1").fetchall() == [(2,)]


def test_upgrade_preserves_moves_and_move_journal(tmp_path):
    path = unpack_library(1, tmp_path / "old.nbdesk")
    source_message = {"uid": 7, "size": 90, "digest": "ab"}
    plan = {"source": "A", "source_validity": 1, "destination": "B", "destination_validity": 2}
    journal = {"plan": json.dumps(plan | {"destination_uid_next": 3, "originals": [source_message]})}
    with closing(sqlite3.connect(path)) as connection, connection:
        (folder_id,) = connection.execute("SELECT folder_id FROM places WHERE message_id = 1").fetchone()
        connection.execute("INSERT INTO bookmarks VALUES (?, 1, 9)", (folder_id,))
        connection.executemany("INSERT INTO copies VALUES (?1, ?1, ?2, ?1)", [(1, folder_id), (2, folder_id)])
        connection.execute("INSERT INTO moves VALUES (1, 1, 5, 'INBOX', 1, 2, 0, ?)", (json.dumps(journal),))
        connection.execute("INSERT INTO moved VALUES (1, 1, 1, 1, 99, ?, 0)", (folder_id,))
    with Library(path) as library, library.read() as connection:
        (move,) = moves.list_moves(connection)
        assert (move.purpose, move.moved_count, move.is_automatic, move.is_interrupted) == (
            MovePurpose.RESCUE,
            1,
            False,
            True,
        )
        assert UidMovePlan.from_json(moves.read_journal(connection, 1)[1]["plan"]).originals == (
            SourceMessage(7),
        )
        locations = sorted(message_locations.find_by_messages(connection, [1, 2, 3], 1))
        assert [(location.origin, location.is_deleted) for location in locations] == [
            (LocationOrigin.MOVED_BY_NBDESK, False),
            (LocationOrigin.INITIAL, False),
            (LocationOrigin.INITIAL, True),
        ]
