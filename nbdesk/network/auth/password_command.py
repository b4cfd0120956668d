"""Password commands, such as `pass show mail`: approving and running them.

A library file may be untrusted, so its command runs only if the user has entered it on this computer for the
same user name and server. The approval is a marker file in the user's configuration directory.
"""

import hashlib
import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import platformdirs

from nbdesk.core.cancellable_wait import CANCEL_POLL_SECONDS, CancelCheck, never_cancel, run_in_daemon_thread
from nbdesk.core.errors import UserError
from nbdesk.core.redaction import format_response_suffix, redact_text
from nbdesk.network.imap.account import Account

logger = logging.getLogger(__name__)

MAX_OUTPUT_BYTES = 1_000_000
_NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)
"""Without this flag, Windows opens a console for each command that the GUI runs."""


class PasswordCommandError(UserError):
    """The password command produced no password."""


def approve_command(account: Account) -> None:
    """Record that the user has entered the password command of `account`, if it has one."""
    if account.password_command:
        marker_path = _get_marker_path(account)
        try:
            marker_path.parent.mkdir(parents=True, exist_ok=True)
            marker_path.touch()
        except OSError as error:
            raise UserError(
                f"The password command could not be recorded in {marker_path.parent}: {error.strerror}."
            ) from error


def is_approved(account: Account) -> bool:
    """Return whether `account` uses a password command that the user has approved on this computer."""
    if not account.password_command or account.oauth:
        return False
    return os.path.isfile(_get_marker_path(account))  # noqa: PTH113 (Path.is_file can raise PermissionError)


def revoke_approval(account: Account) -> None:
    """Delete the approval of the password command of `account`, if there is one."""
    if is_approved(account):
        _get_marker_path(account).unlink(missing_ok=True)


def run_command(account: Account, check_cancelled: CancelCheck = never_cancel) -> str:
    """Run the approved command of `account` and return its first line, or raise `PasswordCommandError`."""
    error_prefix = f"The password command for {account.user}"
    if not account.password_command or not is_approved(account):
        raise PasswordCommandError(f"{error_prefix} was not entered on this computer, so it was not run.")
    check_cancelled()
    try:
        process = subprocess.Popen(
            account.password_command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            creationflags=_NO_CONSOLE,
        )
    except OSError as error:
        raise PasswordCommandError(f"{error_prefix} could not be started: {error.strerror}.") from error
    try:
        stdout, stderr = _collect_output(process, error_prefix, account.timeout, check_cancelled)
    except BaseException:
        _kill_process_tree(process)
        logger.info("Password command killed")
        raise
    finally:
        process.wait()
    first_line = stdout.partition(b"\n")[0].removesuffix(b"\r")
    stderr_suffix = format_response_suffix(
        redact_text(stderr.decode(errors="replace"), [first_line.decode(errors="replace")])
    )
    if process.returncode:
        logger.warning("Password command failed: exit_status=%d", process.returncode)
        raise PasswordCommandError(f"{error_prefix} failed with status {process.returncode}.{stderr_suffix}")
    if not first_line:
        raise PasswordCommandError(f"{error_prefix} printed no password on its first line.{stderr_suffix}")
    with suppress(UnicodeError):
        return first_line.decode()
    raise PasswordCommandError(f"{error_prefix} printed something that is not UTF-8 text.")


def _read_pipe(pipe: IO[bytes]) -> bytes:
    with pipe:
        return pipe.read(MAX_OUTPUT_BYTES + 1)


def _collect_output(
    process: subprocess.Popen[bytes], error_prefix: str, timeout_seconds: float, check_cancelled: CancelCheck
) -> tuple[bytes, bytes]:
    """Return stdout and stderr. Unlike `communicate`, this enforces a size limit, on Windows too."""
    assert process.stdout and process.stderr
    deadline = time.monotonic() + timeout_seconds
    stdout, stderr = (
        run_in_daemon_thread(partial(_read_pipe, pipe)) for pipe in (process.stdout, process.stderr)
    )
    futures: list[Future[Any]] = [stdout, stderr, run_in_daemon_thread(process.wait)]
    while time.monotonic() < deadline:
        is_finished = not wait(futures, CANCEL_POLL_SECONDS).not_done
        if any(future.done() and len(future.result()) > MAX_OUTPUT_BYTES for future in (stdout, stderr)):
            raise PasswordCommandError(f"{error_prefix} printed far more than a password, and was stopped.")
        if is_finished:
            return stdout.result(), stderr.result()
        check_cancelled()
    raise PasswordCommandError(
        f"{error_prefix} did not finish within {timeout_seconds:g} seconds, and was stopped."
    )


def _kill_process_tree(process: subprocess.Popen[bytes]) -> None:
    """Kill the shell `process` and its descendants."""
    if sys.platform == "win32":
        subprocess.run(
            ["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, creationflags=_NO_CONSOLE
        )
        process.kill()
    else:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)


def _get_marker_path(account: Account) -> Path:
    identity = ascii((account.user, account.host.lower(), account.port, account.password_command))
    directory = platformdirs.user_config_path("nbdesk", appauthor=False) / "password-commands"
    return directory / hashlib.sha256(identity.encode()).hexdigest()
