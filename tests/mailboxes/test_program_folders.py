"""Folder names match those that the mail client displays, on disk and in archives."""

import json
import plistlib

import pytest

from nbdesk.core.enums import FolderRole
from nbdesk.mailboxes.folders.folder_paths import infer_folder_label
from nbdesk.mailboxes.folders.role_inference import infer_mailbox_paths, infer_roles
from nbdesk.mailboxes.folders.standard_names import NAMES_BY_ROLE, READ_STATE_LABELS, VIRTUAL_FOLDER_NAMES
from tests.mailboxes.reading import (
    build_mbox,
    build_message,
    build_tgz,
    build_zip,
    filter_issues,
    get_folder_by_subject,
    read_items,
    write_and_read,
    write_files,
)

UUID = "0A1B2C3D-0000-4000-8000-0123456789AB"


@pytest.fixture(params=["disk", "zip", "tgz"])
def read_files(request, tmp_path):
    """Return a function that writes files to a directory or archive named "mail" and reads them."""

    def write_and_read_files(files):
        if request.param == "disk":
            return read_items(write_files(tmp_path / "mail", files))
        build_archive = build_zip if request.param == "zip" else build_tgz
        return write_and_read(tmp_path, f"mail.{request.param}", build_archive(files))

    return write_and_read_files


def get_paths_and_roles(results):
    """Return the display path and role of each message's folder, by subject."""
    assert not [issue for issue in filter_issues(results) if issue.is_failure]
    folders = get_folder_by_subject(results)
    paths, roles = infer_mailbox_paths(folders.values()), infer_roles(folders.values())
    return {subject: (paths[name].path, roles[name].name.lower()) for subject, name in folders.items()}


def build_labelled_message(subject, labels):
    return build_message(subject, extra=f"X-Gmail-Labels: {labels}\n")


def build_proton_files(name, *label_ids):
    metadata = {"Version": 1, "Payload": {"ID": name, "LabelIDs": label_ids}}
    return {f"{name}==.eml": build_message(name), f"{name}==.metadata.json": json.dumps(metadata).encode()}


def build_mork_summary(column, cell, values=""):
    return (
        '// <!-- <mdb:mork:z v="1.4"/> -->\n< <(a=c)> // (f=iso-8859-1)\n'
        f"  (85=recipients)(B0={column})>\n<{values}>\n{{1:^9F {{(k^A0:c)(s=9)}} [1(^88=4)(^B0{cell})]}}"
    ).encode()


def test_proton_export_folders(read_files):
    labels = [
        {"ID": "5", "Name": "All Mail"},
        {"ID": "f==", "Name": "Seeds", "Path": "Garden/Seeds", "Type": 3},
        {"ID": "l==", "Name": "Spam", "Path": "Spam", "Type": 1},
    ]
    files = (
        build_proton_files("a", "0", "5", "l==")
        | build_proton_files("b", "5", "4")
        | build_proton_files("c", "2", "5", "l==", "f==")
    )
    files |= (
        build_proton_files("d", "2", "7")
        | build_proton_files("e", "3", "2")
        | build_proton_files("f", "5", "10")
    )
    files["labels.json"] = json.dumps({"Version": 1, "Payload": labels}).encode()
    assert get_paths_and_roles(read_files(files)) == {
        "a": ("Inbox", "inbox"),
        "b": ("Spam", "junk"),
        "c": ("Garden/Seeds", "other"),
        "d": ("Sent", "sent"),
        "e": ("Trash", "trash"),
        "f": ("All Mail", "none"),
    }


@pytest.mark.parametrize("metadata", [b"{", b"[]", b'{"Payload": {"LabelIDs": 4}}', b"\xff", b"[" * 100_000])
def test_corrupt_proton_metadata_loses_no_messages(read_files, metadata):
    assert get_folder_by_subject(
        read_files({"a==.eml": build_message("a"), "a==.metadata.json": metadata})
    ) == {"a": "mail"}


def test_folder_of_individually_selected_proton_message(tmp_path):
    write_files(tmp_path / "export", build_proton_files("a", "4"))
    assert get_folder_by_subject(read_items(tmp_path / "export" / "a==.eml")) == {"a": "export/Spam"}


