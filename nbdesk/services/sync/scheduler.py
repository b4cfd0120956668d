"""Scheduling of sync passes: intervals, retries, backoff and deduplication of failure reports."""

import time
from collections.abc import Callable, Iterable, Sequence

from nbdesk.core.errors import UserError
from nbdesk.network.imap.connection import (
    ConnectionLostError,
    ServerUnavailableError,
    ThrottledError,
    WrongPasswordError,
)
from nbdesk.records.sources import Source
from nbdesk.services.accounts.credentials import CredentialsRequiredError
from nbdesk.services.importing.watching.source_watching import SourceMissingError
from nbdesk.services.sync.sync_pass import SyncResult

FILE_SYNC_INTERVAL_SECONDS = 30
ACCOUNT_SYNC_INTERVAL_SECONDS = 300
"""The interval between full sync passes of an account. Providers limit the login rate."""
IDLE_TIME_FACTOR, HEADLESS_IDLE_TIME_FACTOR = 20, 200
"""A full pass that finds nothing is followed by this multiple of its CPU time, which caps the CPU load."""
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.5, 50.0
"""The bounds of the delay after a connection failure. It grows by 50% with each consecutive failure."""
MAX_BACKOFF_SECONDS = 1800
"""The upper bound of the delay after a library failure."""


def is_transient_error(error: UserError) -> bool:
    """Return whether `error` usually resolves itself, as with an unmounted disk or a network outage."""
    return isinstance(error, SourceMissingError | ServerUnavailableError | ConnectionLostError)


def is_authentication_error(error: UserError) -> bool:
    """Return whether `error` is due to a missing or rejected password."""
    return isinstance(error, CredentialsRequiredError | WrongPasswordError)


def _categorize_failure(failure: UserError) -> str:
    """Return the key under which consecutive failures are reported only once."""
    if isinstance(failure, ThrottledError):
        return "throttled"
    return (
        "password"
        if is_authentication_error(failure)
        else "transient"
        if is_transient_error(failure)
        else str(failure)
    )


class SyncScheduler:
    """Tracks when each source is due for a full or a quick sync pass. Not thread-safe."""

    def __init__(
        self, clock: Callable[[], float] = time.monotonic, idle_time_factor: int = IDLE_TIME_FACTOR
    ) -> None:
        self.clock, self._idle_time_factor = clock, idle_time_factor
        self.paused_source_ids: set[int] = set()
        """Sources whose fetch the user cancelled. They are not due until the user requests a sync."""
        self._full_pass_times: dict[int, float] = {}
        self._quick_pass_times: dict[int, float] = {}
        self._retries: dict[int, tuple[float, float]] = {}
        """By source id, the time of the last connection failure and the delay that followed, in seconds."""
        self._throttled_until: dict[int, float] = {}
        self._reported_categories: dict[int, str] = {}
        """By source id, the `_categorize_failure` key of the last reported failure."""
        self._backoff_seconds, self._backoff_until = 0.0, -float("inf")

    def get_due_sources(self, sources: Iterable[Source]) -> list[Source]:
        """Return the `sources` that are due for a sync pass and are neither paused nor throttled."""
        current_time = self.clock()
        if current_time < self._backoff_until:
            return []
        enabled_sources = (
            source
            for source in sources
            if source.id not in self.paused_source_ids
            and self._throttled_until.get(source.id, current_time) <= current_time
        )
        return [
            source
            for source in enabled_sources
            if min(
                self._full_pass_times.get(source.id, current_time),
                self._quick_pass_times.get(source.id, current_time + 1),
            )
            <= current_time
        ]

    def begin_pass(self, source_id: int) -> bool:
        """Clear the quick pass request of `source_id`, and return whether a quick pass suffices."""
        self._quick_pass_times.pop(source_id, None)
        return self._full_pass_times.get(source_id, 0) > self.clock()

    def request_quick_pass(self, source_id: int) -> None:
        """Make `source_id` due immediately, for example because its server announced a change."""
        self._quick_pass_times[source_id] = self.clock()

    def record_connection_loss(self, source_id: int) -> None:
        """Schedule a quick pass of `source_id` after an exponentially growing delay."""
        current_time = self.clock()
        last_failure_time, delay = self._retries.get(source_id, (-float("inf"), 0))
        is_consecutive = current_time - last_failure_time < 2 * delay + 5
        delay = min(1.5 * delay, MAX_RETRY_SECONDS) if is_consecutive else MIN_RETRY_SECONDS
        self._retries[source_id] = current_time, delay
        self._quick_pass_times[source_id] = current_time + delay

    def record_system_sleep(self) -> None:
        """Make every source due for a full pass, since `clock` may not advance during system sleep."""
        self._full_pass_times.clear()
        self._retries.clear()

    def record_results(self, results: Sequence[SyncResult]) -> list[tuple[Source, UserError]]:
        """Schedule the next pass of each source in `results`, and return the failures not yet reported."""
        self._backoff_seconds, self._backoff_until = 0.0, -float("inf")
        new_failures = []
        for result in results:
            source, failure = result.source, result.failure
            if isinstance(failure, ThrottledError):
                self._throttled_until[source.id] = self.clock() + failure.retry_after_seconds
            else:
                self._throttled_until.pop(source.id, None)
            if source.is_account and failure and is_transient_error(failure):
                self.record_connection_loss(source.id)
                if not result.is_quick:
                    self._full_pass_times[source.id] = self._quick_pass_times[source.id]
            elif not result.is_quick:
                idle_seconds = (
                    0 if result.import_summary.found else self._idle_time_factor * result.cpu_seconds
                )
                self._full_pass_times[source.id] = self.clock() + max(
                    ACCOUNT_SYNC_INTERVAL_SECONDS if source.is_account else FILE_SYNC_INTERVAL_SECONDS,
                    idle_seconds,
                )
            if failure is None:
                was_temporary = self._reported_categories.get(source.id) in ("transient", "throttled")
                if not result.is_quick or was_temporary:
                    self._reported_categories.pop(source.id, None)
                continue
            category = _categorize_failure(failure)
            if self._reported_categories.get(source.id) != category:
                self._reported_categories[source.id] = category
                new_failures.append((source, failure))
        return new_failures

    def record_library_failure(self) -> bool:
        """Double the backoff of all sources, and return whether this library error is the first in a row."""
        is_first_failure = not self._backoff_seconds
        self._backoff_seconds = min(
            2 * self._backoff_seconds or FILE_SYNC_INTERVAL_SECONDS, MAX_BACKOFF_SECONDS
        )
        self._backoff_until = self.clock() + self._backoff_seconds
        return is_first_failure
