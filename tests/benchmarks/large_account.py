"""A large Dovecot account: time to the first verdicts, and the cost of Keep it clean without a window.

python -m tests.benchmarks.large_account CORPORA; it needs a display with a window manager and a tray.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from nbdesk.records.source_settings import AccountSettings
from tests.benchmarks.speed import mailboxes
from tests.benchmarks.speed.measuring import print_table
from tests.cli.command import build_command_line, run_nbdesk
from tests.support import dovecot
from tests.support.dovecot_user import DovecotUser
from tests.support.relay import LOOPBACK

ARRIVAL_COUNT, WARM_UP_SECONDS = 5, 30


def run_in_tray(library_path: Path) -> None:
    """Launch the program normally, and close its window once the model is current."""
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    from nbdesk.gui.app import startup
    from nbdesk.gui.app.window import MainWindow

    def close_when_ready() -> None:
        for window in (widget for widget in QApplication.topLevelWidgets() if isinstance(widget, MainWindow)):
            snapshot = window.library_view.session.snapshot
            if snapshot.is_model_current and snapshot.training_result.matrix is not None:
                window.close()
                print("closed", flush=True)
                return
        QTimer.singleShot(500, close_when_ready)

    def prepare_and_poll(app: QApplication) -> None:
        original_prepare(app)
        QTimer.singleShot(500, close_when_ready)

    original_prepare = startup.configure_application
    startup.configure_application = prepare_and_poll
    sys.exit(startup.run_gui(library_path, False))


def measure_first_verdicts(library_path: Path, user: DovecotUser) -> tuple[float, int]:
    """Sync as the window does. Return the seconds until the first model, and the messages fetched by then."""
    from nbdesk.library.library import Library
    from nbdesk.library.options import INTERACTIVE_OPTIONS
    from nbdesk.services.accounts import account_registry
    from nbdesk.services.accounts.credentials import CredentialStore
    from nbdesk.services.sync.scheduler import SyncScheduler
    from nbdesk.services.sync.sync_service import SyncService
    from nbdesk.services.training.background import BackgroundTraining
    from nbdesk.services.training.service import TrainingService

    with Library(library_path) as library:
        account, credentials = replace(user.account, timeout=60), CredentialStore()
        account_registry.save_account(library, AccountSettings(account, ["INBOX", "Junk"], "Junk"))
        credentials.set_unverified_secret(account, user.password)
        library.options = INTERACTIVE_OPTIONS
        training, start_time = BackgroundTraining(TrainingService(library), print), time.monotonic()
        (sync_service := SyncService(library, credentials, SyncScheduler(), lambda _: None, print)).tick()
        while library.snapshot.training_result.model is None:
            time.sleep(0.05)
        result = time.monotonic() - start_time, len(library.snapshot.training_result.ids)
        sync_service.stop()
        sync_service.join_threads()
        training.stop()
    return result


def get_cpu_seconds(process: psutil.Process) -> float:
    """Return the CPU time of `process`, including its finished children, such as training processes."""
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def measure_background_process(
    name: str, command: Sequence[object], user: DovecotUser, spam_messages: Sequence[bytes], idle_seconds: int
) -> tuple[str, ...]:
    """Run `command`, and return a table row: idle CPU, memory, the slowest spam move, and time to quit."""
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(WARM_UP_SECONDS)
        previous_cpu_seconds = get_cpu_seconds(process)
        time.sleep(idle_seconds)
        cpu_fraction = (get_cpu_seconds(process) - previous_cpu_seconds) / idle_seconds
        rss_bytes = process.memory_info().rss
        rss_bytes += sum(child.memory_info().rss for child in process.children())
        move_latencies = []
        with user.open_client() as client:
            for raw in spam_messages:
                junk_count, start_time = client.folder_status("Junk")[b"MESSAGES"], time.monotonic()
                client.append("INBOX", raw)
                while (
                    client.folder_status("Junk")[b"MESSAGES"] == junk_count
                    and time.monotonic() < start_time + 60
                ):
                    time.sleep(0.05)
                move_latencies.append(time.monotonic() - start_time)
                time.sleep(3)
        start_time = time.monotonic()
        process.terminate()
        process.wait()
    return (
        name,
        f"{cpu_fraction:.2%}",
        f"{rss_bytes / 1e6:.0f} MB",
        f"{max(move_latencies):.1f} s",
        f"{time.monotonic() - start_time:.1f} s",
    )


def measure_account(
    corpora_directory: Path, work_directory: Path, message_count: int, idle_seconds: int
) -> None:
    """Create an account of `message_count` messages, and print its measurements."""
    messages = list(mailboxes.generate_messages(corpora_directory, message_count))
    spam_messages = [raw for raw, is_spam in messages if is_spam]
    new_spam = [b"X-Again: %d\n%s" % pair for pair in enumerate(spam_messages[: 2 * ARRIVAL_COUNT])]
    with dovecot.run_dovecot((), LOOPBACK) as server:
        user, library_path = server.create_user(), work_directory / "large.nbdesk"
        user.add_messages("INBOX", (raw for raw, is_spam in messages if not is_spam))
        user.add_messages("Junk", spam_messages)
        del messages, spam_messages
        for folder in ("INBOX", "Junk"):
            with user.open_client() as client:
                # Make Dovecot build its index before timing, since a provider's already exists.
                client.socket().settimeout(600)
                client.select_folder(folder)
                client.search("LARGER 1")
        latency_seconds, fetched_count = measure_first_verdicts(work_directory / "first.nbdesk", user)
        print(f"The first verdicts came after {latency_seconds:.1f} s, on {fetched_count:,} messages.")
        account, start_time = user.account, time.monotonic()
        server_options = ("--host", account.host, "--port", account.port, "--ca-file", account.ca_file)
        sync_options = ("--password-command", f"echo '{user.password}'", "--keep-clean", "--yes")
        run_nbdesk(library_path, "account", "add", account.user, *server_options, *sync_options)
        print(f"Fetching and learning all {message_count:,} took {time.monotonic() - start_time:.0f} s.")
        tray_command = [sys.executable, "-m", __spec__.name, "--in-tray", library_path]
        rows = [
            measure_background_process(
                "In the tray, after the window has closed",
                tray_command,
                user,
                new_spam[:ARRIVAL_COUNT],
                idle_seconds,
            ),
            measure_background_process(
                "sync --follow",
                build_command_line(library_path, "sync", "--follow"),
                user,
                new_spam[ARRIVAL_COUNT:],
                idle_seconds,
            ),
        ]
    print_table(
        "Keeping a large account clean",
        ["Running", "Idle, of a core", "Memory", "Spam moves within", "Quits in"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the directory of unpacked corpora")
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument(
        "--seconds",
        type=int,
        default=300,
        help="idle time to measure; 300 includes one sync pass of all folders",
    )
    parser.add_argument("--in-tray", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if options.in_tray:
        run_in_tray(options.path)
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_CONFIG_HOME"] = directory
        measure_account(options.path, Path(directory), options.size, options.seconds)
