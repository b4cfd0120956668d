"""Sender summaries, read status tracking and the `senders` command."""

import math
import sqlite3
from contextlib import closing

import pytest

from nbdesk.core.enums import Label
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.maintenance.tasks import run_maintenance
from nbdesk.library.snapshot import Snapshot
from nbdesk.mailboxes.read_status import parse_read_flag
from nbdesk.presentation.bulk_mail_text import DEFAULT_SUMMARY_TEXT, format_bulk_mail_summary
from nbdesk.presentation.history_text import format_change
from nbdesk.presentation.sender_listing import SenderListing
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.labels import categories, history, labelling, sender_rule_edits
from tests.cli.command import run_nbdesk, run_nbdesk_json
from tests.services.sync.imap_account import ImapAccount
from tests.storage.test_formats import unpack_library
from tests.support.forged_mail import FRIEND_SENDER, SHOP_SENDER, build_shop_message, import_mailbox_and_train
from tests.support.mail_builders import build_message, import_raw_messages
from tests.support.newsletters import build_newsletter
from tests.support.sync_helpers import (
    no_delays_or_keyring,  # noqa: F401
    read_library_files,
    read_raw_messages,
    sync_all_sources,
)

LIST_HEADERS = {
    "List_Id": '"Allotment list" <garden.lists.example>',
    "List_Post": "<mailto:garden@lists.example>",
}
SPAM_SENDER = "Prizes <win@prizes.example>"


def import_mixed_mailbox(library: Library) -> Snapshot:
    """Import and train on one sender of each type, and return the snapshot."""
    return import_mailbox_and_train(
        library,
        Inbox=[
            *(build_newsletter("<https://news.example/old>", day=day, Status="O") for day in range(5)),
            build_newsletter("<https://news.example/new>", day=9, Status="O"),
            *(build_shop_message(f"member{day}@club.example", day=day, **LIST_HEADERS) for day in range(4)),
            *(build_shop_message(FRIEND_SENDER, day=day, Status="RO" if day else "O") for day in range(2)),
            build_shop_message("no-reply@bank.example"),
            b"Subject: From no one\n\nHello.\n",
        ],
        Archive=[build_shop_message(SHOP_SENDER, day=day) for day in range(3)],
        Sent=[build_shop_message("jo@home.example", To=FRIEND_SENDER)],
        Junk=[
            build_newsletter(sender=SPAM_SENDER, day=day, text="Claim your lottery cash.") for day in range(5)
        ],
    )


def get_read_fractions(library):
    senders = SenderListing(library, library.refresh_snapshot())
    return {
        key: None if math.isnan(fraction) else fraction
        for key, fraction in zip(senders.keys, senders.read_fractions, strict=True)
    }


def test_received_messages_are_aggregated_by_sender_or_list(library):
    senders = SenderListing(library, import_mixed_mailbox(library))
    assert [
        (
            senders.get_display_name(index),
            senders.message_counts[index],
            senders.inbox_counts[index],
            senders.get_type_name(index),
        )
        for index in senders.list_senders()
    ] == [
        ("Garden News", 6, 6, "Newsletter"),
        ("Prizes", 5, 0, "Spam"),
        ("Allotment list", 4, 4, "Mailing list"),
        ("Bookshop", 3, 0, ""),
        ("Anna Keller", 2, 2, "You write to them"),
        ("no-reply@bank.example", 1, 1, "Notices"),
    ]
    read_fractions = {
        key: fraction for key, fraction in get_read_fractions(library).items() if fraction is not None
    }
    assert read_fractions == {"post@news.example": 0, "anna@freepost.example": 0.5}
    assert [senders.get_display_name(index) for index in senders.list_senders("name", False, "EXAMPLE  s")][
        :2
    ] == [
        "Allotment list",
        "Anna Keller",
    ]
    assert [senders.get_display_name(index) for index in senders.list_senders(query="mailing")] == [
        "Allotment list"
    ]
    for descending in (True, False):
        assert math.isnan(senders.read_fractions[senders.list_senders("opened", descending)[2]])
    assert format_bulk_mail_summary(library, library.snapshot) == (
        "1 newsletter and 1 list make up 71% of your Inbox, and you never open 1 of them."
    )

    shop_index = senders.keys.index("orders@bookshop.example")
    categories.add_category(library, "Receipts")
    labelling.set_labels(library, library.snapshot.ids[senders.mask_messages([shop_index])][:2], 2)
    senders = SenderListing(library, library.snapshot)
    assert senders.get_type_name(shop_index) == "Receipts"


