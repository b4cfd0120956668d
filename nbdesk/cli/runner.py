"""Running a command: opening the library, terminal progress, signal handling and one-line error reports."""

import io
import logging
import os
import shutil
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from nbdesk.cli.commands import COMMANDS
from nbdesk.cli.output import print_warning
from nbdesk.core import crash_log
from nbdesk.core.errors import UserError
from nbdesk.core.paths import get_default_library_path
from nbdesk.core.progress import CancelledError, Progress
from nbdesk.core.text import sanitize_line
from nbdesk.library.library import Library
from nbdesk.library.maintenance.metadata_backlog import update_outdated_metadata

logger = logging.getLogger(__name__)


def run_command(arguments: Namespace) -> int:
    """Run `arguments.command` and print its lines. Return the exit status: 0, 1, or 130 if cancelled."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # A missing --library file is probably a typo, unless the command adds messages.
    should_create = arguments.library is None or arguments.command in ("import", "account")
    try:
        if arguments.command == "import" and arguments.library:
            _check_new_library(arguments.library.expanduser(), arguments.paths)
        with (
            Library(arguments.library or get_default_library_path(), create=should_create) as library,
            _display_progress() as progress,
        ):
            update_outdated_metadata(library, progress)
            for line in COMMANDS[arguments.command](library, arguments, progress):
                progress.check_cancelled()
                _clear_progress_line(progress)
                with _handle_output_errors():
                    print(line)
        with _handle_output_errors():
            sys.stdout.flush()
        return 0
    except CancelledError, KeyboardInterrupt:
        logger.info("The command was cancelled")
        print_warning("Stopped. What was done so far is saved.")
        return 130
    except BrokenPipeError:
        return 0  # The reader, such as `head`, needs no more output.
    except UserError as error:
        print_warning(str(error))
    except OSError as error:
        logger.warning("The command failed: %s, errno=%s", error, error.errno)
        print_warning(
            f"“{error.filename}” could not be used: {error.strerror}." if error.filename else str(error)
        )
    except Exception as error:
        print_warning(crash_log.report_crash(error))
    return 1


def _check_new_library(path: Path, source_paths: Sequence[Path]) -> None:
    """Raise `UserError` if a new library at `path` would be created inside one of `source_paths`."""
    from nbdesk.services.export.write_guard import check_outside_sources

    with suppress(OSError):
        if path.stat().st_size:
            return
    check_outside_sources([source_path.expanduser() for source_path in source_paths], path)


@contextmanager
def _handle_output_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Otherwise Python would retry the write at exit, and print its own error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise UserError(f"The result could not be written to standard output: {error.strerror}.") from error


def _clear_progress_line(progress: Progress) -> None:
    if progress.text and sys.stderr.isatty():
        sys.stderr.write("\r\x1b[K")
    progress.text = ""


@contextmanager
def _display_progress() -> Iterator[Progress]:
    """Yield a `Progress` that is drawn on a terminal.

    SIGINT or SIGTERM cancels it, and a second signal raises `KeyboardInterrupt`.
    """
    progress, finished_event = Progress(), threading.Event()

    def on_signal(*_: object) -> None:
        progress.cancel()
        for signal_number in previous_handlers:
            signal.signal(signal_number, signal.default_int_handler)

    def draw_progress() -> None:
        while not finished_event.wait(0.25):
            if progress.text and progress.fraction is not None:
                line = f"{progress.text}: {progress.fraction:.0%} {progress.remaining_time_text}"
                sys.stderr.write(f"\r\x1b[K{sanitize_line(line, shutil.get_terminal_size().columns - 1)}\r")

    previous_handlers = {
        signal_number: signal.getsignal(signal_number) for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    for signal_number in previous_handlers:
        signal.signal(signal_number, on_signal)
    if sys.stderr.isatty():
        threading.Thread(target=draw_progress, daemon=True).start()
    try:
        yield progress
    finally:
        finished_event.set()
        _clear_progress_line(progress)
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
