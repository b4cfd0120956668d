"""Reported behaviours of real providers, simulated by proxies in front of Dovecot."""

import re
import time
import zlib
from collections.abc import Callable

import pytest

from nbdesk.core.enums import Label
from nbdesk.presentation.move_text import format_move_result
from nbdesk.presentation.sync_text import format_sync_result
from nbdesk.records import source_settings
from nbdesk.records.source_settings import AccountSettings
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.fetching import account_fetch
from nbdesk.services.importing import file_import
from nbdesk.services.sync.sync_pass import SyncResult
from tests.services.sync.imap_account import ImapAccount
from tests.support.dovecot_user import make_numbered_message
from tests.support.imap_proxy import ImapProxy, parse_fetch_uid, replace_status_line
from tests.support.sync_helpers import count_messages_by_folder, read_raw_messages, sync_all_sources

pytestmark = pytest.mark.imap


def add_account(library, provider, user, folders=("INBOX", "Junk")) -> Callable[[], SyncResult]:
    """Add the account behind `provider` to `library`, and return a function that runs a sync pass."""
    account_registry.save_account(library, AccountSettings(provider.account, list(folders), "Junk"))
    credential_store = CredentialStore()
    credential_store.set_unverified_secret(provider.account, user.password)
    return lambda: sync_all_sources(library, credential_store)[0]


class WithholdingProxy(ImapProxy):
    """Fails to return the bodies of UIDs 2 and 5 in the Inbox, as `failure_mode` selects."""

    failure_mode = None

    def rewrite_reply(self, lines, command, session):
        if b"EXAMINE" in command:
            session["is_inbox"] = b"INBOX" in command
        failing_indices = [index for index, line in enumerate(lines) if parse_fetch_uid(line) in (2, 5)]
        if not (
            self.failure_mode and session.get("is_inbox") and b"BODY.PEEK" in command and failing_indices
        ):
            return lines
        other_lines = [line for index, line in enumerate(lines) if index not in failing_indices]
        return {
            "no": replace_status_line(other_lines, b"NO [SERVERBUG] Mailbox error 17"),
            "no to all": replace_status_line(lines[-1:], b"NO [SERVERBUG] Mailbox error 17"),
            "omitted": other_lines,
            "nil": [
                *(
                    b"* 1 FETCH (UID %d BODY[] NIL)\r\n" % parse_fetch_uid(lines[index])
                    for index in failing_indices
                ),
                *other_lines,
            ],
            "bye": [*lines[: failing_indices[0]], b"* BYE Internal error\r\n"],
        }[self.failure_mode]


@pytest.mark.parametrize("failure_mode", ["no", "no to all", "omitted", "nil", "bye"])
def test_withheld_message_blocks_no_others_and_is_retried(library, imap_user, failure_mode):
    imap_user.add_messages("INBOX", map(make_numbered_message, range(1, 8)))
    imap_user.add_messages("Junk", [make_numbered_message(9)])
    with WithholdingProxy(imap_user) as provider:
        provider.failure_mode, run_sync = failure_mode, add_account(library, provider, imap_user)
        first_result, second_result = run_sync(), run_sync()
        assert (first_result.failure, first_result.import_summary.imported, first_result.missing_count) == (
            None,
            6,
            2,
        )
        assert format_sync_result(second_result).endswith("no new mail, 2 not handed over by the server")
        issues = file_import.list_import_issues(library, [1])
        assert sorted(issue.position for issue in issues) == ["INBOX, UID 2", "INBOX, UID 5"]
        assert all(("Mailbox error 17" in issue.reason) == failure_mode.startswith("no") for issue in issues)
        provider.failure_mode = None
        assert (run_sync().import_summary.imported, run_sync().missing_count) == (2, 0)
    assert count_messages_by_folder(library) == {"INBOX": 7, "Junk": 1}


class MessageLimitProxy(ImapProxy):
    """Truncates each response to 40 messages."""

    extra_capabilities = b"MESSAGELIMIT=40"
    kept_slice = slice(-40, None)

    def rewrite_reply(self, lines, command, session):
        fetch_lines = [line for line in lines if parse_fetch_uid(line)]
        uids = (
            lines[0].split()[2:]
            if lines[0].startswith(b"* SEARCH")
            else [b"%d" % parse_fetch_uid(line) for line in fetch_lines]
        )
        if len(uids) <= 40:
            return lines
        kept_lines = fetch_lines[self.kept_slice] or [
            b"* SEARCH " + b" ".join(uids[self.kept_slice]) + b"\r\n"
        ]
        response_code = b"[MESSAGELIMIT 40 %s] " % uids[-40] if self.kept_slice.start else b""
        return replace_status_line([*kept_lines, lines[-1]], b"OK " + response_code + b"Done")


@pytest.mark.parametrize("kept_slice", [slice(-40, None), slice(40)], ids=["as specified", "silent"])
def test_truncated_responses_still_fetch_all_messages(library, imap_user, kept_slice):
    imap_user.add_messages("INBOX", map(make_numbered_message, range(130)))
    with MessageLimitProxy(imap_user) as provider:
        provider.kept_slice, run_sync = kept_slice, add_account(library, provider, imap_user)
        assert run_sync().import_summary.imported == 130
        imap_user.add_messages("INBOX", map(make_numbered_message, range(130, 230)))
        assert (run_sync().import_summary.imported, run_sync().missing_count) == (100, 0)
    assert count_messages_by_folder(library) == {"INBOX": 230}


