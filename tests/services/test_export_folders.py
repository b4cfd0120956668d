"""Tests of folder exports: the folder assignment, and compatibility with Dovecot, mu and re-import."""

import os
import random
import shutil
import subprocess
from collections import Counter

import pytest

from nbdesk.core.enums import FolderRole, Label
from nbdesk.core.errors import UserError
from nbdesk.core.progress import CancelledError, Progress
from nbdesk.library.library import Library
from nbdesk.mailboxes.writers.folder_layout import ExportFolder, ExportMailbox, plan_layout
from nbdesk.presentation.export_text import format_export_counts
from nbdesk.records.source_settings import AccountSettings
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.export.exporting import export_folders
from nbdesk.services.export.folder_plan import FolderExportPlan, plan_folders
from nbdesk.services.importing.file_import import import_paths
from nbdesk.services.labels import categories, labelling
from nbdesk.services.sync import sync_pass
from nbdesk.storage import label_log, message_locations, sources
from tests.cli.command import run_nbdesk
from tests.support.mail_builders import generate_message, import_raw_messages, write_mbox

pytest_plugins = ["tests.support.dovecot"]

MAILBOX_FORMATS = ["mbox", "maildir", "eml"]
STANDARD_FOLDERS = {
    "Inbox": [1, 2, 3],
    "Junk": [4, 5],
    "Sent": [6],
    "Trash": [7],
    "Work": [8],
    "Work/Pläne": [9, 1],
}
EDGE_CASE_NAMES = [
    *(
        "..",
        "../../up",
        ".hidden",
        "a.b",
        "a_b",
        "work",
        "WORK/Pläne",
        "cur",
        "new",
        "tmp",
        "Work/cur",
        "CON",
    ),
    *(
        "x" * 300,
        "x" * 301,
        "件" * 200,
        "/".join(["deep"] * 90),
        "R&D",
        "~root",
        "50%",
        "é",
        "e\u0301",
        "a//b",
    ),
    *("Work.sbd", "Work.lock", "Work.msf", "Work.original", "Work/mbox", "noindex", "Pages", "a\nb", "inbox"),
    *("subscriptions", "Inbox/Kept", "Only/Below", "dovecot.index", "000008 Note 8.eml", "a:b\\c*"),
]


def add_source(library: Library, folders, name="jo"):
    """Add a source with `folders`, which maps paths to message ids. Return the folder ids by path."""
    if not len(library.refresh_snapshot().ids):
        import_raw_messages(
            library, map(generate_message, range(1, max(max(ids, default=0) for ids in folders.values()) + 1))
        )
        with library.write() as connection:
            sources.delete_source(connection, library.snapshot.contents.sources[0].id)
            message_locations.increment_location_revision(connection)
    with library.write() as connection:
        source_id = sources.ensure_source(connection, str(library.path.parent / "in" / name), name)
        folder_ids = {
            path: sources.ensure_folder(connection, source_id, f"{name}/{path}") for path in folders
        }
        message_locations.add_locations(
            connection,
            [(message_id, folder_ids[path], "") for path, ids in folders.items() for message_id in ids],
        )
    return folder_ids


def build_plan(library: Library, sort=True) -> FolderExportPlan:
    snapshot = library.refresh_snapshot()
    return plan_folders(snapshot.contents, snapshot.ids, sort=sort)


def get_ids_by_path(plan: FolderExportPlan, name="jo"):
    """Return the message ids by folder path for the mailbox `name` of `plan`."""
    return {
        "/".join(folder.levels): ids.tolist()
        for folder, ids in plan.folders.items()
        if folder.mailbox.name == name
    }


def run_export(library, export_format, output_directory, progress=None):
    """Export the sorted folders of `library`, and return the formatted counts."""
    return format_export_counts(
        export_folders(library, build_plan(library), export_format, output_directory, progress or Progress())
    )


def import_folder_stats(path):
    """Import `path` into a new library. Return (message count, role) by (account, folder path)."""
    with Library(path.with_suffix(".nbdesk")) as second_library:
        import_paths(second_library, [path])
        snapshot = second_library.refresh_snapshot()
        return {
            (folder.account, folder.path): (
                snapshot.message_rows.folder_message_counts[folder_id],
                folder.role,
            )
            for folder_id, folder in snapshot.message_folders.folders.items()
        }


