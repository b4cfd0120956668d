"""Configuration of `logging`: a rotating file and, with --verbose, standard error.

The log must hold no mail text, addresses, paths or secrets. `RedactingFormatter` enforces that: a message
is a literal, and of its arguments only numbers, enum members, `SafeText` and the names of types are written.
"""

import copy
import logging
import numbers
import traceback
from enum import Enum
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import override

import platformdirs

MAX_FILE_BYTES, BACKUP_COUNT = 1_000_000, 2
_FORMAT = "%(asctime)s %(levelname)s %(process)d %(threadName)s %(name)s: %(message)s"


class SafeText(str):
    """A log argument that comes from nbdesk's own code, such as a command's name, and is written verbatim."""


def get_log_directory() -> Path:
    return platformdirs.user_log_path("nbdesk", appauthor=False)


def format_traceback(error: BaseException | None) -> str:
    """Return the types and code lines of `error` and its causes. Their messages could quote mail."""
    lines = []
    while error is not None:
        error_type = type(error)
        lines += [
            f"{error_type.__module__}.{error_type.__qualname__}\n",
            *traceback.format_tb(error.__traceback__),
        ]
        error = error.__cause__
    return "".join(lines)


def _redact_argument(value: object) -> object:
    if isinstance(value, Enum):
        return value.name
    if value is None or isinstance(value, numbers.Number | SafeText):
        return value
    return f"<{type(value).__name__}>"


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        redacted = copy.copy(record)
        arguments = record.args if isinstance(record.args, tuple) else (record.args,)
        redacted.args = tuple(map(_redact_argument, arguments))
        # Another handler may have cached the full traceback in `exc_text`.
        redacted.exc_text = format_traceback(record.exc_info[1]).rstrip() if record.exc_info else None
        return super().format(redacted)


class _LogFileHandler(RotatingFileHandler):
    """Creates the directory with the first record, and drops records that cannot be written."""

    def _open(self) -> TextIOWrapper:
        Path(self.baseFilename).parent.mkdir(parents=True, exist_ok=True)
        return super()._open()

    @override
    def handleError(self, record: logging.LogRecord) -> None:
        """A full or read-only disk must not add output to a command."""


def configure_logging(*, verbose: bool = False) -> None:
    """Send nbdesk's records from INFO up to the log file. With `verbose`, send all to standard error too."""
    path = get_log_directory() / "nbdesk.log"
    file_handler = _LogFileHandler(path, maxBytes=MAX_FILE_BYTES, backupCount=BACKUP_COUNT, delay=True)
    file_handler.setLevel(logging.INFO)
    logger = logging.getLogger("nbdesk")
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.propagate = False
    handlers: list[logging.Handler] = [file_handler, logging.StreamHandler()] if verbose else [file_handler]
    for handler in handlers:
        handler.setFormatter(RedactingFormatter(_FORMAT))
        logger.addHandler(handler)
