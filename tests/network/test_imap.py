"""Tests of IMAP connections: TLS verification, login and error classification."""

import logging
import socket
import ssl
import subprocess
import sys
import threading
from base64 import b64encode
from dataclasses import replace

import pytest
import trustme

from nbdesk.core.errors import UserError
from nbdesk.network.imap.connection import (
    Account,
    CertificateError,
    ConnectionLostError,
    LoginDeniedError,
    ServerUnavailableError,
    WrongPasswordError,
    connect_imap,
)
from nbdesk.network.imap.server_folders import list_folders
from tests.support.relay import LOOPBACK
from tests.support.scripted_imap import ScriptedImapServer, scripted_server  # noqa: F401

# ruff: noqa: F811

pytest_plugins = ["tests.support.dovecot"]


def assert_connect_fails(error_type, account, password="s3cret"):
    """Assert that connecting raises `error_type` without leaking `password`, and return the message."""
    with pytest.raises(error_type) as error_info, connect_imap(account, password):
        pass
    error = error_info.value
    assert "\n" not in str(error)
    while error:
        assert password not in repr(error)
        error = error.__context__
    return str(error_info.value)


def get_account(user, starttls):
    return replace(user.account, port=user.starttls_port, starttls=True) if starttls else user.account


parametrize_starttls = pytest.mark.parametrize("starttls", [False, True])


@pytest.mark.imap
@parametrize_starttls
@pytest.mark.parametrize(
    ("name", "password"), [("plain", "simple"), ("jo (home)", 'a "b" \\ {3}'), ("zoë", "pässwörd密")]
)
def test_login_succeeds_without_logging_password(create_imap_user, starttls, name, password, caplog):
    caplog.set_level(logging.DEBUG)
    user = create_imap_user(name=name, password=password)
    with connect_imap(get_account(user, starttls), password) as connection:
        assert list_folders(connection)[0].name == "INBOX"
        assert connection.has_capability("MOVE")
    assert password not in caplog.text
    assert "LIST " not in caplog.text


@pytest.mark.imap
@pytest.mark.parametrize("password", ["wrong one", "fälsch", "two\r\nlines"])
def test_wrong_password_is_rejected(imap_user, password):
    assert "password" in assert_connect_fails(WrongPasswordError, imap_user.account, password)