@pytest.fixture
def edge_case_library(library):
    """A library with one message in each folder of `EDGE_CASE_NAMES`, and an empty folder."""
    add_source(
        library,
        STANDARD_FOLDERS
        | {name: [message_id] for message_id, name in enumerate(EDGE_CASE_NAMES, 10)}
        | {"Empty": []},
    )
    return library


def get_folder_sizes(library):
    """Return the sorted message counts of the non-empty export folders."""
    return sorted(len(ids) for ids in build_plan(library).folders.values() if len(ids))


def test_sorting_moves_only_labelled_messages(library):
    folder_ids = add_source(library, STANDARD_FOLDERS | {"Empty": []})
    bills_id, plans_id = categories.add_category(library, "Bills"), categories.add_category(library, "Plans")
    with library.write() as connection:
        label_log.update_category(connection, plans_id, folder_id=folder_ids["Work"])
    for label, ids in [(Label.SPAM, [1, 6, 7]), (Label.HAM, [4, 8]), (bills_id, [2]), (plans_id, [5])]:
        labelling.set_labels(library, ids, label)
    assert get_ids_by_path(build_plan(library, sort=False)) == STANDARD_FOLDERS | {
        "Work/Pläne": [1, 9],
        "Empty": [],
    }
    changed_folders = {
        "Inbox": [3, 4],
        "Junk": [1],
        "Work": [5, 8],
        "Work/Pläne": [9],
        "Bills": [2],
        "Empty": [],
    }
    assert (get_ids_by_path(build_plan(library)), build_plan(library).moved_count) == (
        STANDARD_FOLDERS | changed_folders,
        4,
    )


def test_sorting_stays_within_source_and_creates_junk_folder(library):
    add_source(library, {"Inbox": [1, 2], "Spam": [4]})
    add_source(library, {"Inbox": [2, 3]}, "al")
    labelling.set_labels(library, [2], Label.SPAM)
    labelling.set_labels(library, [3], categories.add_category(library, "Trash"))
    assert get_ids_by_path(build_plan(library)) == {"Inbox": [1], "Spam": [2, 4]}
    assert get_ids_by_path(build_plan(library), "al") == {"Inbox": [], "Junk": [2], "Trash (category)": [3]}


def test_deleted_messages_go_to_trash_subfolder(library):
    folder_ids = add_source(library, {"Inbox": [1, 2, 3], "Junk": [4], "Work": [2]})
    labelling.set_labels(library, [4], Label.HAM)
    with library.write() as connection:
        deleted_ids = [
            location.id
            for location in message_locations.find_by_messages(connection, [1, 2, 4])
            if location.folder_id != folder_ids["Work"]
        ]
        message_locations.mark_deleted(connection, deleted_ids)
    plan = build_plan(library)
    assert get_ids_by_path(plan) == {"Inbox": [3], "Junk": [], "Work": [2], "Trash/Deleted at source": [1, 4]}
    assert (plan.moved_count, plan.deleted_count) == (0, 2)


def test_separately_imported_sibling_folders_form_one_mailbox(library, tmp_path):
    for index, name in enumerate(["jo/Inbox", "jo/Junk", "al/Inbox"]):
        import_paths(library, [write_mbox(tmp_path / name, [generate_message(index)])])
    assert get_ids_by_path(build_plan(library)) == {"Inbox": [1], "Junk": [2]}
    assert get_ids_by_path(build_plan(library), "al") == {"Inbox": [3]}


@pytest.mark.parametrize("export_format", MAILBOX_FORMATS)
@pytest.mark.parametrize("names", [["jo"], ["jo", "al"]])
def test_reimport_preserves_folders_and_roles(library, tmp_path, export_format, names):
    for name in names:
        add_source(library, STANDARD_FOLDERS | {"Inbox/Kept": [2], "Archive/2020": [3]}, name)
    run_export(library, export_format, tmp_path / "out")
    assert import_folder_stats(tmp_path / "out") == {
        (folder.mailbox.name if len(names) > 1 else "", "/".join(folder.levels)): (len(ids), folder.role)
        for folder, ids in build_plan(library).folders.items()
    }


