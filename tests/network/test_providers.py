"""Tests of provider presets, OAuth client registrations and the default folder selection."""

import pytest

from nbdesk.core.errors import UserError
from nbdesk.network.auth import oauth_clients
from nbdesk.network.auth.oauth_clients import CLIENTS_FILE_NAME, OAuthClient, load_client, save_client
from nbdesk.network.auth.providers import OAUTH_SERVICES, PROVIDERS, find_provider_by_address
from nbdesk.network.imap.default_folders import select_default_folders
from nbdesk.network.imap.server_folders import ImapFolder


@pytest.mark.parametrize(
    ("address", "expected_host"),
    [
        (" Jo@GMail.com ", "imap.gmail.com"),
        ("jo@hotmail.co.uk", "outlook.office365.com"),
        ("jo@firm.onmicrosoft.com", "outlook.office365.com"),
        ("jo@yahoo.co.jp", "imap.mail.yahoo.co.jp"),
        ("jo@gmail.com.example", None),
        ("gmail.com", None),
    ],
)
def test_provider_is_found_by_address(address, expected_host):
    assert getattr(find_provider_by_address(address), "host", None) == expected_host


def test_oauth_services_and_providers_have_same_hosts():
    hosts = {
        provider.oauth_service_key: provider.host for provider in PROVIDERS if provider.oauth_service_key
    }
    assert hosts == {key: service.imap_host for key, service in OAUTH_SERVICES.items()}


def test_user_client_overrides_distributor_client(tmp_path, monkeypatch):
    monkeypatch.setattr(oauth_clients, "files", lambda _: tmp_path)
    (tmp_path / CLIENTS_FILE_NAME).write_text('{"microsoft": {"id": "shipped"}, "google": {"id": ""}}')
    assert (load_client("microsoft"), load_client("google")) == (OAuthClient("shipped"), None)
    save_client("microsoft", OAuthClient("shipped"))
    save_client("google", OAuthClient("own", "secret"))
    (tmp_path / CLIENTS_FILE_NAME).write_text('{"microsoft": {"id": "newer"}, "google": {"id": "shipped"}}')
    assert (load_client("microsoft"), load_client("google")) == (
        OAuthClient("newer"),
        OAuthClient("own", "secret"),
    )
    (tmp_path / CLIENTS_FILE_NAME).write_text("{")
    with pytest.raises(UserError, match=CLIENTS_FILE_NAME):
        load_client("microsoft")


@pytest.mark.parametrize(
    ("delimiter", "included", "excluded"),
    [
        ("/", "INBOX,Work,Important,[Gmail]/Spam,[Gmail]/Sent Mail", "[Gmail]/Wichtig,[Gmail]/Starred"),
        ("/", "INBOX,Junk Email,Archive,Book/Drafts", "Deleted Items,Deleted Items/Old,Drafts"),
        (".", "INBOX,INBOX.Sent,INBOX.Bills", "INBOX.Papierkorb,INBOX.Entwürfe"),
        (None, "INBOX,a/Trash", "Trash"),
    ],
)
def test_default_folder_selection(delimiter, included, excluded):
    folders = [ImapFolder(name, delimiter) for name in f"{included},{excluded}".split(",")]
    assert select_default_folders(
        [*folders, ImapFolder("Everything", delimiter, is_all_mail=True)]
    ) == included.split(",")