class UidOnlyProxy(ImapProxy):
    """Like Yahoo, shows only a folder's latest three messages until UIDONLY is on, then sends UIDFETCH."""

    extra_capabilities = b"ENABLE UIDONLY"

    def rewrite_command(self, line, session):
        if b"ENABLE UIDONLY" in line:
            session["is_uidonly"] = True
            return line.split()[0] + b" NOOP\r\n"
        return line

    def rewrite_reply(self, lines, command, session):
        if session.get("is_uidonly"):
            return [re.sub(rb"^\* \d+ FETCH \(UID (\d+) ", rb"* \1 UIDFETCH (", line) for line in lines]
        lines = [re.sub(rb"^\* \d+ EXISTS", b"* 3 EXISTS", line) for line in lines]
        return [re.sub(rb"^\* SEARCH.*((?: \d+){3})", rb"* SEARCH\1", line) for line in lines]


def test_uidonly_server_supports_full_fetch_and_moves(library, imap_user):
    with UidOnlyProxy(imap_user) as provider:
        imap_account = ImapAccount(library, imap_user, provider.account.port)
        assert len(read_raw_messages(library)) == 7
        imap_account.label_messages(Label.SPAM, 1)
        assert format_move_result(imap_account.execute_move()) == "Moved 1 spam message to Junk"
        assert not any(
            "BODY" in command for command in provider.commands[provider.commands.index('SELECT "INBOX"') :]
        )


class OvercountingProxy(ImapProxy):
    """Reports 9 EXISTS for a folder with two messages."""

    def rewrite_reply(self, lines, command, session):
        return [line.replace(b"* 2 EXISTS", b"* 9 EXISTS") for line in lines]


def test_counted_but_unlisted_messages_are_reported(library, imap_user):
    imap_user.add_messages("INBOX", [make_numbered_message(1), make_numbered_message(2)])
    with OvercountingProxy(imap_user) as provider:
        assert format_sync_result(add_account(library, provider, imap_user)()).endswith(
            "2 new messages, 7 not handed over by the server"
        )


class GmailIdProxy(ImapProxy):
    """Adds an X-GM-MSGID that is derived from the message's size."""

    extra_capabilities = b"X-GM-EXT-1"

    def rewrite_command(self, line, session):
        return line.replace(b" X-GM-MSGID", b"")

    def rewrite_reply(self, lines, command, session):
        def append_gmail_id(size_match):
            return b"%s X-GM-MSGID %d" % (size_match[0], (1 << 63) + zlib.crc32(size_match[0]))

        return (
            [re.sub(rb"RFC822.SIZE \d+", append_gmail_id, line) for line in lines]
            if b"X-GM-MSGID" in command
            else lines
        )


def test_gmail_downloads_each_message_once_within_daily_quota(library, imap_user, monkeypatch):
    monkeypatch.setattr(account_fetch, "MAX_GMAIL_DAILY_BYTES", 50_000)
    monkeypatch.setattr(account_fetch, "ROUND_ROBIN_MESSAGE_COUNT", 2)
    raw_messages = [make_numbered_message(number, 10_000 + 10 * number) for number in range(10)]
    imap_user.add_messages("INBOX", raw_messages)
    with GmailIdProxy(imap_user) as provider:
        run_sync = add_account(library, provider, imap_user, ["INBOX", "Junk"])
        assert format_sync_result(run_sync()).endswith(
            "6 new messages, 4 left for tomorrow by the provider's daily limit"
        )
        assert sorted(read_raw_messages(library)) == sorted(raw_messages[4:])
        imap_user.add_messages("INBOX", [make_numbered_message(10)])
        assert (run_sync().import_summary.imported, run_sync().postponed_count) == (1, 4)
        tomorrow = time.time() + 26 * 3600
        monkeypatch.setattr(source_settings.time, "time", lambda: tomorrow)
        assert (run_sync().import_summary.imported, run_sync().postponed_count) == (4, 0)
        imap_user.add_messages("Archive", raw_messages)
        provider.downloaded_bytes = 0
        run_sync()
        assert provider.downloaded_bytes < 10_000
    assert count_messages_by_folder(library) == {"INBOX": 11, "Archive": 10}


def test_fetch_is_round_robin_and_newest_first(library, imap_user, monkeypatch):
    monkeypatch.setattr(account_fetch, "ROUND_ROBIN_MESSAGE_COUNT", 2)
    imap_user.add_messages("Archive", map(make_numbered_message, range(20, 24)))
    imap_user.add_messages("INBOX", map(make_numbered_message, range(6)))
    imap_user.add_messages("Junk", map(make_numbered_message, range(10, 14)))
    with ImapProxy(imap_user) as provider:
        add_account(library, provider, imap_user, ["Archive", "INBOX", "Junk"])()
    assert read_raw_messages(library) == list(
        map(make_numbered_message, [4, 5, 12, 13, 22, 23, 2, 3, 10, 11, 20, 21, 0, 1])
    )
