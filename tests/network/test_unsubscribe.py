"""Tests of List-Unsubscribe parsing and of the one-click request (RFC 8058)."""

import socket
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.core.cancellable_wait import never_cancel
from nbdesk.core.errors import UserError
from nbdesk.core.progress import CancelledError
from nbdesk.mail.authentication import get_top_auth_results
from nbdesk.mail.parser import parse_message
from nbdesk.mail.unsubscribe_headers import (
    find_one_click_method,
    get_unsubscribe_url,
    has_signed_headers,
    parse_unsubscribe_methods,
)
from nbdesk.network.unsubscribe_request import (
    NetworkConfig,
    NonPublicHostError,
    is_public_address,
    post_unsubscribe_request,
)
from tests.support.newsletters import (
    DKIM_PASS_RESULT,
    LOOPBACK,
    UNSUBSCRIBE_HOST,
    build_newsletter,
    make_dkim_signature,
    run_unsubscribe_server,
)


@pytest.mark.parametrize(
    ("header", "expected_address"),
    [
        ("<https://a.example/u>, <mailto:b@a.example>", "https://a.example/u"),
        ("(Leave) <ftp://a.example/u>,\n <HTTP://A.example/u?\n id=1>", "http://a.example/u?id=1"),
        ("https://a.example/ü", "https://a.example/%C3%BC"),
        ("=?us-ascii?Q?=3Chttps=3A=2F=2Fa=2Eexample=2Fu=3E?=", "https://a.example/u"),
        ("<mail\n to:leave-01\n 23@a.\n example?subject=a b>", "mailto:leave-0123@a.example?subject=a%20b"),
        ("<mailto:a+b=c@a.example>", "mailto:a+b=c@a.example"),
        (
            "<mailto:b@a.example?bcc=c@a.example&Subject=a+b%0D%0Ac&attach=/notes&body=x%26cc=y>",
            "mailto:b@a.example?subject=a%2Bb%20c&body=x%26cc%3Dy",
        ),
        ("<mailto:b%3Fcc=c@a.example>", "mailto:b%3Fcc=c@a.example"),
        ("<mailto:b@a.example,c@a.example>", None),
        ("<mailto:b@a.example%0Acc:c>", None),
        ("<https://shop.example@a.example/>", None),
        ("<https://a.example\\.shop.example/>", None),
        ("<javascript:go()>, <file:///notes>, <https:///u>, <>", None),
        (None, None),
    ],
)
def test_leftmost_supported_address_is_used(header, expected_address):
    assert (
        get_unsubscribe_url(parse_message(build_newsletter(header, List_Unsubscribe_Post=None)))
        == expected_address
    )


def test_signed_one_click_address_takes_precedence():
    assert get_unsubscribe_url(parse_message(build_newsletter())) == f"https://{UNSUBSCRIBE_HOST}/u?id=7"
    assert (
        get_unsubscribe_url(parse_message(build_newsletter(DKIM_Signature=None)))
        == "mailto:leave@news.example?subject=stop"
    )


@given(st.sampled_from(["https://", "https://a.example/", "mailto:", "mailto:b@a.example?body="]), st.text())
def test_any_header_yields_only_printable_ascii_addresses(prefix, suffix):
    message = replace(
        parse_message(build_newsletter()), headers={"list-unsubscribe": [f"<{prefix}{suffix}>"]}
    )
    for method in parse_unsubscribe_methods(message):
        assert method.url.startswith(("http://", "https://", "mailto:"))
        assert all("!" <= character <= "~" for character in method.url + method.destination)


@pytest.mark.parametrize(
    "raw",
    [
        build_newsletter(List_Unsubscribe_Post=None),
        build_newsletter(List_Unsubscribe_Post="Something=Else"),
        build_newsletter(f"<http://{UNSUBSCRIBE_HOST}/u>"),
        b"List-Unsubscribe: <https://other.example/u>\n" + build_newsletter(),
        b"List-Unsubscribe-Post: List-Unsubscribe=One-Click\n" + build_newsletter(),
    ],
)
def test_ineligible_message_has_no_one_click_address(raw):
    assert find_one_click_method(parse_message(raw)) is None
    assert "other.example" not in get_unsubscribe_url(parse_message(raw))


@pytest.mark.parametrize(
    ("result", "signatures", "expected"),
    [
        (DKIM_PASS_RESULT, [make_dkim_signature()], True),
        ('dkim=pass header.i=@news.example header.b="AbCd/12+"', [make_dkim_signature()], True),
        (
            "dkim=pass (verified) header.d=news.example",
            [make_dkim_signature("From", "b.example"), make_dkim_signature()],
            True,
        ),
        (DKIM_PASS_RESULT, [make_dkim_signature("From", data="Other"), make_dkim_signature()], True),
        (DKIM_PASS_RESULT, [], False),
        (DKIM_PASS_RESULT, [make_dkim_signature("From:List-Unsubscribe")], False),
        (DKIM_PASS_RESULT, [make_dkim_signature("From:List-Unsubscribe-Post")], False),
        (DKIM_PASS_RESULT, [make_dkim_signature(domain="b.example"), make_dkim_signature("From")], False),
        (DKIM_PASS_RESULT, [make_dkim_signature(selector="two")], False),
        (DKIM_PASS_RESULT, [make_dkim_signature(), make_dkim_signature("From")], False),
        ("dkim=pass", [make_dkim_signature(), make_dkim_signature("From", "b.example")], False),
        (DKIM_PASS_RESULT.replace("pass", "fail"), [make_dkim_signature()], False),
        (f"spf=pass ({DKIM_PASS_RESULT})", [make_dkim_signature()], False),
    ],
)
def test_passing_signature_must_cover_both_headers(result, signatures, expected):
    signature_headers = "".join(f"DKIM-Signature: {value}\n" for value in signatures).encode()
    message = parse_message(
        signature_headers + build_newsletter(results=[f"mx.example; {result}"], DKIM_Signature=None)
    )
    assert has_signed_headers(message, get_top_auth_results(message)) == expected


