"""The crash log (errors.log): tracebacks of unexpected exceptions, without their messages."""

import logging
import platform
import time
import traceback
from contextlib import suppress
from pathlib import Path

from nbdesk import __version__
from nbdesk.core.log_setup import format_traceback, get_log_directory

logger = logging.getLogger(__name__)

_LOG_FAILURE_TEXT = "The details could not be written to the log."
_logged_read_errors: set[tuple[object, ...]] = set()


def get_crash_log_path() -> Path:
    return get_log_directory() / "errors.log"


def report_crash(error: BaseException) -> str:
    """Write `error` to the crash log and return the message for the user."""
    return (
        f"Something unexpected went wrong ({type(error).__name__}). Your mail and saved labels are safe. "
        + (
            f"The details, without any of your mail, are in {get_crash_log_path()}."
            if _append_traceback(error)
            else _LOG_FAILURE_TEXT
        )
    )


def report_read_crash(error: BaseException) -> str:
    """Log the bug `error`, raised while reading one message or file, and return the reason for the user.

    One bug can affect every message of an import, so a process logs each distinct traceback once.
    """
    code_locations = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if (key := (get_crash_log_path(), type(error), *code_locations)) not in _logged_read_errors:
        _logged_read_errors.add(key)
        _append_traceback(error)
    return (
        f"A bug in nbdesk ({type(error).__name__}) kept it from being read. The mail is not at fault. "
        f"The details are in {get_crash_log_path()}."
    )


def _append_traceback(error: BaseException) -> bool:
    """Append the type and code lines of `error` to the crash log, and return whether that succeeded.

    The exception message is omitted because it could contain mail text or a password.
    """
    lines = [f"{time.strftime('%Y-%m-%d %H:%M:%S')} nbdesk {__version__} on {platform.platform()}\n"]
    lines.append(format_traceback(error))
    logger.error("Unexpected error %s; the traceback is in errors.log", error)
    path = get_crash_log_path()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", errors="replace") as log_file:
            log_file.writelines([*lines, "\n"])
        return True
    return False
