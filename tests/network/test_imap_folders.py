"""Tests of listing and selecting IMAP folders, and of finding folders by role."""

import pytest

from nbdesk.network.imap.connection import ImapCommandError
from nbdesk.network.imap.server_folders import (
    ImapFolder,
    find_junk_folder,
    find_sent_folder,
    list_folders,
    open_folder,
)
from nbdesk.network.imap.server_messages import fetch_message_infos
from tests.support.dovecot_user import make_numbered_message

pytest_plugins = ["tests.support.dovecot"]


@pytest.mark.imap
@pytest.mark.parametrize("without", [[], ["LIST-EXTENDED"]])
def test_listed_folders_can_be_selected_by_name(create_imap_user, without):
    user = create_imap_user(without=without)
    names = ["007", "2026", "Entwürfe & Co", "NIL", 'say "hi"', "Work/收件箱"]
    for name in [*names, "Everything"]:
        user.add_messages(name, [make_numbered_message(1)])
    with user.connect() as connection:
        folders = list_folders(connection)
        assert all(open_folder(connection, name).message_count for name in names)
    assert folders[0] == ImapFolder("INBOX", "/")
    assert set(folders[1:]) == {
        ImapFolder("Junk", "/", is_junk=True),
        ImapFolder("Everything", "/", is_all_mail=True),
        ImapFolder("Work", "/", is_selectable=False),
        *(ImapFolder(name, "/") for name in names),
    }


@pytest.mark.imap
def test_missing_folder_error_leaves_connection_usable(imap_user):
    with imap_user.connect() as connection:
        with pytest.raises(ImapCommandError, match="“Nowhere”"):
            open_folder(connection, "Nowhere")
        assert not open_folder(connection, "INBOX").message_count


@pytest.mark.imap
def test_unsolicited_fetch_is_not_attributed_to_wrong_uid(imap_user):
    imap_user.add_messages("INBOX", map(make_numbered_message, range(4)))
    with imap_user.open_client() as other_client, imap_user.connect() as connection:
        other_client.select_folder("INBOX")
        other_client.move([1], "Junk")
        open_folder(connection, "INBOX")
        other_client.delete_messages([4])  # Sequence number 3.
        is_deleted_by_uid = {
            info.uid: info.is_deleted for info in fetch_message_infos(connection, [1, 2, 3, 4])
        }
    assert list(is_deleted_by_uid) == [2, 3, 4]
    assert not is_deleted_by_uid[3]


def test_junk_is_found_by_attribute_then_by_name():
    marked_folder, named_folder = ImapFolder("Pourriel", ".", is_junk=True), ImapFolder("INBOX.Spam", ".")
    other_folders = [ImapFolder("Research.Spam", "."), ImapFolder("Junk", ".", is_selectable=False)]
    assert find_junk_folder([*other_folders, named_folder, marked_folder]) == marked_folder
    assert find_junk_folder([*other_folders, named_folder]) == named_folder
    assert find_junk_folder(other_folders) is None


@pytest.mark.parametrize("name", ["Spamverdacht", "垃圾邮件", "Bulk", "[Gmail]/Spam", "INBOX/Pourriel"])
def test_junk_is_found_by_localized_name(name):
    assert find_junk_folder([ImapFolder("INBOX", "/"), ImapFolder(name, "/")]).name == name


def test_most_common_junk_name_is_preferred():
    assert find_junk_folder([ImapFolder(name, "/") for name in ("Bulk", "Spam 2020", "Spam")]).name == "Spam"


def test_sent_is_found_by_attribute_then_by_name():
    marked_folder, named_folder = ImapFolder("Mine", "/", is_sent=True), ImapFolder("Gesendete Objekte", "/")
    assert find_sent_folder([named_folder, marked_folder]) == marked_folder
    assert find_sent_folder([ImapFolder("Archive/Sent", "/"), named_folder]) == named_folder
    assert find_sent_folder([ImapFolder("Outbox", "/")]) is None


@pytest.mark.imap
def test_invalid_name_encoding_does_not_hide_other_folders(imap_user):
    # Dovecot never writes such names, so its response is replaced.
    lines = [b'() "/" "R&D"', '() "/" "Büro"'.encode(), b"() NIL Notes"]
    with imap_user.connect() as connection, connection.use_client("be replaced") as client:
        client._imap.response = lambda name: (name, lines)
        assert list_folders(connection) == [
            ImapFolder("Büro", "/", is_selectable=False),
            ImapFolder("Notes", None),
            ImapFolder("R&D", "/", is_selectable=False),
        ]