@pytest.mark.parametrize("export_format", MAILBOX_FORMATS)
def test_source_without_folders_is_exported_beside_mailbox(library, tmp_path, export_format):
    add_source(library, STANDARD_FOLDERS)
    import_raw_messages(library, [generate_message(50)], "old.mbox")
    assert run_export(library, export_format, tmp_path / "out") == "11 messages in 7 folders"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["jo", "old"]
    assert sum(size for size, _ in import_folder_stats(tmp_path / "out").values()) == 11


@pytest.mark.parametrize("export_format", MAILBOX_FORMATS)
def test_edge_case_folders_stay_distinct_after_reimport(edge_case_library, tmp_path, export_format):
    (tmp_path / "a").mkdir()
    run_export(edge_case_library, export_format, tmp_path / "a" / "out")
    assert [path.name for path in (tmp_path / "a").iterdir()] == ["out"]
    assert sorted(
        size for size, _ in import_folder_stats(tmp_path / "a" / "out").values()
    ) == get_folder_sizes(edge_case_library)


@pytest.mark.parametrize("export_format", MAILBOX_FORMATS)
def test_random_names_get_unique_safe_paths(export_format):
    rng, fragments = random.Random(1), [*EDGE_CASE_NAMES, "", " ", "\0", "Inbox", " (2)", "_", ".sbd"]
    names = ["".join(rng.choices(fragments, k=rng.randint(1, 2))) for _ in range(60)]
    folder_paths = {tuple(rng.choices(names, k=rng.randint(1, 4))) for _ in range(400)}
    (paths,) = plan_layout(
        export_format,
        [ExportFolder(ExportMailbox("", 1), levels, FolderRole.OTHER) for levels in folder_paths],
    ).values()
    assert len({path.casefold() for path in paths.values()}) == len(folder_paths)
    for path in filter(None, paths.values()):
        assert len(path.encode()) <= 255
        assert not {"", ".", ".."} & set(path.split("/"))


def serve_export(user, export_path, mail_location):
    """Configure Dovecot to serve `export_path` as the mail of `user`, and return `user`."""
    shutil.copytree(export_path, user.home / "mail")
    home_stat = user.home.stat()
    for path in user.home.rglob("*"):
        os.chown(path, home_stat.st_uid, home_stat.st_gid)
    user_file = user.home.parent.with_name("users") / user.account.user
    user_file.write_text(f"{user_file.read_text().strip()} userdb_mail={mail_location}\n")
    return user


MAIL_LOCATIONS = {"maildir": "maildir:~/mail", "mbox": "mbox:~/mail:INBOX=~/mail/Inbox:UTF-8"}


@pytest.mark.imap
@pytest.mark.parametrize("export_format", MAIL_LOCATIONS)
def test_dovecot_counts_every_folder(edge_case_library, tmp_path, imap_user, export_format):
    run_export(edge_case_library, export_format, tmp_path / "out")
    with serve_export(imap_user, tmp_path / "out", MAIL_LOCATIONS[export_format]).open_client() as client:
        names = [name for flags, _, name in client.list_folders() if b"\\Noselect" not in flags]
        counts = {name: client.select_folder(name, readonly=True)[b"EXISTS"] for name in names}
        subscribed_names = {name for _, _, name in client.list_sub_folders()}
    assert sorted(filter(None, counts.values())) == get_folder_sizes(edge_case_library)
    plans_folder = "Work/Pläne" if export_format == "maildir" else "Work.sbd/Pläne"
    assert [counts[name] for name in ("INBOX", "Junk", plans_folder, "R&D", "Empty")] == [3, 2, 2, 1, 0]
    assert export_format == "mbox" or subscribed_names >= set(names) - {"INBOX"}


@pytest.mark.skipif(not shutil.which("mu"), reason="needs mu")
def test_mu_counts_every_folder(edge_case_library, tmp_path):
    run_export(edge_case_library, "maildir", tmp_path / "out")
    for command in (["init", f"--maildir={tmp_path / 'out'}"], ["index"], ["find", "", "--fields=m"]):
        process = subprocess.run(
            ["mu", *command, f"--muhome={tmp_path / 'mu'}"], capture_output=True, check=True
        )
    assert sorted(Counter(process.stdout.splitlines()).values()) == get_folder_sizes(edge_case_library)


