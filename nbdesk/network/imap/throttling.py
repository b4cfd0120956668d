"""Recognizing responses that ask the client to retry later, and the back-off that follows them."""

import math
import re
import time
from collections.abc import Callable

MIN_BACKOFF_SECONDS = 30.0
"""The first delay when the server suggests none. Each later delay equals the time since the first failure."""
MAX_BACKOFF_SECONDS = 6 * 3600.0
"""Caps a suggested delay, so that an absurd value cannot disable the account."""
MAX_TEMPORARY_FAILURE_SECONDS = 900.0
"""A response code that persists this long probably concerns one folder or message, not the server."""
PERSISTENT_FAILURE_SECONDS = 24 * 3600.0
"""How long after the first failure such a code counts as a plain rejection, so that other mail is fetched."""

_THROTTLING_TEXT = re.compile(r"request is throttled|suggested backoff time", re.IGNORECASE)
_SUGGESTED_DELAY = re.compile(r"suggested backoff time:\s*(\d+)\s*milliseconds", re.IGNORECASE)
# RFC 5530 defines LIMIT for fixed limits too, such as flags per message, which no retry can satisfy.
_TEMPORARY_CODE = re.compile(
    r"\[(UNAVAILABLE|INUSE)\]|\[LIMIT\](?!.*(flags|keywords|mailboxes|folders|too (large|long|big)))",
    re.IGNORECASE,
)


def is_throttling_text(response_text: str) -> bool:
    """Whether `response_text` is Microsoft's throttling response, which has no response code."""
    return bool(_THROTTLING_TEXT.search(response_text))


def format_delay(seconds: float) -> str:
    """Return `seconds` for display, rounded up to whole seconds or minutes."""
    amount, unit = (math.ceil(seconds), "second") if seconds < 60 else (math.ceil(seconds / 60), "minute")
    return f"{amount} {unit}{'' if amount == 1 else 's'}"


class Backoff:
    """The back-off state of one account, shared by its connections."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self._first_failure_time: float | None = None
        self._blocked_until = -math.inf

    def get_remaining_seconds(self) -> float:
        """Return what is left of the delay that the server suggested. No connection is made until then."""
        return max(self._blocked_until - self.clock(), 0)

    def is_temporary_code(self, response_text: str) -> bool:
        """Whether `response_text` starts with a response code after which the client should back off."""
        return bool(_TEMPORARY_CODE.match(response_text)) and not self._is_failure_persistent()

    def record_failure(self, response_text: str) -> float:
        """Return the number of seconds to wait after the temporary failure `response_text`."""
        current_time = self.clock()
        if suggestion := _SUGGESTED_DELAY.search(response_text):
            delay = min(max(float(suggestion[1]) / 1000, 1), MAX_BACKOFF_SECONDS)
            self._blocked_until = current_time + delay
            return delay
        if (
            self._first_failure_time is None
            or current_time - self._first_failure_time >= PERSISTENT_FAILURE_SECONDS
        ):
            self._first_failure_time = current_time
        return min(
            max(current_time - self._first_failure_time, MIN_BACKOFF_SECONDS), MAX_TEMPORARY_FAILURE_SECONDS
        )

    def record_success(self) -> None:
        """Reset the back-off, unless the failure has become persistent."""
        if not self._is_failure_persistent():
            self._first_failure_time = None

    def _is_failure_persistent(self) -> bool:
        if self._first_failure_time is None:
            return False
        duration = self.clock() - self._first_failure_time
        return MAX_TEMPORARY_FAILURE_SECONDS <= duration < PERSISTENT_FAILURE_SECONDS
