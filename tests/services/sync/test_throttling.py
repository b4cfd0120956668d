"""A server that asks to retry later, during a fetch or a move."""

from collections.abc import Iterator

import pytest

from nbdesk.core.enums import Label
from nbdesk.library.library import Library
from nbdesk.network.imap.connection import ImapCommandError, ThrottledError
from nbdesk.network.imap.throttling import MAX_BACKOFF_SECONDS, MAX_TEMPORARY_FAILURE_SECONDS, Backoff
from nbdesk.presentation.move_text import format_interrupted_move
from nbdesk.services.moves import move_execution
from nbdesk.services.sync.scheduler import SyncScheduler
from tests.services.sync.imap_account import ImapAccount
from tests.support.dovecot_user import DovecotUser, make_numbered_message
from tests.support.mail_builders import get_labels_by_id
from tests.support.outlook_imitation import THROTTLED_RESPONSE, OutlookImitation

pytestmark = pytest.mark.imap


@pytest.fixture
def outlook(imap_user: DovecotUser) -> Iterator[OutlookImitation]:
    with OutlookImitation(imap_user) as imitation:
        yield imitation


@pytest.fixture
def imap_account(library: Library, imap_user: DovecotUser, outlook: OutlookImitation) -> ImapAccount:
    return ImapAccount(library, imap_user, outlook.account.port)


def advance_clock(imap_account: ImapAccount, seconds: float) -> None:
    backoff = imap_account.credential_store.get_backoff(imap_account.settings.account)
    current_time = backoff.clock() + seconds
    backoff.clock = lambda: current_time


@pytest.mark.parametrize(
    ("response", "expected_delay"),
    [
        (THROTTLED_RESPONSE, 299.91),
        (b"BAD Request is throttled. Suggested Backoff Time: 89117 milliseconds\r\n* BYE Closed", 89.117),
        (b"NO [UNAVAILABLE] Backend down", 30),
        (b"NO [LIMIT] Rate limit hit", 30),
        (b"NO [INUSE] Mailbox in use", 30),
    ],
)
def test_a_fetch_stops_at_the_first_throttled_command_and_resumes(
    imap_account: ImapAccount, outlook: OutlookImitation, response: bytes, expected_delay: float
) -> None:
    imap_account.user.add_messages("INBOX", map(make_numbered_message, range(10, 30)))
    outlook.start_throttling(b"BODY.PEEK", response)
    result = imap_account.run_sync()
    assert isinstance(result.failure, ThrottledError)
    assert result.failure.retry_after_seconds == pytest.approx(expected_delay)
    assert (len(outlook.throttled_commands), result.import_summary.failed) == (1, 0)
    outlook.stop_throttling()
    advance_clock(imap_account, 300)
    assert imap_account.run_sync().import_summary.imported == 20


def test_nothing_is_sent_or_scheduled_during_the_suggested_delay(
    imap_account: ImapAccount, outlook: OutlookImitation
) -> None:
    outlook.start_throttling(b"LIST")
    scheduler, result = SyncScheduler(lambda: 0), imap_account.run_sync()
    assert "Try again in 5 minutes" in str(result.failure)
    assert scheduler.record_results([result])
    outlook.commands.clear()
    advance_clock(imap_account, 200)
    assert "Try again in 2 minutes" in str(imap_account.run_sync().failure)
    assert outlook.commands == []
    scheduler.request_quick_pass(imap_account.source.id)
    scheduler.record_system_sleep()
    scheduler.clock = lambda: 299
    assert scheduler.get_due_sources([imap_account.source]) == []
    scheduler.clock = lambda: 300
    assert scheduler.get_due_sources([imap_account.source]) == [imap_account.source]


@pytest.mark.parametrize("is_executed", [False, True])
def test_a_throttled_move_keeps_its_journal_and_is_finished_later(
    imap_account: ImapAccount, library: Library, outlook: OutlookImitation, is_executed: bool
) -> None:
    imap_account.label_messages(Label.SPAM, 1, 3)
    labels = get_labels_by_id(library)
    outlook.start_throttling(b"UID MOVE", after=is_executed)
    with pytest.raises(ThrottledError, match="The move was interrupted"):
        imap_account.execute_move()
    assert len(outlook.throttled_commands) == 1 and move_execution.list_moves(library)[0].is_interrupted
    outlook.stop_throttling()
    advance_clock(imap_account, 300)
    assert "Finished an interrupted move of 2 messages" in format_interrupted_move(
        imap_account.run_sync().interrupted_move
    )
    assert (imap_account.list_numbers("Junk"), get_labels_by_id(library)) == ([1, 3, 6, 7], labels)
    imap_account.revert_last_move()
    assert imap_account.read_server_state() == imap_account.initial_state


def test_persistent_response_code_becomes_command_error(
    imap_account: ImapAccount, outlook: OutlookImitation
) -> None:
    for expected_type in (ThrottledError, ImapCommandError):
        outlook.stop_throttling()
        outlook.start_throttling(b'EXAMINE "Junk"', b"NO [INUSE] Mailbox in use")
        assert isinstance(imap_account.run_sync().failure, expected_type)
        advance_clock(imap_account, MAX_TEMPORARY_FAILURE_SECONDS)


def test_delays_double_reset_and_are_capped() -> None:
    current_time, delays = 0.0, []
    backoff = Backoff(lambda: current_time)
    for _ in range(4):
        delays.append(backoff.record_failure("[UNAVAILABLE] Down"))
        current_time += delays[-1]
    backoff.record_success()
    assert (delays, backoff.record_failure("[UNAVAILABLE] Down")) == ([30, 30, 60, 120], 30)
    assert backoff.record_failure(f"Suggested Backoff Time: {'9' * 5000} milliseconds") == MAX_BACKOFF_SECONDS


def test_a_fixed_limit_is_not_temporary() -> None:
    assert not Backoff().is_temporary_code("[LIMIT] A message can have 32 flags")
