"""The effective state of Keep it clean for each account, as Overview, the tray and the dialog show it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from nbdesk.core.errors import UserError
from nbdesk.records.sources import Source
from nbdesk.services.moves import keep_clean
from nbdesk.services.sync.scheduler import is_authentication_error, is_transient_error


class AccountState(Enum):
    """The effective state of Keep it clean for one account."""

    OFF = auto()
    ON = auto()
    PAUSED = auto()
    RATE_EXCEEDED = auto()
    SIGNED_OUT = auto()
    UNREACHABLE = auto()
    SYNC_FAILED = auto()
    FOLDER_NOT_FETCHED = auto()
    NO_MODEL = auto()


@dataclass(frozen=True)
class AccountStatus:
    """An account with its `AccountState`."""

    source: Source = field(compare=False)
    state: AccountState
    error_text: str = ""
    """The message of the error that caused `state`, if it is more specific than `state`."""


def get_account_statuses(
    sources: Iterable[Source], sync_errors: Mapping[int, Exception | None], *, has_model: bool
) -> dict[int, AccountStatus]:
    """Return each account's status by source id. `sync_errors` has the error of each one's latest sync."""
    return {
        source.id: _get_status(source, sync_errors.get(source.id), has_model)
        for source in sources
        if source.is_account
    }


def _get_status(source: Source, sync_error: Exception | None, has_model: bool) -> AccountStatus:
    """If several states apply, return the one that must be remedied first."""
    settings = source.settings.keep_clean
    if settings is None:
        return AccountStatus(source, AccountState.OFF)
    if isinstance(sync_error, UserError) and is_authentication_error(sync_error):
        return AccountStatus(source, AccountState.SIGNED_OUT)
    try:
        keep_clean.check_folders(source)
    except UserError as error:
        return AccountStatus(source, AccountState.FOLDER_NOT_FETCHED, str(error))
    if settings.stopped:
        return AccountStatus(source, AccountState.RATE_EXCEEDED)
    if settings.paused:
        return AccountStatus(source, AccountState.PAUSED)
    if isinstance(sync_error, UserError) and is_transient_error(sync_error):
        return AccountStatus(source, AccountState.UNREACHABLE)
    if not has_model:
        return AccountStatus(source, AccountState.NO_MODEL)
    # A `MoveRateExceededError` is stale once `settings.stopped` is False.
    if sync_error is None or isinstance(sync_error, keep_clean.MoveRateExceededError):
        return AccountStatus(source, AccountState.ON)
    return AccountStatus(
        source, AccountState.SYNC_FAILED, str(sync_error) if isinstance(sync_error, UserError) else ""
    )