def test_thunderbird_mangled_names_are_resolved(read_files):
    files = {
        "Inbox": build_mbox(build_message("a")),
        "Bills0a1b2c3d": build_mbox(build_message("b")),
        "Bills0a1b2c3d.msf": build_mork_summary(
            "folderName", "^85", "(85\n  =Bills: caf$C3$A9 \\(o\\\nld\\))"
        ),
        "Bills0a1b2c3d.sbd/Gas": build_mbox(build_message("c")),
        "9f8e7d6c": build_mbox(build_message("d")),
        "9f8e7d6c.msf": build_mork_summary("onlineName", "=INBOX/Ind&AOk-sirables"),
        "Sent-1": build_mbox(build_message("e")),
        "Sent-1.msf": build_mork_summary("onlineName", "=Sent"),
        "Plan-2": build_mbox(build_message("f"), build_message("g")),
        "Plan-2.msf": b"damaged",
    }
    assert get_paths_and_roles(read_files(files)) == {
        "a": ("Inbox", "inbox"),
        "b": ("Bills: café (old)", "other"),
        "c": ("Bills: café (old)/Gas", "other"),
        "d": ("Indésirables", "junk"),
        "e": ("Sent", "sent"),
        "f": ("Plan-2", "other"),
        "g": ("Plan-2", "other"),
    }


def test_apple_mail_names_omit_internal_directories(read_files):
    files = {
        f"INBOX.imapmbox/{UUID}/Data/3/1/Messages/1.eml": build_message("a"),
        "F1.mbox/Info.plist": plistlib.dumps({"MailboxName": "Junk"}, fmt=plistlib.FMT_BINARY),
        f"F1.mbox/{UUID}/Data/Messages/2.eml": build_message("b"),
        "Tax_.mbox/Info.plist": plistlib.dumps({"MailboxName": "Tax 23/24"}),
        "Tax_.mbox/Old.mbox/Info.plist": b"<plist",
        "Tax_.mbox/Old.mbox/mbox": build_mbox(build_message("c")),
    }
    assert get_paths_and_roles(read_files(files)) == {
        "a": ("Inbox", "inbox"),
        "b": ("Junk", "junk"),
        "c": ("Tax 23-24/Old", "other"),
    }


def test_selected_internal_directory_uses_mailbox_name(tmp_path):
    write_files(tmp_path, {f"Junk.mbox/{UUID}/Data/3/Messages/2.eml": build_message("a")})
    assert get_folder_by_subject(read_items(tmp_path / "Junk.mbox" / UUID / "Data")) == {"a": "Junk"}


def test_eudora_folder_names_and_roles(read_files):
    files = {
        "In.mbx": build_mbox(build_message("a")),
        "Out.mbx": build_mbox(build_message("b")),
        "descmap.pce": b"In,In.mbx,S,N\r\nClubs, etc.,CLUBS.FOL,F,N\r\n",
        "Clubs.fol/Chess.mbx": build_mbox(build_message("c")),
    }
    assert get_paths_and_roles(read_files(files)) == {
        "a": ("In", "inbox"),
        "b": ("Out", "sent"),
        "c": ("Clubs, etc./Chess", "other"),
    }


@pytest.mark.parametrize(
    ("path", "folder"),
    [
        (".inbox.directory/.v1.2.directory/Notes/cur/1", "inbox/v1.2/Notes"),
        (".example_2Eorg.a_5Fb/cur/1", "example.org/a_b"),
        ("..Bills/cur/1", "Inbox/Bills"),
        ("folders/INBOX/subfolders/Bills/cur/3f/1", "folders/INBOX/Bills"),
        ("Entw&APw-rfe/1.eml", "Entwürfe"),
        ("&BCEEPwQwBDw-.sbd/R&-D/1.eml", "Спам/R&D"),
        ("Bob&Meg-2019/R&D-notes/1.eml", "Bob&Meg-2019/R&D-notes"),
        ("Junk!2/0000001300-Offer.eml", "Junk"),
        ("Junk.partial.mbox/1.eml", "Junk"),
        ("Accounts/subfolders/2024/05/12/1.eml", "Accounts/subfolders/2024/05/12"),
    ],
)
def test_client_specific_directory_names_are_decoded(read_files, path, folder):
    assert get_folder_by_subject(read_files({path: build_message("a")})) == {"a": f"mail/{folder}"}


def test_opera_date_directories_are_not_folders(read_files):
    files = {
        "account1/2010/05/12/77.mbs": build_mbox(build_message("a")),
        "account1/2005-03.mbs": build_mbox(build_message("b")),
    }
    assert get_folder_by_subject(read_files(files)) == {"a": "mail/account1", "b": "mail/account1"}