def test_list_is_detected_by_author_count_or_posting_address(library):
    inbox = [
        build_shop_message(f"member{index}@club.example", List_Id="Choir <choir.example>")
        for index in range(4)
    ]
    inbox += [
        build_shop_message(FRIEND_SENDER, **LIST_HEADERS),
        build_shop_message(SHOP_SENDER, List_Id="a1b2 <a1b2.example>"),
    ]
    senders = SenderListing(
        library,
        import_mailbox_and_train(
            library, Inbox=inbox, Archive=[build_shop_message(FRIEND_SENDER, Precedence="bulk")]
        ),
    )
    assert {
        senders.get_display_name(index): senders.get_type_name(index) for index in senders.list_senders()
    } == {
        "Choir": "Mailing list",
        "Allotment list": "Mailing list",
        "Bookshop": "Newsletter",
        "Anna Keller": "",
    }


def test_senders_command_gives_latest_unsubscribe_url_except_for_spam(library):
    assert (
        run_nbdesk(library.path, "senders") == ""
        and format_bulk_mail_summary(library, library.snapshot) == DEFAULT_SUMMARY_TEXT
    )
    import_mixed_mailbox(library)
    newsletter_record, spam_record, list_record, *other_records = run_nbdesk_json(library.path, "senders")
    assert newsletter_record == {
        "sender": "post@news.example",
        "messages": 6,
        "bytes": sum(len(raw) for raw in read_raw_messages(library) if b"From: Garden News" in raw),
        "latest": "2026-01-10T00:00:00+00:00",
        "unsubscribe": "https://news.example/new",
    }
    assert (spam_record["unsubscribe"], list_record["sender"], len(other_records)) == (
        None,
        "garden.lists.example",
        3,
    )
    assert run_nbdesk(library.path, "senders").split()[:5] == [
        "6",
        "4",
        "kB",
        "2026-01-10",
        "post@news.example",
    ]


@pytest.mark.parametrize(
    ("path", "header", "expected"),
    [
        ("/m/cur/1.a:2,FS", "Status: O", True),
        ("/m/cur/1.a:2,", "", False),
        ("/m/new/1.a", "", False),
        ("/Inbox", "X-Mozilla-Status: 0001", True),
        ("/Inbox", "X-Mozilla-Status: 0010", False),
        ("/Inbox", "Status: RO", True),
        ("/Inbox", "Status: O", False),
        ("/Inbox", "Status: Order shipped", None),
        ("/Inbox", "X-Gmail-Labels: Inbox,Important,\n Opened", True),
        ("/Inbox", "X-Gmail-Labels: Inbox,Unread", False),
        ("/Inbox", "X-Gmail-Labels: =?UTF-8?Q?Posteingang,Ge=C3=B6ffnet?=", True),
        ("/Inbox", "X-Gmail-Labels: Posteingang,Ungelesen", False),
        ("/Inbox", "X-Gmail-Labels: Inbox", None),
        ("/Inbox", "", None),
    ],
)
def test_read_flag_is_parsed_for_each_format(path, header, expected):
    assert parse_read_flag(path, f"Subject: Hello\n{header}\n\nStatus: RO\n".encode()) is expected


def assert_read_status_is_synced(library, run_sync, mark_read, initial_fraction, expected_fraction):
    assert list(get_read_fractions(library).values()) == [initial_fraction]
    training_key = library.snapshot.contents.training_key
    mark_read()
    run_sync()
    assert (
        list(get_read_fractions(library).values()) == [expected_fraction]
        and library.snapshot.contents.training_key == training_key
    )
    library_files = read_library_files(library)
    run_sync()
    assert read_library_files(library) == library_files


