"""The warning that the provider could not confirm a sender."""

import pytest

from nbdesk.core.enums import Label
from nbdesk.mail.parser import parse_message
from nbdesk.services.labels import labelling
from tests.support.forged_mail import (
    FRIEND_SENDER,
    RECEIVING_SERVER,
    SHOP_SENDER,
    build_sender_history,
    build_shop_message,
    get_warning_types,
    import_mailbox_and_train,
    make_failing_auth_results,
    make_passing_auth_results,
)
from tests.support.mail_builders import train_and_save

BANK = "Bank <alerts@bank.example>"
OWN_LINK = ("https://bookshop.example/account", "https://elsewhere.invalid/a")
"""It is excused exactly when the sender is confirmed."""
PASS = make_passing_auth_results("bookshop.example")
VIA_LIST = f"{RECEIVING_SERVER}; spf=pass smtp.mailfrom=lists.club.example; dkim=fail; dmarc=fail (p=reject)"
LIST = {"List_Id": "Club <talk.lists.club.example>", "To": "talk@lists.club.example"}
FORWARDED = (
    f"{RECEIVING_SERVER}; spf=pass smtp.mailfrom=SRS0=a=b=bank.example=x@alumni.example; "
    "dmarc=fail (p=reject)"
)

FORGED = {
    "usually passes": build_shop_message(SHOP_SENDER, make_failing_auth_results()),
    "another address of the site": build_shop_message(
        "Billing <billing@pay.bookshop.example>", make_failing_auth_results()
    ),
    "policy in a comment": build_shop_message(
        BANK, make_failing_auth_results("bank.example", "REJECT sp=REJECT dis=NONE")
    ),
    "policy as a property": build_shop_message(
        BANK, f"{RECEIVING_SERVER}; dmarc=fail policy.published-domain-policy=reject"
    ),
    "a pass in a comment": build_shop_message(
        SHOP_SENDER, f"{RECEIVING_SERVER}; spf=fail (dmarc=pass; dkim=pass); dmarc=fail"
    ),
    "a pass in ARC's comment": build_shop_message(
        SHOP_SENDER, f"{RECEIVING_SERVER}; arc=pass (i=1 dmarc=pass); dmarc=fail"
    ),
    "a pass below": build_shop_message(SHOP_SENDER, make_failing_auth_results(), PASS),
    "a pass below, for another check": build_shop_message(
        SHOP_SENDER, f"{RECEIVING_SERVER}; spf=fail", f"{RECEIVING_SERVER}; dmarc=pass"
    ),
    "a pass for the forger's site": build_shop_message(
        SHOP_SENDER, f"{RECEIVING_SERVER}; dkim=pass header.d=evil.invalid; dmarc=none"
    ),
    "a list's header added": build_shop_message(SHOP_SENDER, make_failing_auth_results(), **LIST),
    "a list that it was not sent to": build_shop_message(SHOP_SENDER, VIA_LIST, List_Id=LIST["List_Id"]),
}
HONEST = {
    "passes": build_shop_message(),
    "a stranger with no policy": build_shop_message(BANK, make_failing_auth_results("bank.example")),
    "a subdomain that the policy spares": build_shop_message(
        "a@x.bank.example", make_failing_auth_results("bank.example", "reject sp=none")
    ),
    "a failure in a comment": build_shop_message(
        SHOP_SENDER, f"{RECEIVING_SERVER}; arc=none (dmarc=fail p=reject); dmarc=pass"
    ),
    "a failure below": build_shop_message(SHOP_SENDER, PASS, make_failing_auth_results(policy="reject")),
    "another server's failure": build_shop_message(
        SHOP_SENDER, make_failing_auth_results(policy="reject", server="relay.other.example")
    ),
    "no checks": build_shop_message(SHOP_SENDER, None),
    "a passing fault": build_shop_message(
        SHOP_SENDER, f"{RECEIVING_SERVER}; spf=temperror; dkim=temperror; dmarc=temperror"
    ),
    "forwarded with its signature": build_shop_message(
        SHOP_SENDER, f"{RECEIVING_SERVER}; spf=fail; dkim=pass header.d=bookshop.example"
    ),
    "a friend on a list": build_shop_message(FRIEND_SENDER, VIA_LIST, **LIST),
    "a stranger on a list": build_shop_message(BANK, VIA_LIST, List_Id=LIST["List_Id"]),
    "forwarded": build_shop_message(BANK, FORWARDED),
    "forwarded and sealed": build_shop_message(
        BANK,
        f"{RECEIVING_SERVER}; arc=pass (i=1 dmarc=pass); dmarc=fail (p=reject)",
        ARC_Seal="i=1; d=alumni.example",
    ),
}


