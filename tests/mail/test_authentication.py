"""Tests of Authentication-Results parsing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.mail.authentication import get_top_auth_results, parse_auth_report
from nbdesk.mail.parser import parse_message


@pytest.mark.parametrize(
    ("value", "server", "expected_results"),
    [
        ("MX.example 1; SPF=Pass smtp.mailfrom=a.example", "mx.example", "spf=pass"),
        ("mx.example; none", "mx.example", ""),
        ("mx.example; arc=pass (i=1 spf=pass; dmarc=pass); dmarc=fail", "mx.example", "arc=pass dmarc=fail"),
        (r"(a) mx.example; spf=fail (b (c; dkim=pass) \); dmarc=pass)", "mx.example", "spf=fail"),
        (
            'mx.example; spf=fail smtp.mailfrom="x; dmarc=pass ("@a.example; dkim=none',
            "mx.example",
            "spf=fail dkim=none",
        ),
        ("mx.example; dkim/1 = fail(no key)header.d=a.example", "mx.example", "dkim=fail"),
        (
            "spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=a.example;dmarc=fail action=oreject",
            "",
            "spf=pass dmarc=fail",
        ),
        ("mx.example; spf=fail (never closed; dmarc=pass", "mx.example", "spf=fail"),
    ],
)
def test_results_in_comments_and_quoted_strings_are_ignored(value, server, expected_results):
    report = parse_auth_report(value)
    assert report.server == server
    assert " ".join(f"{result.method}={result.outcome}" for result in report.results) == expected_results


def test_result_includes_properties_and_comment():
    (result,) = parse_auth_report("mx.example; dmarc=fail (p=REJECT) header.from=Shop.example").results
    assert result == ("dmarc", "fail", {"header.from": "shop.example"}, "(p=reject)")


@pytest.mark.parametrize(
    ("values", "expected_results"),
    [
        (["a.example; spf=fail; dkim=none", "a.example; dmarc=pass"], "fail none"),
        (["spf.a.example; spf=fail", "dmarc.a.example; dmarc=fail", "a.example; dmarc=pass"], "fail fail"),
        (["a.example; spf=fail", "a.example; dkim=pass; dmarc=pass"], "fail"),
        (["a.example; spf=fail", "b.example; dmarc=pass", "a.example; dkim=pass"], "fail"),
    ],
)
def test_headers_below_top_server_are_ignored(values, expected_results):
    raw = "".join(f"Authentication-Results: {value}\n" for value in values) + "From: a@b.example\n\nHello"
    assert (
        " ".join(result.outcome for result in get_top_auth_results(parse_message(raw.encode())))
        == expected_results
    )


@given(st.text('();"\\= ./a1'))
def test_arbitrary_header_value_is_parsed(value):
    assert all(result.method for result in parse_auth_report(value).results)