@pytest.mark.imap
@pytest.mark.parametrize("export_format", MAIL_LOCATIONS)
def test_read_flag_and_arrival_time_are_preserved(library, tmp_path, imap_user, export_format):
    (tmp_path / "Maildir" / "cur").mkdir(parents=True)
    raw_messages = [
        generate_message(1),
        generate_message(2).replace(b"\n", b"\r\n"),
        b"Status: RO\n" + generate_message(3),
        generate_message(4),
    ]
    for index, (raw, flags) in enumerate(zip(raw_messages, ["S", "RS", "", ""], strict=True)):
        (file := tmp_path / "Maildir" / "cur" / f"{index}.host:2,{flags}").write_bytes(raw)
        os.utime(file, (1_700_000_000 + index,) * 2)
    import_paths(library, [tmp_path / "Maildir"])
    run_export(library, export_format, tmp_path / "out")
    server_messages = (
        serve_export(imap_user, tmp_path / "out", MAIL_LOCATIONS[export_format])
        .fetch_messages("INBOX")
        .values()
    )
    server_messages = sorted(server_messages, key=lambda message: message.arrival_time)
    assert ["\\Seen" in message.flags for message in server_messages] == [True, True, False, False]
    # An mbox separator has no time zone, and Dovecot interprets it as local time.
    assert [message.arrival_time.timestamp() % 900 for message in server_messages] == [800, 801, 802, 803]
    assert import_paths(library, [tmp_path / "out"]).summary.duplicates == 4


@pytest.mark.imap
def test_exported_account_is_identical_on_second_server(library, tmp_path, create_imap_user):
    original_user, credential_store = create_imap_user(), CredentialStore()
    original_user.add_messages("INBOX", [generate_message(1)], ["\\Seen"])
    original_user.add_messages("Büro/Pläne", [generate_message(2)])
    credential_store.set_unverified_secret(original_user.account, original_user.password)
    source = account_registry.save_account(
        library, AccountSettings(original_user.account, ("INBOX", "Junk", "Büro/Pläne"), "Junk")
    )
    list(sync_pass.sync_sources(library, [source], credential_store, Progress()))
    assert run_export(library, "maildir", tmp_path / "out") == "2 messages in 3 folders"
    restored_user = serve_export(create_imap_user(), tmp_path / "out", MAIL_LOCATIONS["maildir"])
    for folder in ("INBOX", "Junk", "Büro/Pläne"):
        expected, actual = (
            [(message.raw, message.flags) for message in user.fetch_messages(folder).values()]
            for user in (original_user, restored_user)
        )
        assert expected == actual


@pytest.mark.parametrize("export_format", MAILBOX_FORMATS)
def test_cancelled_or_rejected_export_leaves_no_files(library, tmp_path, export_format):
    import_paths(library, [write_mbox(tmp_path / "in" / "Inbox", [generate_message(1)]).parent])
    initial_paths = set(tmp_path.rglob("*"))
    with pytest.raises(CancelledError):
        run_export(library, export_format, tmp_path / "out", Progress(is_cancelled=True))
    with pytest.raises(UserError, match="part of the source"):
        run_export(library, export_format, tmp_path / "in" / "out")
    assert set(tmp_path.rglob("*")) == initial_paths


def test_export_command_sorts_only_with_sorted_option(library, tmp_path):
    add_source(library, STANDARD_FOLDERS)
    labelling.set_labels(library, [2, 3], Label.SPAM)
    for name, options, junk_count in [("kept", [], 2), ("sorted", ["--sorted"], 4)]:
        output = run_nbdesk(library.path, "export", "", tmp_path / name, "--keep-folders", *options)
        assert "10 messages in 6 folders" in output
        assert import_folder_stats(tmp_path / name)["", "Junk"] == (junk_count, FolderRole.JUNK)
    assert "2 changed folder" in output
    assert "0 messages" in run_nbdesk(library.path, "export", "ham", tmp_path / "none", "--keep-folders")
    assert "no folders" in run_nbdesk(
        library.path, "export", "", tmp_path / "a.csv", "--keep-folders", expect_failure=True
    )