@pytest.mark.parametrize("case", FORGED)
def test_a_forged_sender_is_called_out(inbox, case):
    assert get_warning_types(inbox, FORGED[case]) == ["sender"]


@pytest.mark.parametrize("case", HONEST)
def test_an_honest_sender_is_not(inbox, case):
    assert get_warning_types(inbox, HONEST[case]) == []


def test_the_warning_says_what_is_known(inbox):
    (usual,), (strict,) = (
        inbox.compute_warnings(parse_message(FORGED[case]))
        for case in ("usually passes", "policy in a comment")
    )
    assert usual.headline == "This message is probably not from Bookshop."
    assert "12 other messages from orders@bookshop.example" in usual.detail_text
    assert "bank.example asks that such mail be refused" in strict.detail_text


def test_a_policy_needs_no_other_mail(library):
    assert import_mailbox_and_train(
        library, mail=[build_shop_message(BANK, make_failing_auth_results("bank.example", "reject"))]
    ).has_warning.all()


@pytest.mark.parametrize("others", [[], build_sender_history(None)], ids=["alone", "among others"])
@pytest.mark.parametrize("server", [RECEIVING_SERVER, "evil.invalid"])
def test_where_the_server_writes_no_results_a_senders_own_do_not_count(library, others, server):
    forged = build_shop_message(
        SHOP_SENDER, make_passing_auth_results("bookshop.example", server), link=OWN_LINK
    )
    assert get_warning_types(import_mailbox_and_train(library, Inbox=[*others, forged]), forged) == ["link"]


@pytest.mark.parametrize("is_delivered", [True, False])
def test_each_account_has_its_own_server(library, is_delivered):
    work = "mx.work.example"
    by = {"by": work if is_delivered else None}
    import_mailbox_and_train(
        library, Inbox=build_sender_history(by=RECEIVING_SERVER if is_delivered else None)
    )
    snapshot = import_mailbox_and_train(
        library,
        "work",
        Inbox=[
            build_shop_message(BANK, make_passing_auth_results("bank.example", work), day=n, **by)
            for n in range(5)
        ],
    )
    assert get_warning_types(
        snapshot, build_shop_message(BANK, make_failing_auth_results("bank.example", server=work), **by)
    ) == ["sender"]
    if is_delivered:
        assert get_warning_types(snapshot, build_shop_message(SHOP_SENDER, PASS, link=OWN_LINK)) == []
        assert get_warning_types(snapshot, build_shop_message(SHOP_SENDER, PASS, link=OWN_LINK, by=work)) == [
            "link"
        ]


def test_a_server_that_writes_a_header_for_each_check(library):
    def split(outcome):
        return [f"{check}.home.example; {check}={outcome}" for check in ("bimi", "dkim", "spf", "dmarc")]

    snapshot = import_mailbox_and_train(library, Inbox=build_sender_history(*split("pass")))
    assert get_warning_types(snapshot, build_shop_message(SHOP_SENDER, *split("pass"), link=OWN_LINK)) == []
    assert get_warning_types(
        snapshot, build_shop_message(SHOP_SENDER, *split("fail"), f"{RECEIVING_SERVER}; dmarc=pass")
    ) == ["sender"]


def test_a_server_that_gives_no_id(library):
    snapshot = import_mailbox_and_train(
        library, Inbox=build_sender_history("spf=pass (sender IP is 192.0.2.1);dmarc=pass action=none")
    )
    assert get_warning_types(
        snapshot, build_shop_message(SHOP_SENDER, "spf=none;dmarc=fail action=none", PASS)
    ) == ["sender"]
    assert get_warning_types(
        snapshot, build_shop_message(BANK, "spf=fail;dmarc=fail action=oreject;compauth=fail")
    ) == ["sender"]


def test_a_burst_of_forgeries_does_not_make_failing_usual(library):
    burst = [
        build_shop_message(SHOP_SENDER, make_failing_auth_results(), text=f"Copy {number}")
        for number in range(30)
    ]
    assert import_mailbox_and_train(library, Inbox=[*build_sender_history(), *burst]).has_warning.sum() == 30


