"""Tests of OAuth against a mock authorization server and Dovecot's XOAUTH2."""

import logging
import socket
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlsplit

import pytest

from nbdesk.core.errors import UserError
from nbdesk.core.progress import CancelledError, Progress
from nbdesk.network.auth.keyring_store import delete_password, save_password
from nbdesk.network.auth.oauth import InvalidGrantError, make_oauth_account
from nbdesk.network.auth.oauth_clients import OAuthClient, load_client
from nbdesk.network.imap.connection import LoginDeniedError, ServerUnavailableError, WrongPasswordError
from nbdesk.services.accounts.credentials import (
    CredentialsRequiredError,
    CredentialStore,
    sign_in_from_terminal,
)
from tests.services.test_sign_in import WAIT_TIMEOUT_SECONDS, log_in_and_send_noop, run_and_cancel
from tests.support.memory_keyring import MemoryKeyring
from tests.support.relay import LOOPBACK
from tests.support.scripted_imap import scripted_server  # noqa: F401
from tests.support.sign_in_server import (
    OAUTH_CLIENTS,
    MockOAuthServer,
    fetch_page,
    oauth_server,  # noqa: F401
)
from tests.support.sync_helpers import (
    memory_keyring,  # noqa: F401
    no_delays_or_keyring,  # noqa: F401
)

# ruff: noqa: F811

pytestmark = pytest.mark.imap
parametrize_services = pytest.mark.parametrize("service", OAUTH_CLIENTS)


@pytest.fixture
def sign_in_account(oauth_server, imap_user, memory_keyring):
    """Return a function that signs in, saves the grant, and returns (credential store, account)."""

    def sign_in_to_service(service="microsoft"):
        credential_store, account = CredentialStore(), make_oauth_account(service, imap_user.account.user)
        assert credential_store.save_secret(
            account, credential_store.sign_in(account, OAUTH_CLIENTS[service], fetch_page)
        )
        oauth_server.token_requests.clear()
        return credential_store, account

    return sign_in_to_service


@parametrize_services
def test_grant_survives_token_expiry_and_restart(
    sign_in_account, oauth_server: MockOAuthServer, memory_keyring: MemoryKeyring, service, caplog
):
    caplog.set_level(logging.INFO)
    credential_store, account = sign_in_account(service)
    log_in_and_send_noop(credential_store, account)
    assert not oauth_server.token_requests
    oauth_server.expires_in = 1
    for _ in range(2):
        restarted_store = CredentialStore()
        log_in_and_send_noop(restarted_store, account)
        log_in_and_send_noop(restarted_store, account)
    assert len(oauth_server.token_requests) == 4
    assert not any(form["refresh_token"] in caplog.text for form in oauth_server.token_requests)
    delete_password(account)
    log_in_and_send_noop(restarted_store, account)
    assert memory_keyring.passwords == {}


def test_rejected_access_token_is_refreshed_and_grant_retained(sign_in_account, oauth_server):
    _, account = sign_in_account()
    credential_store, oauth_server.token_lifetime_seconds = CredentialStore(), -600
    with pytest.raises(LoginDeniedError, match=r"It said: .*AUTHENTICATIONFAILED"):
        log_in_and_send_noop(credential_store, account)
    oauth_server.token_lifetime_seconds = 600
    log_in_and_send_noop(credential_store, account)
    assert len(oauth_server.token_requests) == 2


@parametrize_services
def test_revoked_grant_is_not_retried(sign_in_account, oauth_server, service):
    oauth_server.expires_in = 1
    credential_store, account = sign_in_account(service)
    oauth_server.revoke_refresh_tokens()
    with pytest.raises(InvalidGrantError, match=r"Sign in again. It said: \*\*\*"):
        log_in_and_send_noop(credential_store, account)
    with pytest.raises(CredentialsRequiredError, match="sign-in"):
        log_in_and_send_noop(credential_store, account)
    assert credential_store.needs_secret(account) and len(oauth_server.token_requests) == 1


@pytest.mark.parametrize(
    "failure",
    [
        (503, b"down"),
        (429, b"slow down"),
        (200, b"<html>Log in to the hotel's network"),
        (200, {"access_token": None}),
        (200, {"access_token": "x", "expires_in": "soon"}),
        (400, {"error": "temporarily_unavailable"}),
        "no server",
        "untrusted",
    ],
)
def test_transient_refresh_failure_retains_grant(
    sign_in_account, oauth_server, memory_keyring, monkeypatch, failure
):
    _, account = sign_in_account()
    credential_store, previous_entries = CredentialStore(), dict(memory_keyring.passwords)
    with monkeypatch.context() as patch:
        if failure == "no server":
            oauth_server.stop()
        elif failure == "untrusted":
            patch.delenv("SSL_CERT_FILE")
        oauth_server.token_response_override = lambda: failure
        with pytest.raises(ServerUnavailableError):
            log_in_and_send_noop(credential_store, account)
    assert not credential_store.needs_secret(account) and memory_keyring.passwords == previous_entries
    assert bool(oauth_server.token_requests) == isinstance(failure, tuple)


def test_concurrent_threads_share_one_refresh(sign_in_account, oauth_server):
    _, account = sign_in_account()
    credential_store = CredentialStore()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: log_in_and_send_noop(credential_store, account), range(4)))
    assert len(oauth_server.token_requests) == 1


