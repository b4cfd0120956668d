"""The `sync` and `account add` commands, run as subprocesses."""

import json
import os
import subprocess
import sys
import time

import pytest

from nbdesk.records.source_settings import AccountSettings
from nbdesk.services.accounts import account_registry
from tests.cli.command import build_command_line, run_nbdesk, run_nbdesk_json
from tests.support import dovecot
from tests.support.dovecot_user import make_numbered_message
from tests.support.imap_proxy import ImapProxy
from tests.support.mail_builders import generate_message, write_generated_mbox
from tests.support.relay import LOOPBACK
from tests.support.sync_helpers import add_presorted_messages, append_to_mbox

NO_KEYRING_ENVIRONMENT = {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
OFFLINE_SCRIPT_TEMPLATE = """
import sys
socket_events = []
sys.addaudithook(
    lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and socket_events.append(event)
)
{}
assert not socket_events and not {{"imapclient", "keyring"}} & set(sys.modules), socket_events
"""
WINDOW_SCRIPT = """
from pathlib import Path
from PySide6.QtWidgets import QApplication
from nbdesk.gui.app import startup
from nbdesk.gui.app.program import Program
startup.configure_application(qt := QApplication([]))
(program := Program(Path(sys.argv[2]))).open_window()
while len(program.window.library_view.session.snapshot.ids) < 5:
    qt.processEvents()
program.shut_down()
"""


def run_without_keyring(library, *arguments, python_arguments=("-m", "nbdesk")):
    command = [sys.executable, *python_arguments, "--library", library.path, *arguments]
    return subprocess.run(
        command,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        env=os.environ | NO_KEYRING_ENVIRONMENT,
        timeout=60,
    )


def deliver_backdated(path, message_index):
    """Append a message to the mbox `path`, and backdate its mtime so that sync treats the file as stable."""
    append_to_mbox(path, generate_message(message_index))
    os.utime(path, (1_700_000_000 + message_index,) * 2)


def test_network_and_keyring_are_unused_without_account(library, tmp_path):
    run_without_keyring(library, "import", "--watch", inbox := write_generated_mbox(tmp_path / "Inbox", 3))
    deliver_backdated(inbox, 3)
    result = run_without_keyring(
        library,
        "sync",
        python_arguments=("-c", OFFLINE_SCRIPT_TEMPLATE.format("from nbdesk.__main__ import main; main()")),
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "Inbox: 1 new message\n", "")
    deliver_backdated(inbox, 4)
    result = run_without_keyring(
        library, python_arguments=("-c", OFFLINE_SCRIPT_TEMPLATE.format(WINDOW_SCRIPT))
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.imap
def test_missing_password_fails_only_its_account(library, tmp_path, imap_user):
    account_registry.save_account(library, AccountSettings(imap_user.account, ["INBOX"], "Junk"))
    run_without_keyring(library, "import", "--watch", inbox := write_generated_mbox(tmp_path / "Inbox", 3))
    deliver_backdated(inbox, 3)
    result = run_without_keyring(library, "sync", "--json")
    watched_record, account_record = map(json.loads, result.stdout.splitlines())
    assert (watched_record["imported"], watched_record["error"], account_record["imported"]) == (1, None, 0)
    assert result.returncode == 1
    assert (
        result.stderr
        == f"nbdesk: {account_record['error']} No keyring holds it, so run nbdesk sync in a terminal.\n"
    )


@pytest.mark.imap
def test_password_prompt_does_not_echo(library, imap_user):
    imap_user.add_messages("INBOX", [make_numbered_message(1), make_numbered_message(2)])
    source = account_registry.save_account(library, AccountSettings(imap_user.account, ["INBOX"], "Junk"))
    master_fd, slave_fd = os.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "nbdesk", "sync", "--library", library.path],
        stdin=slave_fd,
        stdout=subprocess.PIPE,
        stderr=slave_fd,
        env=os.environ | NO_KEYRING_ENVIRONMENT,
        start_new_session=True,
    ) as process:
        assert os.read(master_fd, 999).startswith(b"Password for ")
        os.write(master_fd, f"{imap_user.password}\n".encode())
        assert process.stdout.read().decode() == f"{source.name}: 2 new messages\n"
    assert imap_user.password.encode() not in os.read(master_fd, 9999)
    os.close(master_fd)
    os.close(slave_fd)


def build_account_arguments(user, account=None):
    account = account or user.account
    server_options = ("--host", account.host, "--port", account.port, "--ca-file", account.ca_file)
    return "account", "add", account.user, *server_options, "--password-command", f"echo '{user.password}'"


@pytest.mark.imap
def test_keep_clean_requires_preview_and_confirmation(tmp_path, imap_user):
    library_path, user = tmp_path / "new.nbdesk", add_presorted_messages(imap_user)
    assert "did not accept" in run_nbdesk(
        library_path, *build_account_arguments(user)[:-1], "echo wrong", expect_failure=True
    )
    assert "A password is needed" in run_nbdesk(
        library_path,
        *build_account_arguments(user)[:-2],
        expect_failure=True,
        input="",
        env=os.environ | NO_KEYRING_ENVIRONMENT,
    )
    for message_index, answer, expected_moved_count in ((153, "", 0), (156, "y\n", 1)):
        stdout = run_nbdesk(library_path, *build_account_arguments(user), "--keep-clean", input=answer)
        assert "it would have moved" in stdout
        user.add_messages("INBOX", [generate_message(message_index)])
        assert run_nbdesk_json(library_path, "sync")[0]["moved"] == expected_moved_count
    assert [record["folder"] for record in run_nbdesk_json(library_path, "list")[-2:]] == ["Inbox", "Junk"]


@pytest.mark.imap
def test_follow_survives_server_restart_and_terminates_with_unresponsive_server(tmp_path):
    with dovecot.run_dovecot((), LOOPBACK) as server, ImapProxy(user := server.create_user()) as proxy:
        add_presorted_messages(user)
        run_nbdesk(
            library_path := tmp_path / "new.nbdesk",
            *build_account_arguments(user, proxy.account),
            "--keep-clean",
            "--yes",
        )
        with subprocess.Popen(
            build_command_line(library_path, "sync", "--follow"), stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                assert process.stdout.readline().endswith("no new mail\n")
                for message_index in (153, 156):
                    with user.open_client() as client:
                        client.append("INBOX", generate_message(message_index))
                    assert process.stdout.readline().endswith("1 new message, 1 moved to Junk\n")
                    server.stop()
                    proxy.disconnect_all()
                    server.start()
                proxy.is_unresponsive, command_count = True, len(proxy.commands)
                while len(proxy.commands) == command_count:
                    time.sleep(0.05)
                process.terminate()
                assert process.wait(30) == 0
            finally:
                process.kill()
