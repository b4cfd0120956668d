"""Keep it clean: automatic moves of new spam, its exemptions and the move rate limit."""

from datetime import UTC, datetime, timedelta

import pytest

from nbdesk.core.enums import FolderHint, Label, LabelOrigin
from nbdesk.core.progress import Progress
from nbdesk.presentation.keep_clean_text import format_keep_clean_preview
from nbdesk.presentation.sync_text import format_sync_result
from nbdesk.records.source_settings import AccountSettings
from nbdesk.records.sources import Source
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.labels import sender_rule_edits
from nbdesk.services.moves import keep_clean_setup, move_execution, move_journal
from nbdesk.services.moves.keep_clean import MoveRateExceededError
from nbdesk.services.sync.sync_pass import SyncResult
from tests.support.mail_builders import build_message, generate_message, get_labels_by_id, train_and_save
from tests.support.month_simulation import MonthSimulation
from tests.support.sync_helpers import add_presorted_messages, find_id_by_subject, sync_all_sources

pytestmark = pytest.mark.imap


class KeepCleanAccount:
    """A fetched account with presorted mail and a trained classifier. Keep it clean is initially off."""

    def __init__(self, library, user, *extra_folders):
        self.library, self.user, self.credential_store = library, user, CredentialStore()
        add_presorted_messages(user)
        user.add_messages("Sent", [build_message("Hello", To="pal@example.org")])
        account_registry.save_account(
            library, AccountSettings(user.account, ["INBOX", "Junk", "Sent", *extra_folders], "Junk")
        )
        self.credential_store.set_unverified_secret(user.account, user.password)
        self.run_sync()
        self.preview = keep_clean_setup.compute_preview(library, train_and_save(library), self.source)

    @property
    def source(self) -> Source:
        return self.library.refresh_snapshot().contents.sources[0]

    def run_sync(self) -> SyncResult:
        return sync_all_sources(self.library, self.credential_store)[0]

    def enable_keep_clean(self, approved_message_ids=()):
        keep_clean_setup.set_state(
            self.library, self.source.id, self.preview.state, Progress(), approved_message_ids
        )

    def deliver_messages(self, *raws, folder="INBOX", flags=(), age_seconds=0):
        with self.user.open_client() as client:
            for raw in raws:
                client.append(folder, raw, flags, datetime.now(UTC) - timedelta(seconds=age_seconds))

    def move_last_message(self, origin, destination):
        """Move the last message of `origin` to `destination` as another mail client would."""
        with self.user.open_client() as client:
            client.select_folder(origin)
            client.move(client.search()[-1:], destination)

    @property
    def junked_numbers(self):
        """The numbers of the messages in Junk other than the 50 presorted ones."""
        new_messages = list(self.user.fetch_messages("Junk").values())[50:]
        return [int(message.raw.partition(b"Subject: ")[2].split()[1]) for message in new_messages]


@pytest.fixture
def account(library, imap_user):
    return KeepCleanAccount(library, imap_user)


def generate_message_from(sender, number):
    """Return generated message `number` with its From header replaced by `sender`."""
    return b"From: " + sender + b"\n" + generate_message(number).partition(b"\n")[2]


def test_only_new_spam_is_moved_and_only_once_enabled(library, account: KeepCleanAccount):
    assert format_keep_clean_preview(account.preview).endswith(
        "101 messages outside Junk, it would have moved 1. Of the 50 in Junk, it would have caught 50."
    )
    account.deliver_messages(generate_message(153))
    assert not account.run_sync().junked_count
    account.enable_keep_clean()
    account.deliver_messages(
        generate_message(156), generate_message(157), build_message("Unclear 1", "Zebra.")
    )
    account.deliver_messages(generate_message(159), flags=[r"\Seen"])
    assert format_sync_result(account.run_sync()).endswith("4 new messages, 1 moved to Junk")
    assert account.junked_numbers == [156]
    snapshot = library.snapshot
    assert (
        snapshot.message_folders.training_hints[-4:].tolist() == [FolderHint.NONE] * 4
        and get_labels_by_id(library) == {}
    )
    (move,) = move_execution.list_moves(library)
    move_execution.revert_move(library, move, account.credential_store, Progress())
    assert (account.run_sync().junked_count, account.junked_numbers, get_labels_by_id(library)) == (0, [], {})


def test_spam_from_correspondents_stays_unless_it_has_a_warning(library, account: KeepCleanAccount):
    account.enable_keep_clean()
    for sender in ("pal@example.org", "new@example.org"):
        sender_rule_edits.set_rule(library, sender, Label.SPAM)
    account.deliver_messages(build_message("Hello", To="new@example.org"), folder="Sent")
    link = b'<a href="https://pay.invalid/">https://www.bank.example.com/</a> '
    forged_message = b"Content-Type: text/html\n" + generate_message_from(b"pal@example.org", 159).replace(
        b"\n\n", b"\n\n" + link
    )
    account.deliver_messages(
        generate_message_from(b"pal@example.org", 153),
        generate_message_from(b"new@example.org", 156),
        forged_message,
    )
    account.run_sync()
    assert account.junked_numbers == [159]


