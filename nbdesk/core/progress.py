"""Progress reporting and cancellation for long-running jobs."""

import time
from dataclasses import dataclass, field


class CancelledError(Exception):
    """The user cancelled the job. Changes that it had committed remain."""


@dataclass
class Progress:
    """The state of a job, written by its worker thread and read by the GUI or the command line."""

    text: str = ""
    done: int = 0
    total: int = 0
    """In the same unit as `done`; 0 while it is unknown."""
    is_cancelled: bool = False
    start_time: float = field(default_factory=time.monotonic)

    def begin_stage(self, text: str, total: int = 0) -> None:
        """Start a stage with the description `text` and `total` units of work, resetting `done`."""
        self.text, self.done, self.total, self.start_time = text, 0, total, time.monotonic()

    def cancel(self) -> None:
        self.is_cancelled = True

    def check_cancelled(self) -> None:
        """Raise `CancelledError` if the job has been cancelled."""
        if self.is_cancelled:
            raise CancelledError

    def advance(self, amount: int = 1) -> None:
        """Add `amount` to `done`, or raise `CancelledError` if the job has been cancelled."""
        self.check_cancelled()
        self.done += amount

    @property
    def fraction(self) -> float | None:
        """The completed fraction, from 0 to 1, or None if `total` is unknown."""
        return min(self.done / self.total, 1) if self.total else None

    @property
    def remaining_time_text(self) -> str:
        """The estimated remaining time for display, or "" until there is enough data for an estimate."""
        elapsed_seconds, fraction = time.monotonic() - self.start_time, self.fraction
        if not fraction or elapsed_seconds < 1.5:
            return ""
        remaining_seconds = elapsed_seconds * (1 - fraction) / fraction
        return (
            f"about {remaining_seconds / 60:.0f} min left"
            if remaining_seconds > 90
            else f"about {max(remaining_seconds, 1):.0f} s left"
        )
