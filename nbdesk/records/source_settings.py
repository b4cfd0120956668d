"""The settings and persistent state of a source. Field names are JSON keys in the library file."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Literal

import msgspec

from nbdesk.mailboxes.readers.tables.table_options import ColumnMapping, DateOrder
from nbdesk.network.imap.account import Account

LabelMode = Literal["spam", "ham", "folders"]
"""One label for all messages or, with "folders", the label that each folder's name implies."""


@dataclass(frozen=True)
class AccountSettings:
    """The IMAP settings of a source. `folders` and `junk` are folder names on the server."""

    account: Account
    folders: Sequence[str]
    junk: str | None
    since: date | None = None
    """Mail that arrived before this date is not fetched."""


@dataclass(frozen=True)
class RollingDailyCounter:
    """An immutable counter over a sliding window of 24 hours."""

    by_hour: Mapping[int, int] = field(default_factory=dict)
    """The amounts, keyed by hours since the Unix epoch."""

    def _get_recent_amounts(self) -> dict[int, int]:
        return {
            hour: amount for hour, amount in self.by_hour.items() if abs(_get_current_hour() - hour) <= 24
        }

    @property
    def total(self) -> int:
        return sum(self._get_recent_amounts().values())

    def add_amount(self, amount: int) -> RollingDailyCounter:
        """Return a copy with `amount` added to the current hour, and without the expired hours."""
        recent_amounts, hour = self._get_recent_amounts(), _get_current_hour()
        return RollingDailyCounter(recent_amounts | {hour: recent_amounts.get(hour, 0) + amount})


def _get_current_hour() -> int:
    return int(time.time()) // 3600


@dataclass(frozen=True)
class KeepCleanState:
    """The state of Keep it clean for an account that has it enabled."""

    usual_share: float
    """The fraction of the account's mail that was spam when the user enabled Keep it clean."""
    usual_daily: float
    """The number of spam messages per day at that time."""
    judged: RollingDailyCounter = field(default_factory=RollingDailyCounter)
    """The number of messages classified in the last 24 hours."""
    moved: RollingDailyCounter = field(default_factory=RollingDailyCounter)
    stopped: bool = False
    """The move rate limit was exceeded, and no mail is moved until the user responds."""
    paused: bool = False


@dataclass(frozen=True)
class SourceSettings:
    """The contents of the `settings` column of a source."""

    label: LabelMode | None = None
    folder_labels: Mapping[str, str] = field(default_factory=dict)
    """The label's name for individual folders. It overrides `label`."""
    columns: Mapping[str, ColumnMapping] = field(default_factory=dict)
    """The column mappings that the user corrected, by the path of the table file."""
    watch: bool = False
    loose: bool = False
    """The source's files were selected individually from a directory that may contain others."""
    imap: AccountSettings | None = None
    listed: Sequence[str] = ()
    """The names of all the account's folders at the last sync pass, including those that are not fetched."""
    downloaded: RollingDailyCounter = field(default_factory=RollingDailyCounter)
    """The bytes downloaded from a provider that has a daily limit."""
    keep_clean: KeepCleanState | None = None
    filed_senders: Mapping[str, int] = field(default_factory=dict)
    """The id of the folder to which Keep it clean routes new mail, by sender key."""
    filed_categories: Sequence[int] = ()
    """The categories whose new mail Keep it clean routes to their linked folders."""
    date_orders: Mapping[str, DateOrder] = field(default_factory=dict)
    """The order of day and month that the user chose, by the path of a table file or a directory of them."""

    def to_json(self) -> Any:
        """Return the settings as JSON-compatible built-in types."""
        return msgspec.to_builtins(self, enc_hook=str)

    @classmethod
    def from_json(cls, settings_json: Any) -> SourceSettings:
        """Deserialize the output of `to_json`."""
        return msgspec.convert(settings_json, cls, str_keys=True, dec_hook=lambda _, path: Path(path))