def test_rescued_mail_stays_even_if_never_fetched_from_junk(library, account: KeepCleanAccount):
    account.enable_keep_clean()
    account.deliver_messages(generate_message(153))
    account.run_sync()
    account.move_last_message("Junk", "INBOX")
    account.run_sync()
    assert get_labels_by_id(library) == {
        find_id_by_subject(library, "Offer 153"): (Label.HAM, LabelOrigin.MOVED)
    }
    account.deliver_messages(generate_message(156), folder="Junk", age_seconds=60)
    account.move_last_message("Junk", "INBOX")
    assert (
        account.run_sync().import_summary.imported,
        account.run_sync().junked_count,
        account.junked_numbers,
    ) == (
        1,
        0,
        [],
    )


def test_mail_left_beside_moved_spam_is_implicit_ham_with_zero_hint_weight(
    library, account: KeepCleanAccount
):
    account.enable_keep_clean()
    account.deliver_messages(generate_message(151))
    account.deliver_messages(generate_message(154), flags=[r"\Seen"])
    account.run_sync()
    account.move_last_message("INBOX", "Junk")
    account.deliver_messages(generate_message(155))
    account.run_sync()
    snapshot = train_and_save(library)
    assert snapshot.message_folders.training_hints[-3:].tolist() == [
        FolderHint.IMPLICIT_HAM,
        FolderHint.JUNK,
        FolderHint.NONE,
    ]
    assert (
        snapshot.training_result.supervision.weak_labels[-3],
        snapshot.training_result.model.hint_weights[FolderHint.IMPLICIT_HAM],
    ) == (
        Label.HAM,
        0,
    )


def test_rescue_between_crash_and_next_sync_is_preserved(account: KeepCleanAccount, monkeypatch):
    def execute_and_crash(*arguments):
        execute_uid_move(*arguments)
        raise KeyboardInterrupt

    account.enable_keep_clean()
    account.deliver_messages(generate_message(153))
    execute_uid_move = move_journal.execute_uid_move
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(move_journal, "execute_uid_move", execute_and_crash)
        account.run_sync()
    account.move_last_message("Junk", "INBOX")
    assert (account.run_sync().junked_count, account.junked_numbers) == (0, [])


@pytest.mark.parametrize("is_approved", [True, False])
def test_rate_limit_stops_moves_until_user_reenables(library, account: KeepCleanAccount, is_approved):
    account.enable_keep_clean()
    account.deliver_messages(*map(generate_message, range(300, 390)))
    assert account.run_sync().junked_count == 30
    account.enable_keep_clean()
    account.deliver_messages(*map(generate_message, range(600, 690, 3)))
    assert all(isinstance(account.run_sync().failure, MoveRateExceededError) for _ in range(2))
    pending_ids = keep_clean_setup.find_pending_spam(library, account.source, Progress(), include_old=False)
    assert (len(account.junked_numbers), len(pending_ids)) == (30, 30)
    account.enable_keep_clean(pending_ids if is_approved else ())
    account.deliver_messages(generate_message(900))
    assert account.run_sync().junked_count == 30 * is_approved + 1


def test_rejected_move_is_retried_on_next_sync(account: KeepCleanAccount):
    account.enable_keep_clean()
    account.deliver_messages(generate_message(153))
    account.user.set_rights("Junk", "lr")
    assert "1 new message could not be moved" in str(account.run_sync().failure)
    account.user.set_rights("Junk", "lrwstie")
    assert account.run_sync().junked_count == 1


def test_new_ham_in_junk_is_reported_once(library, account: KeepCleanAccount):
    account.enable_keep_clean()
    account.deliver_messages(generate_message(151), generate_message(153), folder="Junk")
    assert account.run_sync().ham_in_junk_ids == [find_id_by_subject(library, "Note 151")]
    assert account.run_sync().ham_in_junk_ids == []


def test_month_simulation_with_disconnects_kills_and_user_errors(imap_user, tmp_path):
    # From number 150 on, every 40th label is inverted, so that the simulated user has errors to correct.
    labelled_messages = [
        (generate_message(number), (number % 3 == 0) != (number >= 150 and number % 40 == 0))
        for number in range(330)
    ]
    result = MonthSimulation(
        imap_user, tmp_path / "month.nbdesk", labelled_messages, presorted_count=150
    ).run(days=6, fault_probability=0.6, accident_probability=0.7)
    assert result.kill_count and result.disconnect_count and result.accident_count
    assert (result.missing_or_duplicate_count, result.reverted_correction_count, result.rate_limit_count) == (
        0,
        0,
        0,
    )
    assert result.true_positive_count >= 0.9 * result.spam_count and result.false_positive_count <= 1