def test_maildir_read_status_is_synced(library, tmp_path):
    for subdirectory in ("cur", "new", "tmp"):
        (tmp_path / "mail" / subdirectory).mkdir(parents=True)
    for name in ("new/1.a", "new/2.a", "cur/3.a:2,S", "cur/4.a:2,F"):
        (tmp_path / "mail" / name).write_bytes(build_message(name))
    import_paths(library, [tmp_path / "mail"], ImportOptions(watch=True))

    def mark_read():
        (tmp_path / "mail/new/1.a").rename(tmp_path / "mail/cur/1.a:2,S")

    assert_read_status_is_synced(library, lambda: sync_all_sources(library), mark_read, 0.25, 0.5)


def test_thunderbird_read_status_is_synced(library, tmp_path):
    import_raw_messages(
        library, [build_message(f"Note {index}", X_Mozilla_Status="0000") for index in range(4)]
    )
    import_paths(library, [path := tmp_path / "mail.mbox"], ImportOptions(watch=True))

    def mark_read():
        path.write_bytes(path.read_bytes().replace(b"Status: 0000", b"Status: 0001", 3))

    assert_read_status_is_synced(library, lambda: sync_all_sources(library), mark_read, 0, 0.75)


@pytest.mark.imap
def test_imap_read_status_is_synced(library, imap_user):
    imap_account = ImapAccount(library, imap_user)

    def mark_read():
        with imap_user.open_client() as client:
            client.select_folder("INBOX")
            client.add_flags(client.search(["BODY", "letter 2."]), [r"\Seen"])

    assert_read_status_is_synced(library, imap_account.run_sync, mark_read, 2 / 7, 3 / 7)
    with closing(sqlite3.connect(library.path)) as connection, connection:
        connection.execute("UPDATE messages SET opened = -1")
    imap_account.run_sync()
    assert list(get_read_fractions(library).values()) == [3 / 7]


def test_upgraded_library_lists_senders_before_metadata_is_complete(tmp_path):
    with Library(unpack_library(1, tmp_path / "old.nbdesk")) as library:
        initial_senders = SenderListing(library, library.snapshot)
        assert initial_senders.message_counts.sum() == 13 and not initial_senders.is_complete
        run_maintenance(library, Progress())
        updated_senders = SenderListing(library, library.snapshot)
        assert updated_senders.is_complete and updated_senders.total_bytes.sum() == sum(
            map(len, read_raw_messages(library))
        )


def test_rules_for_several_senders_are_one_batch(library):
    sender_rule_edits.set_rule(library, "a@example.org", Label.HAM)
    import_raw_messages(library, [build_message("Hello", sender=f"{name}@example.org") for name in "abc"])
    change = sender_rule_edits.set_rules(library, ["a@example.org", "b@example.org"], Label.SPAM)
    assert format_change(change) == "New rule: always spam from 2 senders"
    assert history.find_batch_message_ids(library, change.batch.id).tolist() == [1, 2]
    assert library.snapshot.contents.sender_rules == {
        "a@example.org": Label.SPAM,
        "b@example.org": Label.SPAM,
    }
    history.undo_batch(library)
    assert library.snapshot.contents.sender_rules == {"a@example.org": Label.HAM}


@pytest.mark.parametrize(("ham_count", "expected_type"), [(5, "Mailing list"), (1, "Spam")])
def test_list_with_spam_posts_is_typed_by_its_ham_count(library, ham_count, expected_type):
    posts = [build_shop_message(f"member{day}@club.example", day=day, **LIST_HEADERS) for day in range(20)]
    senders = SenderListing(
        library, import_mailbox_and_train(library, Inbox=posts[:ham_count], Junk=posts[ham_count:])
    )
    assert senders.get_type_name(0) == expected_type
