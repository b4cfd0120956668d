"""Keep it clean classifies all delivered mail, and no mail that the user moved to the Inbox."""

import pytest

from nbdesk.core.enums import Label
from nbdesk.core.progress import Progress
from nbdesk.presentation.sync_text import format_sync_result
from nbdesk.services.labels import labelling
from nbdesk.services.moves import keep_clean_setup
from nbdesk.storage import derived
from tests.services.sync.test_keep_clean import KeepCleanAccount
from tests.support.imitations import parametrize_providers
from tests.support.mail_builders import generate_message, train_and_save
from tests.support.sync_helpers import find_id_by_subject

pytestmark = pytest.mark.imap


@pytest.fixture
def account(library, imap_user):
    imap_user.add_messages("Trash", [generate_message(300)])
    imap_user.add_messages("Unfetched", [generate_message(303)])
    account = KeepCleanAccount(library, imap_user)
    account.enable_keep_clean()
    return account


def expunge_last_message(account: KeepCleanAccount, folder):
    with account.user.open_client() as client:
        client.select_folder(folder)
        client.delete_messages(client.search()[-1:])
        client.expunge()


@parametrize_providers("dovecot", "outlook")
@pytest.mark.parametrize("folder", ["Trash", "Unfetched"])
def test_mail_moved_in_from_an_unfetched_folder_stays(account: KeepCleanAccount, folder):
    account.deliver_messages(generate_message(153), folder=folder)
    account.run_sync()
    account.move_last_message(folder, "INBOX")
    account.move_last_message(folder, "INBOX")
    account.deliver_messages(generate_message(156))
    account.run_sync()
    assert account.junked_numbers == [156]


def test_mail_rescued_by_copy_and_deleted_flag_stays(account: KeepCleanAccount):
    account.deliver_messages(generate_message(153), folder="Junk")
    with account.user.open_client() as client:
        client.select_folder("Junk")
        uids = client.search()[-1:]
        client.copy(uids, "INBOX")
        client.delete_messages(uids)
    account.deliver_messages(generate_message(156))
    assert (account.run_sync().junked_count, account.junked_numbers) == (1, [153, 156])


@parametrize_providers("dovecot", "outlook")
def test_uid_gap_in_junk_does_not_exempt_new_spam(account: KeepCleanAccount):
    account.deliver_messages(generate_message(153), generate_message(156), folder="Junk")
    expunge_last_message(account, "Junk")
    account.deliver_messages(generate_message(159), generate_message(162))
    assert account.run_sync().junked_count == 2


def test_unseen_rescue_is_recognized_by_its_arrival_order(account: KeepCleanAccount):
    account.deliver_messages(generate_message(153), generate_message(156), folder="Junk", age_seconds=7200)
    account.deliver_messages(
        generate_message(159), generate_message(162), generate_message(165), age_seconds=3600
    )
    account.move_last_message("Junk", "INBOX")
    account.move_last_message("Junk", "INBOX")
    account.deliver_messages(generate_message(168))
    account.run_sync()
    # One of the three older deliveries could also be a rescued message, so it stays.
    assert len(account.junked_numbers) == 3 and {168} < set(account.junked_numbers) < {159, 162, 165, 168}


def test_spam_that_arrives_without_a_classifier_is_classified_later(library, account: KeepCleanAccount):
    with library.write() as connection:
        derived.delete_other_kinds(connection, set())
    account.deliver_messages(generate_message(153))
    assert format_sync_result(account.run_sync()).endswith(
        "1 new message, 1 to be judged once there is a model"
    )
    train_and_save(library)
    assert (account.run_sync().junked_count, account.junked_numbers) == (1, [153])


def test_enabling_moves_exactly_the_previewed_mail(library, account: KeepCleanAccount):
    keep_clean_setup.set_state(library, account.source.id, None, Progress())
    account.deliver_messages(generate_message(153), generate_message(156))
    account.deliver_messages(generate_message(159), flags=[r"\Seen"])
    account.run_sync()
    labelling.set_labels(library, [find_id_by_subject(library, "Offer 156")], Label.HAM)
    labelling.set_labels(
        library, [find_id_by_subject(library, f"Offer {number}") for number in (150, 153, 159)], Label.SPAM
    )
    train_and_save(library)
    previewed_ids = keep_clean_setup.find_pending_spam(library, account.source, Progress(), include_old=True)
    assert sorted(previewed_ids) == [
        find_id_by_subject(library, "Offer 150"),
        find_id_by_subject(library, "Offer 153"),
    ]
    account.enable_keep_clean(previewed_ids)
    account.run_sync()
    assert sorted(account.junked_numbers) == [150, 153]


def test_restored_spam_is_not_previewed_for_a_move(library, account: KeepCleanAccount):
    account.move_last_message("Trash", "INBOX")
    account.run_sync()
    train_and_save(library)
    previewed_ids = keep_clean_setup.find_pending_spam(library, account.source, Progress(), include_old=True)
    assert previewed_ids == [find_id_by_subject(library, "Offer 150")]
