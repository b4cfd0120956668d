"""Inference of folder roles and display paths from folder names."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.mailboxes.folders.role_inference import get_role_by_name, infer_mailbox_paths, infer_roles
from nbdesk.mailboxes.folders.standard_names import (
    HAM_NAMES,
    NAMES_BY_ROLE,
    READ_STATE_LABELS,
    VIRTUAL_FOLDER_NAMES,
)
from tests.mailboxes.reading import build_mbox, build_message, filter_messages, read_items, write_files

UUID_A, UUID_B = (f"{digit * 8}-0000-1111-2222-333344445555" for digit in "AB")
# Columns: folder | expected role | expected account | expected path.
LAYOUTS = {
    "thunderbird": """
        p/ImapMail/imap.a.example/INBOX | inbox | imap.a.example | Inbox
        p/ImapMail/imap.a.example/INBOX/Bills | other | imap.a.example | Inbox/Bills
        p/ImapMail/imap.a.example/[Gmail]/Spam | junk | imap.a.example | Spam
        p/ImapMail/imap.a.example/[Gmail]/All Mail | none | imap.a.example | All Mail
        p/ImapMail/imap.a.example/[Gmail]/Με αστέρι | none | imap.a.example | Με αστέρι
        p/Mail/pop.b.example/Junk | junk | pop.b.example | Junk
        p/Mail/Local Folders/Unsent Messages | drafts | Local Folders | Unsent Messages
        p/Mail/Local Folders | other | Local Folders | Local Folders
        p/Mail/Local Folders/Work | other | Local Folders | Work
        p/Mail/Local Folders/Work/Spam | none | Local Folders | Work/Spam
        p/Mail/Local Folders/Archives/2020/Inbox | archive | Local Folders | Archives/2020/Inbox
        p/Mail/Local Folders/Archives/2020/Sent | sent | Local Folders | Archives/2020/Sent""",
    "apple": f"""
        V10/{UUID_A}/INBOX | inbox | Account 1 | Inbox
        V10/{UUID_A}/Sent Messages | sent | Account 1 | Sent Messages
        V10/{UUID_B}/Recipes | other | Account 2 | Recipes""",
    "gmail in apple mail": f"""
        V10/{UUID_A}/[Gmail]/All Mail | archive | | All Mail
        V10/{UUID_A}/[Gmail]/Spam | junk | | Spam
        V10/{UUID_A}/[Gmail]/Sent Mail | sent | | Sent Mail
        V10/{UUID_A}/[Gmail]/Important | none | | Important
        V10/{UUID_A}/Recipes | other | | Recipes""",
    "outlook": """
        Archive/Posteingang | inbox | | Posteingang
        Archive/Junk-E-Mail/2024 | junk | | Junk-E-Mail/2024
        Archive/Junk-E-Mail/Kein Spam | other | | Junk-E-Mail/Kein Spam
        Archive/Gelöschte Elemente/Inbox | trash | | Gelöschte Elemente/Inbox
        Archive/Lists | other | | Lists
        Archive/Lists/spam | none | | Lists/spam""",
    "courier": """
        me@a.example/INBOX | inbox | | Inbox
        me@a.example/INBOX.Spamverdacht | junk | | Spamverdacht
        me@a.example/INBOX.Work.Plans | other | | Work/Plans
        me@a.example/INBOX.Lists.spam | none | | Lists/spam""",
    "dovecot": """
        me@a.example/INBOX | inbox | | Inbox
        me@a.example/Sent.2020 | sent | | Sent/2020
        me@a.example/Work | other | | Work
        me@a.example/Work.Plans | other | | Work/Plans""",
    "offlineimap": """
        Mail/home/INBOX | inbox | home | Inbox
        Mail/home/[Google Mail].Bin | trash | home | Bin
        Mail/home/shop.example | other | home | shop.example
        Mail/work/Inbox | inbox | work | Inbox
        Mail/work/Bulk | junk | work | Bulk""",
    "takeout": """
        t/Takeout/Mail/All mail Including Spam and Trash/Inbox | inbox | | Inbox
        t/Takeout/Mail/All mail Including Spam and Trash/Archived | archive | | Archived
        t/Takeout/Mail/Spam/Spam | junk | | Spam
        t/Takeout/Mail/Sent/Work/Plans | other | | Work/Plans""",
    "kmail": """
        local-mail/inbox | inbox | | inbox
        local-mail/inbox/directory/Club | other | | inbox/Club
        local-mail/sent-mail | sent | | sent-mail""",
    "maildir++": """
        me | inbox | | Inbox
        me/Spam | junk | | Spam
        me/Work | other | | Work""",
    "maildir++ with a prefix": """
        me | inbox | | Inbox
        me/INBOX/Junk | junk | | Junk""",
    "plain maildir": "Maildir | inbox | | Inbox",
    "one file": "Inbox | inbox | | Inbox",
    "data set with a stray file": """
        corpus | none | | corpus
        corpus/Spam | none | | Spam
        corpus/easy_ham | none | | easy_ham""",
    "data set with another name for ham": """
        corpus | none | | corpus
        corpus/spam | none | | spam
        corpus/personal | none | | personal""",
    "data set in a mailbox": """
        m/Inbox | inbox | | Inbox
        m/spam.csv/spam | none | | spam.csv/spam
        m/spam.csv/ham | none | | spam.csv/ham""",
    "no inbox": """
        Junk | none | | Junk
        Junk/2024 | none | | Junk/2024""",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_roles_and_paths_of_client_layouts(layout):
    rows = [[cell.strip() for cell in line.split("|")] for line in LAYOUTS[layout].strip().splitlines()]
    folders = [row[0] for row in rows]
    roles, paths = infer_roles(folders), infer_mailbox_paths(folders)
    assert [[folder, roles[folder].text, *paths[folder]] for folder in folders] == rows


@pytest.mark.parametrize(
    ("folders", "expected_roles"),
    [
        (["Junk", "Junk/2024"], "junk junk"),
        (["export/Sent", "export/Work"], "sent other"),
        (["Lists/spam"], "none"),
        (["corpus/spam", "corpus/ham"], "none none"),
    ],
)
def test_roles_with_declared_inbox(folders, expected_roles):
    assert [role.text for role in infer_roles(folders, has_inbox=True).values()] == expected_roles.split()


def test_role_requires_whole_name_match():
    names = ["BOÎTE DE RÉCEPTION", "GÖNDERİLMİŞ ÖĞELER", "垃圾邮件", "Удаленные", "Spam reports", "2024", ""]
    assert [get_role_by_name(name).text for name in names] == [
        "inbox",
        "sent",
        "junk",
        "trash",
        *["none"] * 3,
    ]


def test_name_tables_are_disjoint():
    for first_names, second_names in combinations(
        [*NAMES_BY_ROLE.values(), VIRTUAL_FOLDER_NAMES, READ_STATE_LABELS, HAM_NAMES, [""]], 2
    ):
        assert not set(first_names) & set(second_names)


def test_roles_of_maildir_on_disk(tmp_path):
    files = {
        "cur/1": build_message(),
        ".&BCEEPwQwBDw-/cur/2": build_message(),
        ".Sent/new/3": build_message(),
        ".Work/cur/4": build_message(),
    }
    roles = infer_roles(
        item.folder for item in filter_messages(read_items(write_files(tmp_path / "me", files)))
    )
    assert {folder: role.text for folder, role in roles.items()} == {
        "me": "inbox",
        "me/Спам": "junk",
        "me/Sent": "sent",
        "me/Work": "other",
    }


@pytest.mark.parametrize(
    ("labels", "folder"),
    [
        ("Wichtig,Arbeit,Posteingang,Geöffnet", "Posteingang"),
        ("Archiviert,Gesendet", "Gesendet"),
        ("Non lus,Catégorie : Promotions,Archivés,Factures", "Factures"),
        ("Recibidos,Papelera", "Papelera"),
        ("Junk,Inbox", "Inbox"),
        ("Archived,2024", "2024"),
    ],
)
def test_localized_takeout_labels_select_folder(tmp_path, labels, folder):
    write_files(tmp_path, {"All.mbox": build_mbox(build_message(extra=f"X-Gmail-Labels: {labels}\n"))})
    assert [item.folder for item in read_items(tmp_path / "All.mbox")] == [f"All/{folder}"]


LEVEL_NAMES = [
    "INBOX",
    "Junk",
    "ham",
    "[Gmail]",
    "Takeout/Mail",
    "ImapMail",
    "a@b",
    "Maildir",
    "directory",
    ".",
    "",
]


@given(st.lists(st.lists(st.sampled_from(LEVEL_NAMES), min_size=1, max_size=4).map("/".join), max_size=6))
def test_inference_is_total_and_order_independent(folders):
    roles = infer_roles(folders)
    assert roles.keys() == set(folders)
    assert roles == infer_roles(reversed(folders))
    assert infer_mailbox_paths(folders) == infer_mailbox_paths(reversed(folders))


def get_account_role(name):
    return infer_roles(["me/INBOX", "me/Junk", f"me/{name}"], has_inbox=True)[f"me/{name}"].text


@pytest.mark.parametrize(
    "name",
    [
        "Learn Spam",
        " Spam training",
        " Confirmed spam",
        " Junk old",
        " sa-learn-spam",
        " LearnAsSpam",
        " OldJunk",
        " Spamordner",
        "\n    INBOX/Missed spam",
        " INBOX.Learn Spam",
        " Learn Spam/2024",
        " Archive/Old junk",
        " Correo no deseado viejo",
        "\n    Старый спам",
        " 旧垃圾邮件",
        " 迷惑メール学習",
        " 스팸 학습",
        " Spam not caught",
        " Anciens indésirables",
    ],
)
def test_folder_that_mentions_spam_has_no_role(name):
    assert get_account_role(name) == "none"


@pytest.mark.parametrize(
    "name",
    [
        "Not spam",
        " Learn Ham",
        " sa-learn-ham",
        " Learn not spam",
        " NotJunk",
        " Kein Spam lernen",
        " Pas de spam",
        " Не спам",
        "\n    非垃圾邮件",
        " Spam değil",
        " Spam false positives",
        " Spam training/Ham",
        " Junk/Is not spam",
        " Junko",
    ],
)
def test_folder_that_negates_spam_has_role_other(name):
    assert get_account_role(name) == "other"


@pytest.mark.parametrize("name", ["[Gmail]/All Mail", "[Google Mail]/Alle Nachrichten", "[Gmail]/Вся почта"])
def test_gmail_all_mail_has_archive_role(name):
    assert get_account_role(name) == "archive"


def test_mailmate_suffix_is_stripped(tmp_path):
    files = {"INBOX.mailbox/Messages/1.eml": build_message(), "Junk.mailbox/Messages/2.eml": build_message()}
    roles = infer_roles(
        item.folder for item in filter_messages(read_items(write_files(tmp_path / "me", files)))
    )
    assert {folder: role.text for folder, role in roles.items()} == {"me/INBOX": "inbox", "me/Junk": "junk"}
