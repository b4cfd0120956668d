"""The warning that a link shows one site and leads to another."""

from urllib.parse import quote

import pytest

from nbdesk.core.enums import Label
from nbdesk.mail.parser import parse_message
from nbdesk.services.labels import labelling
from tests.support.forged_mail import (
    FRIEND_SENDER,
    SHOP_SENDER,
    build_shop_message,
    get_warning_types,
    import_mailbox_and_train,
    make_failing_auth_results,
)
from tests.support.mail_builders import train_and_save

STRANGER = "Lee <lee@stranger.example>"
BANK = "https://bank.example/login"
SAFE_LINKS = "https://eur01.safelinks.protection.outlook.com/?data=05&amp;url="


@pytest.mark.parametrize(
    ("shown", "target", "site"),
    [
        (BANK, "https://pay.evil.invalid/login", "evil.invalid"),
        ("www.bank.example", "//evil.invalid", "evil.invalid"),
        ("Bank.com", "http://evil.invalid/Bank.com", "evil.invalid"),
        ("bank.example/login", "HTTP:\\\\evil.invalid\\@bank.example", "evil.invalid"),
        ("bank.co.uk", "https://evil.co.uk", "evil.co.uk"),
        ("Sign in at bank.example.", "https://evil.invalid", "evil.invalid"),
        (
            f"To keep your account open, please sign in at {BANK} today",
            "https://evil.invalid",
            "evil.invalid",
        ),
        ("ba<b>nk</b>.exa&#8203;mple", "https://evil.invalid", "evil.invalid"),
        (BANK, "https://bank.example@evil.invalid/", "evil.invalid"),
        (BANK, "https://bank.example:443@x@evil.invalid:8080/", "evil.invalid"),
        (BANK, "https://evil.invalid#@bank.example", "evil.invalid"),
        (BANK, "https://bank.example.evil.invalid/click", "evil.invalid"),
        (BANK, f"https://evil.invalid/?next={BANK}", "evil.invalid"),
        (BANK, "https://%65vil.invalid", "evil.invalid"),
        (BANK, "http://192.0.2.7/bank.example", "192.0.2.7"),
        (BANK, "http://3221225991/", "3221225991"),
        (BANK, "http://[2001:db8::1]:80/", "[2001:db8::1]"),
        (BANK, "https://bаnk.example/login", "xn--bnk-6cd.example"),
        (BANK, "https://xn--bnk-6cd.example/login", "xn--bnk-6cd.example"),
        ("https://bank.com", "https://bank.co", "bank.co"),
        ("https://bank.com", "https://bank.github.io", "bank.github.io"),
        ("https://one.github.io", "https://two.github.io", "two.github.io"),
        (BANK, "https://stranger.example/login", "stranger.example"),
        (BANK, "https://u1.ct.sendgrid.net/ls/click?upn=1", "sendgrid.net"),
        (BANK, SAFE_LINKS + quote("https://evil.invalid/", ""), "evil.invalid"),
        (BANK, "https://www.google.com/url?q=https://evil.invalid", "evil.invalid"),
    ],
)
def test_a_lying_link_is_called_out_with_where_it_leads(inbox, shown, target, site):
    message = parse_message(build_shop_message(STRANGER, link=(shown, target)))
    (warning,) = inbox.compute_warnings(message)
    assert warning.link == (message.anchors[0].text, site)
    assert warning.detail_text.endswith(f"but leads to {site}.")


