"""`nbdesk filter`: copy a message from standard input to standard output, adding a verdict header.

It runs once per delivery, so it loads only the saved classifier. The message is written even if
classification fails.
"""

import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from nbdesk.core import crash_log
from nbdesk.core.errors import UserError
from nbdesk.mail import limits, verdict_header


def _add_verdict(raw: bytes, library_path: Path | None) -> bytes:
    # Imported here, so that the message is still written if an import fails.
    from nbdesk.classifier import serialization
    from nbdesk.core.paths import get_default_library_path
    from nbdesk.mail.parser import parse_message

    if len(raw) > limits.MAX_MESSAGE_BYTES:
        raise UserError(limits.TOO_LARGE_REASON)
    classifier = serialization.load_classifier(library_path or get_default_library_path())
    limits.limit_process_memory()
    classification = classifier.classify_message(parse_message(raw))
    if (
        result := verdict_header.add_verdict_header(
            raw, f"{classification.verdict.text}; score={classification.score:.2f}"
        )
    ) is None:
        raise UserError("The input does not start with a mail header.")
    return result


def _add_verdict_with_timeout(raw: bytes, library_path: Path | None) -> bytes:
    """Run `_add_verdict` on a daemon thread, which is abandoned after `limits.PARSE_TIMEOUT_SECONDS`."""
    outcomes: SimpleQueue[bytes | Exception] = SimpleQueue()

    def classify_message() -> None:
        try:
            outcomes.put(_add_verdict(raw, library_path))
        except MemoryError:
            outcomes.put(UserError(limits.OUT_OF_MEMORY_REASON))
        except Exception as error:
            outcomes.put(error)

    threading.Thread(target=classify_message, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=limits.PARSE_TIMEOUT_SECONDS)
    except Empty:
        raise UserError(limits.TIMEOUT_REASON) from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def run_filter(library_path: Path | None) -> int:
    """Filter standard input with the classifier in `library_path`. Return 1 if writing fails, or else 0."""
    message, error_text = verdict_header.remove_verdict_header(sys.stdin.buffer.read()), ""
    try:
        message = _add_verdict_with_timeout(message, library_path)
    except (UserError, OSError) as error:
        error_text = str(error)
    except Exception as error:
        error_text = crash_log.report_crash(error)
    try:
        # The buffer of `sys.stdout` would retry a failed write at exit, and change the exit status.
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(message)
    except OSError as error:
        # On a non-zero exit status, the delivery agent keeps its copy of the message.
        print(f"nbdesk: The message could not be passed on: {error.strerror}.", file=sys.stderr)
        return 1
    if error_text:
        with suppress(OSError):
            print(f"nbdesk: No verdict was added. {error_text}", file=sys.stderr)
    return 0