@pytest.mark.imap
@parametrize_starttls
def test_certificate_from_unknown_ca_is_rejected(imap_user, starttls, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    for ca_file in (None, tmp_path / "other.pem"):
        account = replace(get_account(imap_user, starttls), ca_file=ca_file)
        assert "cannot be trusted" in assert_connect_fails(CertificateError, account, imap_user.password)


@pytest.mark.imap
@parametrize_starttls
def test_certificate_hostname_mismatch_is_rejected(create_imap_user, starttls, monkeypatch):
    user = create_imap_user(certificate_hostname="mail.example.org")
    account = get_account(user, starttls)
    monkeypatch.setenv("SSL_CERT_FILE", str(account.ca_file))
    for ca_file in (account.ca_file, None):
        assert "mismatch" in assert_connect_fails(
            CertificateError, replace(account, ca_file=ca_file), user.password
        )


@pytest.mark.imap
def test_implicit_tls_on_starttls_port_fails(imap_user):
    assert "STARTTLS" in assert_connect_fails(
        ServerUnavailableError, replace(imap_user.account, port=imap_user.starttls_port)
    )


@pytest.mark.imap
def test_disconnect_during_login_is_not_a_password_error(imap_user):
    with imap_user.create_relay() as relay:
        with imap_user.connect(port=relay.port):
            login_byte_count = sum(relay.chunk_sizes)
        relay.disconnect_after(login_byte_count - 40)
        assert_connect_fails(
            ConnectionLostError, replace(imap_user.account, port=relay.port), imap_user.password
        )


@pytest.mark.imap
def test_caller_exceptions_propagate(imap_user):
    with pytest.raises(OSError, match="disk full"), imap_user.connect():
        raise OSError("disk full")


@parametrize_starttls
@pytest.mark.parametrize("is_listening", [False, True])
def test_closed_or_unresponsive_port_is_unavailable(starttls, is_listening):
    with socket.socket() as listener:
        listener.bind((LOOPBACK, 0))
        if is_listening:
            listener.listen()
        account = Account(LOOPBACK, "jo", listener.getsockname()[1], starttls, timeout=0.1)
        assert "No mail server answered" in assert_connect_fails(ServerUnavailableError, account)


@pytest.mark.parametrize(
    ("greeting", "extra_capabilities"), [(b"OK", b""), (b"OK", b" STARTTLS"), (b"PREAUTH", b" STARTTLS")]
)
def test_no_credentials_are_sent_if_starttls_fails(greeting, extra_capabilities):
    received_commands = set()

    def serve():
        with listener.accept()[0] as peer, peer.makefile("rb") as reader:
            peer.sendall(b"* %s hello\r\n" % greeting)
            for line in reader:
                tag, command = line.split()[:2]
                received_commands.add(command)
                if command == b"CAPABILITY":
                    peer.sendall(b"* CAPABILITY IMAP4rev1%s\r\n%s OK done\r\n" % (extra_capabilities, tag))
                else:
                    peer.sendall(tag + b" NO not here\r\n")

    with socket.create_server((LOOPBACK, 0)) as listener:
        server_thread = threading.Thread(target=serve)
        server_thread.start()
        message = assert_connect_fails(
            ServerUnavailableError, Account(LOOPBACK, "jo", listener.getsockname()[1], starttls=True)
        )
        server_thread.join()
    assert "password was not sent" in message
    assert received_commands - {b"STARTTLS"} == {b"CAPABILITY"}


@pytest.mark.parametrize(
    ("reply", "error_type"),
    [
        ("NO [ALERT] Too many simultaneous connections. (Failure)", ServerUnavailableError),
        ("NO [UNAVAILABLE] The password database is down", ServerUnavailableError),
        ("NO [LIMIT] LOGIN Rate limit hit.", ServerUnavailableError),
        ("NO [ALERT] Account exceeded command or bandwidth limits.", ServerUnavailableError),
        ("NO Maximum number of connections from user+IP exceeded", ServerUnavailableError),
        ("NO Login failed: temporary problem", ServerUnavailableError),
        ("NO [ALERT] Please log in via your web browser", LoginDeniedError),
        ("NO [ALERT] Zugriff gesperrt", LoginDeniedError),
        ("NO [CONTACTADMIN] Your invoice is unpaid", LoginDeniedError),
        ("NO IMAP is disabled for this mailbox", LoginDeniedError),
        ("NO Login failed: IMAP access is not enabled", LoginDeniedError),
        ("BAD Command received in invalid state.", LoginDeniedError),
        ("NO [AUTHENTICATIONFAILED] Too many failures", WrongPasswordError),
        ("NO [ALERT] Application-specific password required", WrongPasswordError),
        ("NO [ALERT] Invalid credentials (Failure)", WrongPasswordError),
        ("NO [AUTH] Authentication failed.", WrongPasswordError),
        ("NO Wrong password, try again later", WrongPasswordError),
        ("NO LOGIN failed.", WrongPasswordError),
        ("NO 密码错误", WrongPasswordError),
    ],
)
def test_login_error_is_classified_and_quotes_response(
    scripted_server: ScriptedImapServer, reply, error_type
):
    scripted_server.replies["LOGIN"] = b"TAG " + reply.encode()
    explanation, _, response_text = assert_connect_fails(error_type, scripted_server.account).partition(
        " It said: "
    )
    assert response_text == reply.partition(" ")[2]
    assert ("password" in explanation) == (error_type is WrongPasswordError)


@pytest.mark.parametrize(
    ("stage", "reply", "error_type"),
    [
        ("greeting", b"* BYE Come back at noon", ServerUnavailableError),
        ("greeting", b"* NO Come back at noon", ServerUnavailableError),
        ("CAPABILITY", b"* BYE Come back at noon", ServerUnavailableError),
        ("LOGIN", b"* BYE Come back at noon", ServerUnavailableError),
        ("LOGIN", b"* NO [ALERT] Come back at noon\r\nTAG NO no", LoginDeniedError),
        ("LOGIN", b"* BYE bye\r\nTAG NO [AUTHENTICATIONFAILED] Come back at noon", WrongPasswordError),
        ("NOOP", b"* BYE Come back at noon", ConnectionLostError),
    ],
)
def test_error_quotes_greeting_alert_or_bye(scripted_server: ScriptedImapServer, stage, reply, error_type):
    scripted_server.replies[stage] = reply
    with (
        pytest.raises(error_type, match=r"It said: .*Come back at noon"),
        connect_imap(scripted_server.account, "s3cret") as connection,
        connection.use_client("answer") as client,
    ):
        client.noop()


@pytest.mark.parametrize("password", ["s3cret", 'qu"ot\\ed', "Zx81-Qv7w-Lm20-Rt55"])
def test_quoted_response_has_no_secrets_or_control_characters(scripted_server: ScriptedImapServer, password):
    encoded = b64encode(f"\0jo\0{password}".encode())
    scripted_server.replies["LOGIN"] = lambda line: (
        b"TAG NO \x1b[2J\xff %s, %s, %s %s"
        % (
            line.split()[-1],
            password.encode()[:12],
            encoded,
            b"long " * 500,
        )
    )
    message = assert_connect_fails(WrongPasswordError, scripted_server.account, password)
    assert '"***", ***, *** long' in message
    assert message.isprintable() and len(message) < 500


@pytest.mark.parametrize("id_advertised", ["never", "before the login", "after the login"])
@pytest.mark.parametrize("id_reply", [b'* ID ("name" "x")\r\nTAG OK done', b"TAG NO no", b"TAG BAD what"])
def test_id_command_is_sent_if_advertised(scripted_server: ScriptedImapServer, id_advertised, id_reply):
    def reply_to_capability(_):
        current_stage = (
            "after the login" if scripted_server.get_command_lines("LOGIN") else "before the login"
        )
        return b"* CAPABILITY IMAP4rev1%s\r\nTAG OK done" % (b" ID" * (current_stage == id_advertised))

    def reply_to_examine(_):
        is_identified = scripted_server.get_command_lines("ID") or id_advertised == "never"
        return b"* 3 EXISTS\r\nTAG OK done" if is_identified else b"TAG NO Unsafe Login"

    scripted_server.replies |= {
        "CAPABILITY": reply_to_capability,
        "ID": id_reply,
        "EXAMINE": reply_to_examine,
    }
    with (
        connect_imap(scripted_server.account, "s3cret") as connection,
        connection.use_client("open it") as client,
    ):
        assert client.select_folder("INBOX", readonly=True)[b"EXISTS"] == 3
    assert [b'("name" "nbdesk"' in line for line in scripted_server.get_command_lines("ID")] == [True] * (
        id_advertised != "never"
    )


@pytest.mark.imap
@pytest.mark.skipif(sys.platform != "linux", reason="only OpenSSL's system store can be set from a test")
@parametrize_starttls
def test_system_trust_store_is_used_unless_ca_file_is_set(imap_user, starttls, tmp_path, monkeypatch):
    account = get_account(imap_user, starttls)
    monkeypatch.setenv("SSL_CERT_FILE", str(account.ca_file))
    # As in a Python without bundled root certificates.
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *_: None)
    with connect_imap(replace(account, ca_file=None), imap_user.password) as connection:
        assert connection.has_capability("MOVE")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    assert_connect_fails(
        CertificateError, replace(account, ca_file=tmp_path / "other.pem"), imap_user.password
    )


