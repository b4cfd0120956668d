"""Interactive terminal prompts."""

import getpass
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nbdesk.core.text import sanitize_line
from nbdesk.network.imap.account import Account


@contextmanager
def _allow_interrupts() -> Iterator[None]:
    # The runner's handlers only set a cancellation flag, which a blocking prompt does not check.
    previous_handlers = {
        signal_number: signal.signal(signal_number, signal.default_int_handler)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


def prompt_password(account: Account) -> str:
    """Prompt for the password of `account`. Return "" if none is entered."""
    with _allow_interrupts(), suppress(EOFError):
        return getpass.getpass(sanitize_line(f"Password for {account.user} at {account.host}: "))
    return ""


def prompt_confirmation(question: str) -> bool:
    """Print `question` on standard error, and return whether the answer is yes."""
    sys.stdout.flush()
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    with _allow_interrupts():
        return sys.stdin.readline().strip().lower() in ("y", "yes")
