"""The warning that a name or a domain imitates an established sender."""

import pytest

from nbdesk.core.enums import Label
from nbdesk.mail.parser import parse_message
from nbdesk.phishing.imitation import Imitation, imitation_of, sender_of
from nbdesk.services.labels import labelling
from tests.support.forged_mail import (
    FRIEND_SENDER,
    SHOP_SENDER,
    build_sender_history,
    build_shop_message,
    get_warning_types,
    import_mailbox_and_train,
)
from tests.support.mail_builders import import_raw_messages, train_and_save

FORGER = "Bookshop <orders@b00kshop.example>"


@pytest.mark.parametrize(
    "sender",
    [
        FORGER,
        "Orders <a@bookshоp.example>",
        "Orders <a@xn--bookshp-fjg.example>",
        "Orders <a@böokshop.example>",
        "Orders <a@book-shop.example>",
        "Orders <orders@book\u200bshop.example>",
        "Orders <orders@ｂookshop.example>",
        "orders@bookshpo.example",
        "news@boookshop.example",
        "orders@bookshap.example",
        "Help <a@greenbarrovv.example>",
        "Lee <a@bookshop.example.evil.invalid>",
        "Lee <a@www.parcels.com-track.invalid>",
        "Lee <a@parcels-com.invalid>",
        "Lee <a@bookshop-security.invalid>",
        "Gwen Tolliver <gwen@tol1iver.example>",
        "Gwen Tolliver <g.t@tolliwer.example>",
        "Tom Reed <tom@gmai1.com>",
        "Tom Reed <tom@gmail.co>",
        "Bookshop <a@evil.invalid>",
        "Bookshop <orders@bookshop.invalid>",
        "Bookshop <bookshop@freepost.example>",
        "BOOK SHOP Customer Service <a@evil.invalid>",
        "Bооkshop <a@evil.invalid>",
        "𝐁𝐨𝐨𝐤𝐬𝐡𝐨𝐩 <a@evil.invalid>",
        "Book\u200bshop <a@evil.invalid>",
        "Green Barrow <greenbarrow@gmail.com>",
        "Parcels <a@parcels.co>",
        "Bank of Weir <a@evil.invalid>",
        "First Mutual <a@evil.invalid>",
        '"bookshop.example" <a@evil.invalid>',
        '"Your account at bookshop.example" <a@evil.invalid>',
        '"Bookshop <orders@bookshop.example>" <orders@evil.invalid>',
        '"anna@freepost.example" <x91@evil.invalid>',
        "Аnna Keller <anna.k@freepost.example>",
    ],
)
def test_an_imitation_is_called_out(inbox, sender):
    assert get_warning_types(inbox, build_shop_message(sender)) == ["imitation"]


@pytest.mark.parametrize(
    "sender",
    [
        "Anna Keller <a.keller@work.example>",
        "Anna Keller <anna2@freepost.example>",
        "Änna Keller <anna@work.example>",
        '"anna@freepost.example" <anna.keller@work.example>',
        "Jane Doe <jd@work.example>",
        "Gwen Tolliver <gwen@freepost.example>",
        "Tom Reed <tom@ymail.com>",
        "Omar Said <omar@work.example>",
        "Ida Marsh <ida@work.example>",
        "Bookshop <news@mail.bookshop.example>",
        "Parcels <noreply@parcels.de>",
        "Parcels <noreply@parcels.com.au>",
        "Cookshop <orders@cookshop.example>",
        "Harbour Bookshop <orders@harbourbookshop.example>",
        "Support <support@other.example>",
        "Lee <lee@freeport.example>",
        "Lee <lee@bookshop.helpdesk.example>",
        "Анна Келлер <anna@pochta.example>",
    ],
)
def test_an_honest_likeness_is_not(inbox, sender):
    assert get_warning_types(inbox, build_shop_message(sender)) == []


@pytest.mark.parametrize("name", ["Bookshop via Talk", "\"'anna@freepost.example' via Talk\""])
def test_a_list_may_rewrite_the_sender(inbox, name):
    assert (
        get_warning_types(
            inbox, build_shop_message(f"{name} <talk@club.example>", List_Id="<talk.club.example>")
        )
        == []
    )


def test_the_warning_names_both_and_shows_foreign_letters_for_what_they_are(inbox):
    (warning,) = inbox.compute_warnings(parse_message(build_shop_message("Orders <a@bookshоp.example>")))
    assert warning.headline == "This message is probably not from Bookshop."
    assert (
        warning.detail_text
        == "It comes from xn--bookshp-fjg.example, which only looks like bookshop.example."
    )


@pytest.mark.parametrize("days", [[40], [40] * 20, range(40, 45)])
def test_copies_do_not_vouch_for_each_other_or_accuse_the_real_sender(library, days):
    copies = [build_shop_message(FORGER, day=day, text=f"Copy {number}") for number, day in enumerate(days)]
    real = [*build_sender_history(), build_shop_message("Bookshop <billing@bookshop.example>")]
    assert import_mailbox_and_train(library, Inbox=[*real, *copies]).has_warning.tolist() == [False] * 19 + [
        True
    ] * len(copies)


def test_an_imported_label_establishes_a_sender_and_clears_no_forgery(library):
    import_raw_messages(library, [*build_sender_history(), build_shop_message(FORGER)], label="ham")
    assert train_and_save(library).has_active_warning.tolist() == [False] * 18 + [True]


def test_a_label_vouches_for_the_senders_other_mail_only(library):
    import_mailbox_and_train(
        library,
        Inbox=[*build_sender_history(), build_shop_message(FORGER), build_shop_message(FORGER, day=41)],
    )
    labelling.set_labels(library, [19], Label.HAM)
    snapshot = train_and_save(library)
    assert snapshot.ids[snapshot.has_warning].tolist() == [19] and not snapshot.has_active_warning.any()


def test_only_wanted_mail_establishes_a_sender(library):
    snapshot = import_mailbox_and_train(
        library,
        Inbox=[build_shop_message(FRIEND_SENDER)],
        Junk=[build_shop_message(SHOP_SENDER, day=day) for day in range(12)],
    )
    assert get_warning_types(snapshot, build_shop_message(FORGER)) == []


def test_one_message_establishes_only_someone_who_was_written_to(library):
    sent = build_shop_message("Me <me@home.example>", None, by=None, To="gwen@tolliver.example")
    snapshot = import_mailbox_and_train(
        library,
        Inbox=[build_shop_message(SHOP_SENDER), build_shop_message("Gwen <gwen@tolliver.example>")],
        Sent=[sent],
    )
    assert get_warning_types(snapshot, build_shop_message(FORGER)) == []
    assert get_warning_types(snapshot, build_shop_message("Gwen <gwen@to11iver.example>")) == ["imitation"]


def test_words_in_place_of_an_address_are_no_domain():
    masked, known = (sender_of("Ann", f"[log{gap}in{gap}to{gap}unmask]") for gap in ("\xa0", " "))
    assert imitation_of(masked, known) == Imitation.NONE