def test_tcp_keepalive_is_enabled(scripted_server: ScriptedImapServer):
    with (
        connect_imap(scripted_server.account, "s3cret") as connection,
        connection.use_client("answer") as client,
    ):
        assert client.socket().getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


def test_unreadable_ca_file_is_reported(tmp_path):
    (tmp_path / "notes.txt").write_text("not a certificate")
    with socket.create_server((LOOPBACK, 0)) as listener:
        for name in ("notes.txt", "absent.pem"):
            account = Account(LOOPBACK, "jo", listener.getsockname()[1], ca_file=tmp_path / name)
            assert name in assert_connect_fails(CertificateError, account)


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"password_command": " "},
        {"host": ""},
        {"host": "imaps://a.example"},
        {"user": ""},
        {"user": "a\r\nb"},
        {"port": 70000},
    ],
)
def test_invalid_account_fields_are_rejected(invalid_fields):
    with pytest.raises(UserError, match="is not a"):
        Account(**{"host": "imap.example.org", "user": "jo"} | invalid_fields)


def test_slow_libraries_are_imported_lazily():
    code = (
        "import sys, nbdesk.network.imap.uid_move, nbdesk.services.accounts.credentials;"
        "print({'imapclient', 'keyring', 'authlib', 'httpx2', 'truststore'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
