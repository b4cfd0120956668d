"""Discovery of local mailboxes in the home directory."""

import os

import pytest

from nbdesk.mailboxes.discovery import DiscoveredMailbox, find_mailboxes
from tests.mailboxes.reading import (
    build_mbox,
    build_message,
    filter_issues,
    filter_messages,
    get_folder_by_subject,
    read_items,
    write_files,
)

NON_MAIL_TEXT = b"Some words that are not mail.\n"
PROFILE_FILES = {
    "ImapMail/imap.a.example/INBOX": build_mbox(build_message("inbox")),
    "ImapMail/imap.a.example/INBOX.sbd/Bills": build_mbox(build_message("bills")),
    "Mail/Local Folders/Sent": build_mbox(build_message("sent")),
    "Moved/Old": build_mbox(build_message("moved")),
    **dict.fromkeys(
        (
            "Mail/Local Folders/nstmp",
            "Mail/Local Folders/nstmp-1",
            "Mail/Local Folders/Sent.compacting",
            "Mail/Local Folders/Sent.original",
            "ImapMail/imap.a.example/INBOX.compacted",
            "Mail/Feeds/Blog",
            "News/news.a.example/comp.mail",
        ),
        build_mbox(build_message("copy"), build_message("copy")),
    ),
    "cache2/entries/0A1B2C": build_message("cached"),
    **dict.fromkeys(
        (
            "prefs.js",
            "logins.json",
            "key4.db",
            "cert_override.txt",
            "encrypted-openpgp-passphrase.txt",
            "session.json",
            "global-messages-db.sqlite",
            "extensions/addon/notes.txt",
            "Moved/Old.msf",
            "News/news.a.example/comp.mail.msf",
            "Mail/Local Folders/filterlog.html",
            "Mail/Local Folders/msgFilterRules.dat",
        ),
        NON_MAIL_TEXT,
    ),
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "APPDATA", "MAILDIR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def test_thunderbird_profile_yields_only_mail(tmp_path):
    results = read_items(write_files(tmp_path / "p", PROFILE_FILES))
    assert get_folder_by_subject(results) == {
        "inbox": "p/ImapMail/imap.a.example/INBOX",
        "bills": "p/ImapMail/imap.a.example/INBOX/Bills",
        "sent": "p/Mail/Local Folders/Sent",
        "moved": "p/Moved/Old",
    }
    assert len(filter_messages(results)) == 4
    assert not any(item.is_failure for item in filter_issues(results))


@pytest.mark.parametrize(
    "directory",
    [
        ".thunderbird",
        ".var/app/org.mozilla.thunderbird/.thunderbird",
        ".var/app/org.mozilla.thunderbird_esr/.thunderbird",
        ".var/app/org.mozilla.thunderbird/config/thunderbird",
        ".var/app/org.mozilla.Thunderbird/.thunderbird",
        "snap/thunderbird/common/.thunderbird",
        "Library/Thunderbird",
        "AppData/Roaming/Thunderbird",
    ],
)
def test_non_empty_thunderbird_profiles_are_discovered(home, directory):
    ini = "[General]\nVersion=2\n[Profile0]\nName=100% mine\nPath=Profiles/a\n[Profile1]\nPath=empty\n"
    ini += f"[Profile2]\nPath=gone\n[Profile3]\nName=far\nIsRelative=0\nPath={home / 'far'}\ndamaged\n"
    write_files(
        home / directory,
        {"profiles.ini": ini.encode(), "empty/prefs.js": NON_MAIL_TEXT, "empty/Mail/Local/Trash": b""},
    )
    assert find_mailboxes() == []
    relative_profile, absolute_profile = (
        write_files(home / directory / "Profiles/a", PROFILE_FILES),
        write_files(home / "far", PROFILE_FILES),
    )
    assert find_mailboxes() == [
        DiscoveredMailbox("Thunderbird", "100% mine", relative_profile),
        DiscoveredMailbox("Thunderbird", "far", absolute_profile),
    ]


def test_other_clients_are_discovered_without_duplicates(home, monkeypatch):
    emlx = b"%d\n%s" % (len(build_message()), build_message())
    files = {f"Library/Mail/{version}/a/INBOX.mbox/Messages/1.emlx": emlx for version in ("V9", "V10")}
    files |= {"Library/Mail/V10/MailData/Signatures/a": build_message(), "Mail/notes.txt": NON_MAIL_TEXT}
    for directory in (".local/share/evolution/mail/local", ".local/share/local-mail/inbox", "Maildir"):
        files[f"{directory}/cur/1"] = build_message()
    write_files(home, files)
    monkeypatch.setenv("MAILDIR", str(home / "Maildir"))
    mailboxes = find_mailboxes()
    assert [
        (mailbox.program, mailbox.path.name, len(filter_messages(read_items(mailbox.path))))
        for mailbox in mailboxes
    ] == [
        ("Apple Mail", "V10", 1),
        ("Evolution", "local", 1),
        ("KMail", "local-mail", 1),
        ("Maildir", "Maildir", 1),
    ]


def test_unreadable_directory_is_not_discovered(home):
    write_files(home, {"Library/Mail/V10/1.emlx": build_message(), "Maildir/cur/1": build_message()})
    unreadable_paths = [home / "Library", home / "Maildir"]
    try:
        for path in unreadable_paths:
            path.chmod(0)
        if os.access(unreadable_paths[0], os.R_OK):
            pytest.skip("file permissions are not enforced for this user")
        assert find_mailboxes() == []
    finally:
        for path in unreadable_paths:
            path.chmod(0o700)
