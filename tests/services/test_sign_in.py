"""Tests of the credential store: cached passwords, password commands and cancellation."""

import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from nbdesk.core.progress import CancelledError, Progress
from nbdesk.network.auth import password_command
from nbdesk.network.auth.keyring_store import delete_password
from nbdesk.network.auth.password_command import PasswordCommandError
from nbdesk.network.imap.connection import LoginDeniedError, ServerUnavailableError, WrongPasswordError
from nbdesk.services.accounts.credentials import CredentialsRequiredError, CredentialStore
from tests.support.scripted_imap import (
    NO_REPLY,
    scripted_server,  # noqa: F401
)
from tests.support.sync_helpers import (
    memory_keyring,  # noqa: F401
    no_delays_or_keyring,  # noqa: F401
)

# ruff: noqa: F811

WAIT_TIMEOUT_SECONDS = 30
"""Far below the account's timeout, so a test passes only if the wait was cancelled."""


def log_in_and_send_noop(credential_store: CredentialStore, account, *cancel_checks):
    """Log in to `account` and send NOOP."""
    with (
        credential_store.log_in(account, *cancel_checks) as connection,
        connection.use_client("answer") as client,
    ):
        client.noop()


def add_password_command(account, command, **changes):
    """Return a copy of `account` with `changes` and the approved password `command`."""
    account = replace(account, password_command=command, **changes)
    password_command.approve_command(account)
    return account


def build_python_command(code, *paths):
    """Return a command line that runs `code` with the arguments `paths`, in both sh and cmd."""
    arguments = (sys.executable, "-c", f"import os, subprocess, sys, time; {code}", *paths)
    return " ".join(f'"{argument}"' for argument in arguments)


def build_cat_command(path):
    return f'{"type" if sys.platform == "win32" else "cat"} "{path}"'


