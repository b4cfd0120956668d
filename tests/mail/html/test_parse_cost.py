"""Tests of the HTML parse cost estimate and of the fallback for HTML that is too expensive to parse."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.mail import limits
from nbdesk.mail.html.parse_budget import HtmlBudget
from nbdesk.mail.html.sanitizer import sanitize_html
from nbdesk.mail.html.text_extraction import TRUNCATION_NOTICE, extract_text_without_parser
from nbdesk.mail.message import Anchor
from nbdesk.mail.parser import parse_message
from tests.benchmarks.message_cost import HTML, make_multipart, repeat_numbered

ATTRIBUTES = repeat_numbered(b" a%d", 30_000)
EXPENSIVE_HTML = {
    "attributes": b"<p" + ATTRIBUTES + b">",
    "attributes after a quoted >": b"<p x='>'" + ATTRIBUTES + b">",
    "attributes without spaces": b"<p " + repeat_numbered(b"a%d=''", 30_000) + b">",
    "attributes of repeated body tags": repeat_numbered(b"<body a%d b c d e f g h>", 5_000),
    "unclosed fonts": repeat_numbered(b"<p><font color=#%06d size=2>x", 1_900),
    "end tags in comments": repeat_numbered(b"<p><b id=%d><!-- </b> -->x", 1_900),
    "end tags in attributes": repeat_numbered(b"<p><b id=%d><br title='</b>'>x", 1_900),
    "cloned attributes": b"<p><b" + repeat_numbered(b" a%d", 3_000) + b">" + b"<p>x" * 2_000,
    "cloned value": b"<p><b title=" + b"x" * 500_000 + b">" + b"<p>x" * 2_000,
    "nesting": b"<div>" * 50_000,
}
BODY = b"<style>p {}</style><!-- note --><p>Tea &amp; cake<p><A HREF='https://a.example/?b&amp;c'>Menu</a>"


@pytest.mark.parametrize("case", EXPENSIVE_HTML)
def test_expensive_html_is_read_without_the_parser(case):
    message = parse_message(HTML + BODY + EXPENSIVE_HTML[case])
    assert not message.tags
    assert message.text.startswith("Tea & cake\n\nMenu")
    assert message.anchors == [Anchor("Menu", "https://a.example/?b&c")]
    assert "Tea &amp; cake" in sanitize_html(message.html)


def test_long_well_formed_table_is_parsed():
    rows = repeat_numbered(b"<tr><td><a href='/%d'><b>Row</b></a></td></tr>", 3_000)
    assert "table" in parse_message(HTML + b"<table>" + rows).tags


def test_message_parts_share_one_budget():
    message = parse_message(make_multipart(HTML + b"<p>shown<p hidden>concealed", 500))
    assert message.text.count("shown") == 500
    assert 50 < message.hidden_text.count("concealed") <= 100


def test_text_beyond_the_fallback_limit_is_replaced_by_a_notice():
    html = HTML + b"<div>" * 50_000 + b"first" + b" " * limits.MAX_HTML_FALLBACK_LENGTH + b"last"
    assert parse_message(html).text == f"first\n\n{TRUNCATION_NOTICE}"


@given(
    st.lists(st.sampled_from([*"<>/='\" a!-", "<a href", "<style", "<!--", "&#" + "1" * 5000])).map("".join)
)
def test_any_markup_can_be_estimated_and_stripped(html):
    assert HtmlBudget().reserve_parse(html)
    assert extract_text_without_parser(f"start {html}", HtmlBudget()).text.startswith("start")


def test_line_breaks_do_not_count_as_nesting():
    assert "br" in parse_message(HTML + b"<p>x" + b"<br>" * 55_000).tags