@pytest.fixture
def socket_calls(monkeypatch):
    """Block socket creation and DNS lookups, and return the list of attempted calls."""
    calls = []

    def record_and_fail(*arguments, **_):
        calls.append(arguments)
        raise OSError

    monkeypatch.setattr(socket, "socket", record_and_fail)
    monkeypatch.setattr(socket, "getaddrinfo", record_and_fail)
    return calls


NON_PUBLIC_ADDRESSES = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.7.7 100.64.0.1
192.0.0.100 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff0e::1 ::ffff:10.1.2.3 ::10.1.2.3
2002:a01:203::1 64:ff9b::10.1.2.3 2001::1"""


@pytest.mark.parametrize("address", NON_PUBLIC_ADDRESSES.split())
def test_host_with_any_non_public_address_is_rejected(address, socket_calls):
    with pytest.raises(NonPublicHostError, match=UNSUBSCRIBE_HOST):
        post_unsubscribe_request(
            f"https://{UNSUBSCRIBE_HOST}/u", NetworkConfig(lambda _: ["93.184.0.1", address]), never_cancel
        )
    assert not socket_calls


def test_public_addresses_are_accepted():
    assert all(map(is_public_address, ["93.184.0.1", "2a01:4f8::1", "64:ff9b::93.184.0.1"]))


@pytest.mark.parametrize(
    "address",
    [f"http://{UNSUBSCRIBE_HOST}/", f"https://a:b@{UNSUBSCRIBE_HOST}/", f"https://{UNSUBSCRIBE_HOST}:99999/"],
)
def test_invalid_or_non_https_url_is_rejected(address, socket_calls):
    with pytest.raises(UserError):
        post_unsubscribe_request(address, NetworkConfig(lambda _: ["93.184.0.1"]), never_cancel)
    assert not socket_calls


@pytest.fixture
def server(tmp_path):
    with run_unsubscribe_server(tmp_path) as running_server:
        yield running_server


def test_request_uses_validated_address_and_minimal_headers(server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", server.url.replace(f"https://{UNSUBSCRIBE_HOST}", f"http://{LOOPBACK}"))
    resolved_hosts = []
    network = replace(server.network, resolve=lambda host: resolved_hosts.append(host) or [LOOPBACK])
    for _ in range(2):
        post_unsubscribe_request(f"{server.url}/u?id=%2F7#top", network, never_cancel)
    path, headers, body = server.received[1]
    assert (path, body, resolved_hosts) == (
        "/u?id=%2F7",
        b"List-Unsubscribe=One-Click",
        [UNSUBSCRIBE_HOST, UNSUBSCRIBE_HOST],
    )
    assert set(headers) == {"Host", "User-Agent", "Content-Type", "Content-Length", "Accept-Encoding"}
    assert f"https://{headers['Host']}" == server.url
    assert headers["Content-Type"] == "application/x-www-form-urlencoded"


def test_certificate_must_be_trusted_and_match_host(server):
    for url, network in (
        (server.url, replace(server.network, ca_file=None)),
        (server.url.replace(UNSUBSCRIBE_HOST, "other.example"), server.network),
    ):
        with pytest.raises(UserError, match="certificate"):
            post_unsubscribe_request(url, network, never_cancel)
    assert not server.received


@pytest.mark.parametrize(
    ("path", "expected_text"),
    [
        ("/moved", "another page"),
        ("/broken", "error 500"),
        ("/garbled", "no proper answer"),
        ("/endless-headers", "no proper answer"),
    ],
)
def test_failure_reports_reason(server, path, expected_text):
    with pytest.raises(UserError, match=expected_text):
        post_unsubscribe_request(server.url + path, server.network, never_cancel)
    assert len(server.received) == 1


def test_response_body_is_not_read(server):
    post_unsubscribe_request(f"{server.url}/endless-body", server.network, never_cancel)
    assert len(server.received) == 1


def test_timeout_applies_to_slow_and_unresponsive_hosts(server):
    with socket.create_server((LOOPBACK, 0)) as unresponsive_listener:
        for url in (
            f"{server.url}/trickle",
            f"https://{UNSUBSCRIBE_HOST}:{unresponsive_listener.getsockname()[1]}",
        ):
            with pytest.raises(UserError, match="in time"):
                post_unsubscribe_request(url, replace(server.network, timeout_seconds=0.5), never_cancel)


def test_request_can_be_cancelled(server):
    def check_cancelled():
        if server.received:
            raise CancelledError

    with pytest.raises(CancelledError):
        post_unsubscribe_request(f"{server.url}/trickle", server.network, check_cancelled)