def test_processes_share_rotated_refresh_token(sign_in_account, oauth_server):
    oauth_server.expires_in = 1
    gui_store, account = sign_in_account()
    cli_store = CredentialStore()
    for credential_store in (cli_store, gui_store, cli_store, gui_store):
        log_in_and_send_noop(credential_store, account)
    assert len(oauth_server.refresh_tokens) == 1


def test_token_is_sent_only_to_provider_host(sign_in_account, oauth_server, scripted_server, imap_user):
    credential_store, account = sign_in_account()
    for changes in (
        {"host": "localhost", "port": scripted_server.account.port},
        {"port": scripted_server.account.port, "ca_file": scripted_server.account.ca_file},
        {"oauth": "other"},
    ):
        untrusted_account = replace(account, **changes)
        assert not credential_store.needs_secret(untrusted_account)
        credential_store.set_unverified_secret(untrusted_account, credential_store.get_secret(account))
        with pytest.raises(LoginDeniedError):
            log_in_and_send_noop(credential_store, untrusted_account)
        with pytest.raises(LoginDeniedError):
            credential_store.sign_in(untrusted_account, OAUTH_CLIENTS["microsoft"], fetch_page)
    assert CredentialStore().get_secret(replace(account, oauth=None)) is None
    assert not scripted_server.received_lines and not oauth_server.token_requests


def test_corrupt_grant_requires_new_sign_in(sign_in_account):
    _, account = sign_in_account()
    save_password(account, '{"client": ')
    with pytest.raises(InvalidGrantError, match="damaged"):
        log_in_and_send_noop(CredentialStore(), account)


def test_failed_sign_in_preserves_previous_grant(sign_in_account, oauth_server):
    credential_store, account = sign_in_account()
    with pytest.raises(LoginDeniedError, match="No such client"):
        credential_store.sign_in(account, replace(OAUTH_CLIENTS["microsoft"], secret="needless"), fetch_page)
    oauth_server.authenticated_user = "someone else"
    with pytest.raises(WrongPasswordError, match="signed in with that address"):
        credential_store.sign_in(account, OAUTH_CLIENTS["microsoft"], fetch_page)
    oauth_server.denies_consent = True
    with pytest.raises(LoginDeniedError, match="administrator must consent"):
        credential_store.sign_in(account, OAUTH_CLIENTS["microsoft"], fetch_page)
    log_in_and_send_noop(credential_store, account)
    assert load_client("microsoft") == OAUTH_CLIENTS["microsoft"]


def test_redirect_with_wrong_state_is_rejected(oauth_server, imap_user):
    account = make_oauth_account("google", imap_user.account.user)

    def show_url(url):
        redirect_uri = dict(parse_qsl(urlsplit(url).query))["redirect_uri"]
        for invalid_path in (
            "/favicon.ico",
            "/?code=other",
            "/?code=other&state=%C3%A4",
            "/?error=no&state=old",
        ):
            with pytest.raises(HTTPError, match="400") as error_info:
                fetch_page(redirect_uri + invalid_path)
            error_info.value.close()
        with socket.create_connection((LOOPBACK, urlsplit(redirect_uri).port)):
            assert "go back to nbdesk" in fetch_page(url)

    CredentialStore().sign_in(account, OAUTH_CLIENTS["google"], show_url)
    assert [form["code"] == "other" for form in oauth_server.token_requests] == [False]


def test_browser_authorization_can_be_cancelled(oauth_server, imap_user):
    account, progress, shown_urls = make_oauth_account("google", imap_user.account.user), Progress(), []
    with pytest.raises(CancelledError):
        CredentialStore().sign_in(
            account,
            OAUTH_CLIENTS["google"],
            lambda url: (shown_urls.append(url), progress.cancel()),
            progress.check_cancelled,
        )
    with pytest.raises(OSError, match="refused"):
        fetch_page(*shown_urls)


def test_cancellation_interrupts_pending_token_request(sign_in_account, oauth_server):
    _, account = sign_in_account()
    credential_store, request_received, response_released = (
        CredentialStore(),
        threading.Event(),
        threading.Event(),
    )
    oauth_server.token_response_override = lambda: (
        request_received.set(),
        response_released.wait(),
        (503, b""),
    )[-1]
    try:
        assert run_and_cancel(
            lambda: log_in_and_send_noop(credential_store, account),
            lambda: request_received.wait(WAIT_TIMEOUT_SECONDS),
            credential_store.shut_down,
        )
    finally:
        response_released.set()


def test_terminal_sign_in_prints_and_opens_url(oauth_server, imap_user, monkeypatch):
    account, credential_store, printed_lines = (
        make_oauth_account("google", imap_user.account.user),
        CredentialStore(),
        [],
    )
    monkeypatch.setattr(webbrowser, "open", fetch_page)
    for client in (None, OAuthClient("desktop-client")):
        with pytest.raises(UserError, match="needs a client ID and its secret"):
            sign_in_from_terminal(credential_store, account, printed_lines.append, client=client)
    for client in (OAUTH_CLIENTS["google"], None):
        sign_in_from_terminal(credential_store, account, printed_lines.append, client=client)
    assert printed_lines[-1].startswith(oauth_server.url)
    assert credential_store.verify_login(account)[0].name == "INBOX"
