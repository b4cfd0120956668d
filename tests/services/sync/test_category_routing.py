"""Routing new mail to folders by predicted category, and learning from corrections."""

import random

import pytest

from nbdesk.core.enums import Label
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.services.accounts.account_registry import get_folder_ids
from nbdesk.services.labels import categories, labelling
from nbdesk.services.moves import folder_routing, move_execution
from tests.services.sync.test_keep_clean import KeepCleanAccount
from tests.support.mail_builders import (
    HAM_WORDS,
    SPAM_WORDS,
    build_message,
    generate_message,
    get_labels_by_id,
    train_and_save,
)
from tests.support.sync_helpers import find_id_by_subject

pytestmark = pytest.mark.imap
TOPIC_WORDS = {
    "Bill": "invoice amount due meter reading tariff quarter statement balance debit kilowatt supply",
    "Trip": "flight gate boarding seat luggage hotel arrival departure platform passport terminal ticket",
    "Chess": "gambit bishop rook endgame opening castle pawn knight checkmate tournament rating board",
}


def generate_topic_message(topic, number, sender=None, extra_text=""):
    """Return a raw message of words from `topic` plus `extra_text`, seeded by `topic` and `number`."""
    rng = random.Random(f"{topic}{number}")
    words = rng.choices(TOPIC_WORDS[topic].split(), k=16) + rng.choices(HAM_WORDS.split(), k=5)
    sender = sender or f"desk{number % 4}@{topic.lower()}.example"
    return build_message(f"{topic} {number}", " ".join([*words, extra_text]), sender)


def populate_category_folders(user, bill_count=30):
    """Add `bill_count` messages to Bills and 30 to Trips, and return `user`."""
    user.add_messages("Bills", [generate_topic_message("Bill", number) for number in range(bill_count)])
    user.add_messages("Trips", [generate_topic_message("Trip", number) for number in range(30)])
    return user


class RoutingAccount(KeepCleanAccount):
    """The categories Bills and Trips are linked to their folders, and routing is on for Bills."""

    def __init__(self, library, user, bill_count=30):
        super().__init__(library, populate_category_folders(user, bill_count), "Bills", "Trips")
        self.folder_ids_by_name = get_folder_ids(self.source)
        self.bills_id, self.trips_id = (
            categories.add_category(library, "", self.folder_ids_by_name[folder])
            for folder in ("Bills", "Trips")
        )
        categories.set_routing(library, self.bills_id, True)
        self.enable_keep_clean()
        train_and_save(library)

    def deliver_and_count_routed(self, *raws):
        """Deliver `raws`, run a sync pass, and return the number of routed messages."""
        self.deliver_messages(*raws)
        return self.run_sync().routed_count

    def get_training_class(self, subject):
        """Return the class of the message with `subject` in the category training examples."""
        contents = self.library.refresh_snapshot().contents
        return contents.category_examples.classes[
            contents.message_rows.find_row(find_id_by_subject(self.library, subject))
        ]


@pytest.fixture
def account(library, imap_user):
    return RoutingAccount(library, imap_user)


def test_only_confident_enabled_category_is_routed_and_not_trained_on(
    account: RoutingAccount, library, imap_user
):
    assert library.snapshot.contents.categories == {account.bills_id: "Bills", account.trips_id: "Trips"}
    unrouted_messages = (
        generate_topic_message("Trip", 50),
        generate_topic_message("Chess", 1),
        generate_message(151),
    )
    assert (
        account.deliver_and_count_routed(
            generate_topic_message("Bill", 50),
            *unrouted_messages,
            generate_topic_message("Bill", 51, extra_text=SPAM_WORDS),
        )
        == 1
    )
    assert b"Bill 50" in list(imap_user.fetch_messages("Bills").values())[-1].raw
    assert [account.get_training_class(subject) for subject in ("Bill 1", "Bill 50", "Chess 1")] == [
        account.bills_id,
        -1,
        Label.HAM,
    ]
    assert get_labels_by_id(library) == {}
    folder_routing.add_sender_route(library, account.source.id, ["desk0@bill.example"], "Trips")
    assert (
        account.deliver_and_count_routed(generate_topic_message("Bill", 52)) == 1
        and len(imap_user.fetch_messages("Trips")) == 31
    )