def test_a_sender_who_always_fails_is_left_alone_after_a_while_or_a_label(library):
    def from_own_server(who, day):
        return build_shop_message(
            f"{who}@freepost.example", make_failing_auth_results("freepost.example"), day=day
        )

    old = [from_own_server("old", day) for day in range(8)]
    friends = [build_shop_message(FRIEND_SENDER, day=day) for day in range(20, 50)]
    snapshot = import_mailbox_and_train(
        library, Inbox=[*friends, *old, from_own_server("new", 1), from_own_server("new", 2)]
    )
    assert snapshot.ids[snapshot.has_warning].tolist() == [39, 40]
    labelling.set_labels(library, [39], Label.HAM)
    assert snapshot.ids[train_and_save(library).has_warning].tolist() == [39]


def test_a_known_list_excuses_its_posts_where_the_server_cannot_confirm_it(library):
    posts = [
        build_shop_message(
            f"a@site{n}.example", make_failing_auth_results(f"site{n}.example", "reject"), **LIST
        )
        for n in range(3)
    ]
    snapshot = import_mailbox_and_train(
        library,
        Inbox=[
            *build_sender_history(),
            *posts,
            build_shop_message(FRIEND_SENDER, make_failing_auth_results("freepost.example"), **LIST),
        ],
    )
    assert not snapshot.has_warning.any()


def make_gmail_forward(sender, sealer):
    results = "mx.google.com; arc=pass (i=1 dmarc=pass); dmarc=fail (p=none)"
    seals = f"ARC-Seal: i=2; cv=pass; d=google.com; s=arc\nARC-Seal: i=1; cv=none; d={sealer}; s=arc\n"
    return seals.encode() + build_shop_message(sender, results, by="mx.google.com")


def test_the_receiving_servers_arc_seal_is_not_a_forwarder(library):
    forwarded = [make_gmail_forward(f"a@site{index}.example", "alumni.example") for index in range(3)]
    snapshot = import_mailbox_and_train(
        library, Inbox=[*build_sender_history(by="mx.google.com"), *forwarded]
    )
    assert get_warning_types(snapshot, make_gmail_forward(SHOP_SENDER, "evil.invalid")) == ["sender"]
    assert get_warning_types(snapshot, make_gmail_forward(SHOP_SENDER, "alumni.example")) == []


@pytest.mark.parametrize(
    ("usual_id", "new_id"), [("", "mx.microsoft.com 1; "), ("mx.microsoft.com 1; ", "")], ids=["new", "old"]
)
def test_microsoft_is_one_server_with_and_without_its_id(library, usual_id, new_id):
    snapshot = import_mailbox_and_train(
        library, Inbox=build_sender_history(f"{usual_id}spf=pass;dmarc=pass action=none")
    )
    assert get_warning_types(
        snapshot, build_shop_message(SHOP_SENDER, f"{new_id}spf=fail;dmarc=fail action=none")
    ) == ["sender"]
    assert (
        get_warning_types(
            snapshot,
            build_shop_message(SHOP_SENDER, f"{new_id}spf=pass;dmarc=pass action=none", link=OWN_LINK),
        )
        == []
    )


def make_icloud_results(dmarc, *signing_domains):
    return [
        "bimi.icloud.com; bimi=none",
        f"dmarc.icloud.com; dmarc={dmarc}",
        *(f"dkim-verifier.icloud.com; dkim=pass header.d={domain}" for domain in signing_domains),
        "spf.icloud.com; spf=pass smtp.mailfrom=bulk.example",
    ]


def test_icloud_reports_each_signature_and_the_policy_in_separate_headers(library):
    snapshot = import_mailbox_and_train(
        library, Inbox=build_sender_history(*make_icloud_results("pass", "bookshop.example"))
    )
    signed_twice = make_icloud_results("none", "bulk.example", "bookshop.example")
    assert get_warning_types(snapshot, build_shop_message(SHOP_SENDER, *signed_twice, link=OWN_LINK)) == []
    appended = [*make_icloud_results("none", "bulk.example"), *signed_twice[-2:]]
    assert "sender" in get_warning_types(snapshot, build_shop_message(SHOP_SENDER, *appended))
    for policy, expected_kinds in (("v=DMARC1; p=reject", ["sender"]), ("v=DMARC1; p=none; sp=reject", [])):
        failed = build_shop_message(BANK, *make_icloud_results("fail"), X_DMARC_Policy=policy)
        assert get_warning_types(snapshot, failed) == expected_kinds