def test_windows_live_mail_truncated_names_have_roles(read_files):
    names = {"a": "Boîte de ré 1c4", "b": "Courrier in e07", "c": "Courrier de 2aa"}
    results = read_files({f"{name}/1.eml": build_message(subject) for subject, name in names.items()})
    assert {subject: role for subject, (_, role) in get_paths_and_roles(results).items()} == {
        "a": "inbox",
        "b": "junk",
        "c": "other",
    }
    assert infer_folder_label(get_folder_by_subject(results)["b"]) == "spam"


def test_eudora_name_without_siblings_has_no_special_role():
    assert infer_roles(["mail/Inbox", "mail/Out"])["mail/Out"] == FolderRole.OTHER


@pytest.mark.parametrize(
    ("labels", "folder"),
    [
        ("Svarbu,Gautieji,Atidaryta", "Gautieji"),
        ("Непрочетени,Със звезда,Рецепти", "Рецепти"),
        ("Tanıtımlar Kategorisi,Açıldı,Faturalar", "Faturalar"),
        ("開封済み,新着カテゴリ,旅行", "旅行"),
        ("Product category,Opened", "Product category"),
        ("^OPENED,^INBOX", "Inbox"),
        ("^DELETED,^SPAM", "Spam"),
        ("^ARCHIVED,^CHAT,Seeds", "Seeds"),
        ("^OPENED", "Archived"),
        ('"\\\\Sent"', "Sent"),
    ],
)
def test_gmail_labels_select_folder(tmp_path, labels, folder):
    assert get_folder_by_subject(
        write_and_read(tmp_path, "All.mbox", build_mbox(build_labelled_message("a", labels)))
    ) == {"a": f"All/{folder}"}


def test_localized_takeout_with_one_mbox_per_label(read_files):
    files = {
        "Takeout/Correo/Recibidos.mbox": build_mbox(build_labelled_message("a", "Recibidos,Abierto")),
        "Takeout/Correo/Viajes.mbox": build_mbox(
            build_labelled_message("b", "Viajes"), build_labelled_message("c", "Viajes,Enviados")
        ),
    }
    assert get_paths_and_roles(read_files(files))["c"] == ("Enviados", "sent")


def test_name_tables_are_disjoint():
    tables = [set(names) for names in (*NAMES_BY_ROLE.values(), VIRTUAL_FOLDER_NAMES, READ_STATE_LABELS)]
    assert len(set().union(*tables) - {""}) == sum(map(len, tables))


VAULT_MBOX = b"".join(
    build_mbox(
        build_message(name, extra=f"Message-ID: <{name}@example.org>\n"),
        separator=b"From 17-%s.mbox@xxx Tue Mar 12 09:15:00 +0000 2024\n" % name.encode(),
    )
    for name in "ab"
)
VAULT_METADATA = {
    "csv": b'Rfc822MessageId,Labels\r\na@example.org,"^OPENED,^INBOX"\r\n<b@example.org>,^SPAM\r\n',
    "xml": b"<Root><Batch><Documents>%s</Documents></Batch></Root>"
    % b"".join(
        b"<Document DocID='1'><Tags><Tag TagName='Labels' TagValue='%s'/></Tags>"
        b"<Files><File><ExternalFile FileName='17-%s.mbox'/></File></Files></Document>" % values
        for values in ((b"^INBOX,^OPENED", b"a"), (b"^SPAM", b"b"))
    ),
}


@pytest.mark.parametrize("metadata_format", VAULT_METADATA)
@pytest.mark.parametrize(
    "files",
    [
        {"my-case-1.zip": build_zip({"my-case--ann@example.org-x.mbox": VAULT_MBOX})},
        {"my-case-1/ann@example.org.mbox": VAULT_MBOX},
        {"my-case_ann@example.org_0.mbox": VAULT_MBOX},
    ],
    ids=["zipped", "extracted", "sibling"],
)
def test_vault_labels_come_from_metadata_file(tmp_path, metadata_format, files):
    write_files(tmp_path, files | {f"my-case-metadata.{metadata_format}": VAULT_METADATA[metadata_format]})
    results = read_items(tmp_path / next(iter(files)))
    assert get_paths_and_roles(results) == {"a": ("Inbox", "inbox"), "b": ("Spam", "junk")}