@pytest.mark.parametrize("correction", ["INBOX", "Trips", "History"])
def test_correction_applies_immediately_and_survives_training(account: RoutingAccount, library, correction):
    shop_address = "till@shop.example"
    assert account.deliver_and_count_routed(generate_topic_message("Bill", 50, shop_address)) == 1
    previous_training_key = train_and_save(library).contents.training_key
    if correction == "History":
        move_execution.revert_move(
            library, move_execution.list_moves(library)[0], account.credential_store, Progress()
        )
    else:
        account.move_last_message("Bills", correction)
    assert (
        account.run_sync().routed_count == 0
        and library.snapshot.contents.training_key != previous_training_key
    )
    assert account.get_training_class("Bill 50") == (account.trips_id if correction == "Trips" else Label.HAM)
    assert account.deliver_and_count_routed(generate_topic_message("Bill", 51, shop_address)) == 0
    train_and_save(library)
    assert (
        account.deliver_and_count_routed(generate_topic_message("Bill", 52, shop_address)),
        account.deliver_and_count_routed(generate_topic_message("Bill", 53)),
    ) == (0, 1)


def test_correction_generalizes_to_similar_mail_from_other_senders(account: RoutingAccount, library):
    extra_text = "Switch provider and save: compare our green plans"
    assert (
        account.deliver_and_count_routed(generate_topic_message("Bill", 50, "ann@one.example", extra_text))
        == 1
    )
    account.move_last_message("Bills", "INBOX")
    account.run_sync()
    train_and_save(library)
    assert (
        account.deliver_and_count_routed(generate_topic_message("Bill", 51, "bob@two.example", extra_text))
        == 0
    )
    assert account.deliver_and_count_routed(generate_topic_message("Bill", 52)) == 1


def test_deleting_routed_mail_is_not_a_correction(account: RoutingAccount, imap_user):
    assert account.deliver_and_count_routed(generate_topic_message("Bill", 50)) == 1
    with imap_user.open_client() as client:
        client.select_folder("Bills")
        client.delete_messages(client.search()[-1:])
        client.expunge()
    account.run_sync()
    assert (
        account.get_training_class("Bill 50"),
        account.deliver_and_count_routed(generate_topic_message("Bill", 54)),
    ) == (
        Label.NONE,
        1,
    )


def test_too_few_examples_route_nothing(library, imap_user):
    assert (
        RoutingAccount(library, imap_user, bill_count=9).deliver_and_count_routed(
            generate_topic_message("Bill", 50)
        )
        == 0
    )


def test_category_and_spam_labels_override_folder_but_ham_does_not(account: RoutingAccount, library):
    for subject, label in (("Bill 1", account.trips_id), ("Bill 2", Label.HAM), ("Bill 3", Label.SPAM)):
        labelling.set_labels(library, [find_id_by_subject(library, subject)], label)
    assert [account.get_training_class(f"Bill {number}") for number in (1, 2, 3)] == [
        account.trips_id,
        account.bills_id,
        Label.NONE,
    ]


def test_relinked_category_requires_enabling_and_retraining(account: RoutingAccount, library):
    for folder in ("Trips", "Junk", "INBOX"):
        with pytest.raises(UserError, match="Choose a folder"):
            categories.link_folder(library, account.bills_id, account.folder_ids_by_name[folder])
    categories.remove_category(library, account.trips_id)
    categories.link_folder(library, account.bills_id, account.folder_ids_by_name["Trips"])
    assert not account.source.settings.filed_categories and not library.snapshot.is_model_current
    categories.set_routing(library, account.bills_id, True)
    assert account.deliver_and_count_routed(generate_topic_message("Bill", 50)) == 0
    train_and_save(library)
    assert (
        account.deliver_and_count_routed(generate_topic_message("Bill", 51)),
        account.deliver_and_count_routed(generate_topic_message("Trip", 51)),
    ) == (0, 1)


def test_reopening_without_retraining_keeps_saved_model(account: RoutingAccount, library):
    with type(library)(library.path) as reopened_library:
        train_and_save(reopened_library)
    assert account.deliver_and_count_routed(generate_topic_message("Bill", 50)) == 1
