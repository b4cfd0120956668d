"""Intervals, backoff and failure deduplication in `SyncScheduler`."""

from nbdesk.core.errors import UserError
from nbdesk.network.imap.account import Account
from nbdesk.records.source_settings import AccountSettings, SourceSettings
from nbdesk.records.sources import ImportSummary, Source
from nbdesk.services.importing.watching.source_watching import SourceMissingError
from nbdesk.services.sync.scheduler import SyncScheduler
from nbdesk.services.sync.sync_pass import SyncResult

WATCHED_SOURCE = Source(1, "/mail", "mail", SourceSettings(watch=True), ImportSummary(), {})
ACCOUNT_SETTINGS = AccountSettings(Account("localhost", "jo"), ["INBOX"], None)
ACCOUNT_SOURCE = Source(2, "imap://jo", "jo", SourceSettings(imap=ACCOUNT_SETTINGS), ImportSummary(), {})


def list_due_names(scheduler: SyncScheduler, seconds):
    scheduler.clock = lambda: seconds
    return [source.name for source in scheduler.get_due_sources([WATCHED_SOURCE, ACCOUNT_SOURCE])]


def test_each_source_has_its_own_interval():
    scheduler = SyncScheduler()
    assert list_due_names(scheduler, 0) == ["mail", "jo"]
    scheduler.record_results([SyncResult(source=WATCHED_SOURCE), SyncResult(source=ACCOUNT_SOURCE)])
    assert [list_due_names(scheduler, seconds) for seconds in (29, 30, 300)] == [[], ["mail"], ["mail", "jo"]]
    scheduler.record_results([SyncResult(source=WATCHED_SOURCE, cpu_seconds=5)])
    scheduler.paused_source_ids.add(ACCOUNT_SOURCE.id)
    assert [list_due_names(scheduler, seconds) for seconds in (399, 400)] == [[], ["mail"]]


def test_library_failure_is_reported_once_and_backs_off():
    scheduler = SyncScheduler(lambda: 0)
    assert [scheduler.record_library_failure() for _ in range(3)] == [True, False, False]
    assert [list_due_names(scheduler, seconds) for seconds in (119, 120)] == [[], ["mail", "jo"]]
    scheduler.record_results([])
    assert scheduler.record_library_failure()


def test_failure_is_reported_again_after_success_or_different_failure():
    scheduler = SyncScheduler()
    failures = [SourceMissingError("a"), SourceMissingError("b"), UserError("c"), None, UserError("c")]
    reported_flags = [
        bool(scheduler.record_results([SyncResult(source=WATCHED_SOURCE, failure=failure)]))
        for failure in failures
    ]
    assert reported_flags == [True, False, True, False, True]