def run_and_cancel(function, wait_until_blocked, cancel):
    """Run `function` in a thread and call `cancel` once it blocks. Return whether it was cancelled."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(function)
        assert wait_until_blocked()
        cancel()
        return isinstance(future.exception(WAIT_TIMEOUT_SECONDS), CancelledError)


@pytest.mark.parametrize("stage", ["handshake", "greeting", "CAPABILITY", "LOGIN", "NOOP"])
@pytest.mark.parametrize("is_shutdown", [False, True])
def test_unresponsive_server_wait_is_cancellable(scripted_server, stage, is_shutdown):
    credential_store, progress, default_replies = CredentialStore(), Progress(), dict(scripted_server.replies)
    credential_store.set_unverified_secret(scripted_server.account, "s3cret")
    scripted_server.replies[stage] = NO_REPLY
    assert run_and_cancel(
        lambda: log_in_and_send_noop(credential_store, scripted_server.account, progress.check_cancelled),
        lambda: scripted_server.no_reply_event.wait(WAIT_TIMEOUT_SECONDS),
        credential_store.shut_down if is_shutdown else progress.cancel,
    )
    scripted_server.replies, scripted_server.received_lines = default_replies, []
    if is_shutdown:
        with pytest.raises(CancelledError):
            log_in_and_send_noop(credential_store, scripted_server.account)
    else:
        log_in_and_send_noop(credential_store, scripted_server.account)
    assert bool(scripted_server.received_lines) != is_shutdown


@pytest.mark.parametrize("blocked_call", ["name lookup", "keyring"])
def test_shutdown_interrupts_blocked_system_call(scripted_server, memory_keyring, monkeypatch, blocked_call):
    credential_store, call_started, call_released = CredentialStore(), threading.Event(), threading.Event()

    def block_call(*_):
        call_started.set()
        call_released.wait()
        raise OSError

    with monkeypatch.context() as patch:
        if blocked_call == "keyring":
            patch.setattr(memory_keyring, "get_password", block_call)
        else:
            credential_store.set_unverified_secret(scripted_server.account, "s3cret")
            patch.setattr(socket, "getaddrinfo", block_call)
        assert run_and_cancel(
            lambda: log_in_and_send_noop(credential_store, scripted_server.account),
            lambda: call_started.wait(WAIT_TIMEOUT_SECONDS),
            credential_store.shut_down,
        )
    call_released.set()


def test_shutdown_kills_password_command_and_children(scripted_server, tmp_path):
    start_child = "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(200)'])"
    report_pid = "os.mkdir(os.path.join(sys.argv[1], str(child.pid)))"
    (pid_directory := tmp_path / "pids").mkdir()
    account = add_password_command(
        scripted_server.account,
        build_python_command(f"{start_child}; {report_pid}; child.wait()", pid_directory),
    )
    credential_store, children = CredentialStore(), []

    def wait_for_children():
        deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
        while not children and time.monotonic() < deadline:
            time.sleep(0.05)
            children.extend(psutil.Process(int(path.name)) for path in pid_directory.iterdir())
        return children

    assert run_and_cancel(
        lambda: log_in_and_send_noop(credential_store, account), wait_for_children, credential_store.shut_down
    )
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 1)[1])


def test_command_password_is_reread_and_never_stored(scripted_server, memory_keyring, tmp_path, private_home):
    account, credential_store = (
        add_password_command(scripted_server.account, build_cat_command(tmp_path / "secret")),
        CredentialStore(),
    )
    assert not credential_store.needs_secret(account)
    for password in (" first one ", "second"):
        (tmp_path / "secret").write_bytes(f"{password}\r\nurl: example.org\n".encode())
        log_in_and_send_noop(credential_store, account)
        assert scripted_server.get_command_lines("LOGIN")[-1].endswith(f'"{password}"'.encode())
        assert credential_store.save_secret(account, credential_store.get_secret(account))
    assert memory_keyring.passwords == {}
    assert not any(path.read_bytes() for path in private_home.rglob("*") if path.is_file())


def test_command_runs_only_for_approved_account(scripted_server, tmp_path):
    marker_command = f'mkdir "{tmp_path / "ran"}"'
    approved_account = add_password_command(scripted_server.account, f"{marker_command} && echo s3cret")
    changes = [{"password_command": marker_command}, {"user": "al"}, {"host": "localhost"}]
    for account in [replace(approved_account, **change) for change in changes]:
        assert CredentialStore().needs_secret(account)
        with pytest.raises(CredentialsRequiredError, match="not entered on this computer"):
            log_in_and_send_noop(CredentialStore(), account)
    assert CredentialStore().needs_secret(
        replace(approved_account, port=1)
    ) and not CredentialStore().needs_secret(approved_account)
    delete_password(approved_account)
    assert CredentialStore().get_secret(approved_account) is None
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("command", "timeout_seconds", "expected_error"),
    [
        (
            build_python_command("print('s3cret'); os.write(2, b'no key for s3cret'); sys.exit(3)"),
            60,
            r"status 3. It said: no key for \*\*\*$",
        ),
        (build_python_command("print(); print('s3cret')"), 60, "printed no password"),
        (build_python_command("os.write(1, bytes([255]) + b's3cret')"), 60, "not UTF-8"),
        (
            build_python_command("os.write(1, b's3cret'); time.sleep(200)"),
            0.2,
            "did not finish within 0.2 seconds",
        ),
        (
            build_python_command("[print('s3cret' * 999) for _ in iter(int, 1)]"),
            60,
            "far more than a password",
        ),
    ],
)
def test_command_failure_is_reported_without_password(
    scripted_server, command, timeout_seconds, expected_error
):
    with pytest.raises(PasswordCommandError, match=expected_error) as exc_info:
        log_in_and_send_noop(
            CredentialStore(), add_password_command(scripted_server.account, command, timeout=timeout_seconds)
        )
    assert "s3cret" not in str(exc_info.value) and not scripted_server.received_lines


def test_rejected_command_password_is_not_resent(scripted_server, tmp_path):
    account, credential_store = (
        add_password_command(scripted_server.account, build_cat_command(tmp_path / "secret")),
        CredentialStore(),
    )
    scripted_server.replies["LOGIN"] = lambda line: (
        b"TAG OK in" if b"right" in line else b"TAG NO Login failed"
    )
    (tmp_path / "secret").write_text("wrong")
    for _ in range(3):
        with pytest.raises(WrongPasswordError, match="Login failed"):
            log_in_and_send_noop(credential_store, account)
    (tmp_path / "secret").write_text("right")
    log_in_and_send_noop(credential_store, account)
    assert len(scripted_server.get_command_lines("LOGIN")) == 2


@pytest.mark.parametrize(
    ("reply", "error_type"),
    [
        (b"TAG NO [ALERT] Too many simultaneous connections. (Failure)", ServerUnavailableError),
        (b"TAG NO [ALERT] IMAP access is disabled for your domain.", LoginDeniedError),
    ],
)
def test_unrelated_login_error_keeps_password(scripted_server, reply, error_type):
    credential_store = CredentialStore()
    credential_store.set_unverified_secret(scripted_server.account, "s3cret")
    scripted_server.replies["LOGIN"] = reply
    with pytest.raises(error_type):
        log_in_and_send_noop(credential_store, scripted_server.account)
    del scripted_server.replies["LOGIN"]
    log_in_and_send_noop(credential_store, scripted_server.account)
    assert len(scripted_server.get_command_lines("NOOP")) == 1


def test_password_entered_during_failing_login_is_kept(scripted_server):
    credential_store = CredentialStore()
    credential_store.set_unverified_secret(scripted_server.account, "old")
    scripted_server.replies["LOGIN"] = lambda _: (
        credential_store.set_unverified_secret(scripted_server.account, "new") or b"TAG NO Login failed"
    )
    with pytest.raises(WrongPasswordError):
        log_in_and_send_noop(credential_store, scripted_server.account)
    assert credential_store.get_secret(scripted_server.account) == "new"
