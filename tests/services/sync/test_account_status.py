"""The precedence of the Keep it clean states of an account."""

import pytest

from nbdesk.core.errors import UserError
from nbdesk.network.imap.account import Account
from nbdesk.network.imap.connection import ServerUnavailableError, WrongPasswordError
from nbdesk.presentation.keep_clean_text import format_status_reason
from nbdesk.records.source_settings import AccountSettings, KeepCleanState, SourceSettings
from nbdesk.records.sources import ImportSummary, Source
from nbdesk.services.moves.keep_clean import MoveRateExceededError
from nbdesk.services.sync.account_status import AccountState, get_account_statuses

ENABLED, PAUSED, STOPPED = (
    KeepCleanState(0, 0),
    KeepCleanState(0, 0, paused=True),
    KeepCleanState(0, 0, stopped=True),
)
FOLDERS = ["INBOX", "Junk"]


@pytest.mark.parametrize(
    ("keep_clean", "folders", "sync_error", "has_model", "expected_state"),
    [
        (None, FOLDERS, WrongPasswordError("No"), True, AccountState.OFF),
        (ENABLED, FOLDERS, None, True, AccountState.ON),
        (ENABLED, FOLDERS, MoveRateExceededError("Stale"), True, AccountState.ON),
        (PAUSED, FOLDERS, None, True, AccountState.PAUSED),
        (STOPPED, FOLDERS, MoveRateExceededError("Stopped"), True, AccountState.RATE_EXCEEDED),
        (PAUSED, FOLDERS, WrongPasswordError("No"), True, AccountState.SIGNED_OUT),
        (ENABLED, FOLDERS, ServerUnavailableError("No route"), False, AccountState.UNREACHABLE),
        (ENABLED, FOLDERS, UserError("Over quota"), True, AccountState.SYNC_FAILED),
        (ENABLED, FOLDERS, OSError("Disk full"), True, AccountState.SYNC_FAILED),
        (ENABLED, ["INBOX"], None, True, AccountState.FOLDER_NOT_FETCHED),
        (ENABLED, ["Junk"], None, True, AccountState.FOLDER_NOT_FETCHED),
        (ENABLED, FOLDERS, None, False, AccountState.NO_MODEL),
    ],
)
def test_account_state(keep_clean, folders, sync_error, has_model, expected_state):
    settings = SourceSettings(imap=AccountSettings(Account("h", "u"), folders, "Junk"), keep_clean=keep_clean)
    source = Source(1, "imap://u@h", "u@h", settings, ImportSummary(), {})
    status = get_account_statuses([source], {1: sync_error}, has_model=has_model)[1]
    assert status.state == expected_state
    assert bool(format_status_reason(status)) == (expected_state not in (AccountState.ON, AccountState.OFF))