@pytest.mark.parametrize(
    ("shown", "target"),
    [
        ("Sign in", "https://evil.invalid"),
        (BANK, "https://secure.BANK.example.:443/a"),
        (BANK, "https://bank.example%3C/a"),
        ("bücher.example", "https://xn--bcher-kva.example"),
        ("www.shop.com", "https://www.shop.co.uk"),
        ("http://192.0.2.7", "http://192.0.2.7/a"),
        ("bank.example", "mailto:help@other.example"),
        ("anna@freepost.example", "https://profiles.example/anna"),
        *((name, "https://code.example/1") for name in ("setup.py", "README.md", "lib.rs", "photos.zip")),
        *(
            (name, "https://code.example/1")
            for name in ("report.pdf", "Node.js", "ASP.NET", "v1.2.3", "src/a.io")
        ),
        ("train.data", "https://code.example/blob/train.data"),
        ("Why bank.example has closed half of its branches this year", "https://news.example/1"),
        (BANK, SAFE_LINKS + quote(BANK, "") + "&amp;reserved=0"),
        (SAFE_LINKS + quote(BANK, ""), BANK),
        (BANK, f"https://urldefense.com/v3/__{BANK}__;!!a$"),
        (
            "my-bank.example",
            "https://urldefense.proofpoint.com/v2/url?u=https-3A__my-2Dbank.example_a&amp;d=Dw",
        ),
        (BANK, "https://protect-eu.mimecast.com/s/AbC?domain=bank.example"),
        (BANK, "https://url.uk.m.mimecastprotect.com/s/AbC"),
        (BANK, f"https://www.google.com/url?q={BANK}&amp;sa=D"),
        (BANK, SAFE_LINKS + quote(f"https://urldefense.com/v3/__{BANK}__;!!a$", "")),
    ],
)
def test_an_honest_link_is_not(inbox, shown, target):
    assert get_warning_types(inbox, build_shop_message(STRANGER, link=(shown, target))) == []


@pytest.mark.parametrize("target", ["https://click.mailer.example/c/1", "https://mailer.example/1"])
def test_only_a_confirmed_sender_may_show_its_own_site(inbox, target):
    link = ("https://bookshop.example/account", target)
    assert get_warning_types(inbox, build_shop_message(link=link)) == []
    assert get_warning_types(inbox, build_shop_message(SHOP_SENDER, None, link=link)) == ["link"]
    assert get_warning_types(
        inbox,
        build_shop_message(
            SHOP_SENDER, make_failing_auth_results(), link=link, List_Unsubscribe="<mailto:a@b.example>"
        ),
    ) == [
        "link",
        "sender",
    ]
    assert get_warning_types(inbox, build_shop_message(link=(BANK, "https://evil.invalid"))) == ["link"]


@pytest.mark.parametrize(
    "target", ["https://a.us1.list-manage.com/track/click?u=1", "https://click.stranger.example/1"]
)
def test_a_newsletter_or_an_established_sender_may_count_clicks(inbox, target):
    assert (
        get_warning_types(
            inbox, build_shop_message(STRANGER, link=(BANK, target), List_Unsubscribe="<mailto:a@b.example>")
        )
        == []
    )
    assert get_warning_types(inbox, build_shop_message(FRIEND_SENDER, link=(BANK, target))) == []
    assert get_warning_types(inbox, build_shop_message(STRANGER, link=(BANK, target))) == ["link"]


def test_a_habit_excuses_a_link_to_the_senders_own_site_but_no_plain_lie(library):
    targets = ("https://stranger.example/1", "https://evil.invalid")
    issues = [
        build_shop_message(f"n{day}@stranger.example", day=day, link=(BANK, to))
        for to in targets
        for day in range(8)
    ]
    assert import_mailbox_and_train(library, Inbox=issues).has_warning.tolist() == [False] * 8 + [True] * 8


def test_a_label_excuses_the_same_senders_other_links_to_that_site(library):
    targets = ("https://short.example/1", "https://short.example/2", "https://evil.invalid")
    import_mailbox_and_train(
        library,
        Inbox=[build_shop_message(FRIEND_SENDER, day=day, link=(BANK, to)) for day, to in enumerate(targets)],
    )
    labelling.set_labels(library, [1], Label.HAM)
    assert train_and_save(library).has_warning.tolist() == [True, False, True]
