"""Tests of hidden text detection in HTML bodies and MIME alternatives."""

import pytest
import tinycss2
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.mail.html.css.syntax import split_sheet
from nbdesk.mail.html.sanitizer import TRUNCATION_MARKER, sanitize_html
from nbdesk.mail.message import Anchor
from nbdesk.mail.parser import parse_message
from tests.mail.html import hidden_text_cases
from tests.mail.html.hidden_text_cases import make_styled_document, make_styled_element
from tests.mail.test_parser import HTML, PLAIN, make_multipart

LINE = "Minutes of the garden club."
PADDING = " ".join([LINE] * 250)
VISIBLE_TEXT = "Cheap watches for sale today"


def parse_html(html):
    return parse_message(HTML + b"\n" + html.encode())


def parse_template(template, text):
    """Parse `template` with `text` in place of its placeholder, followed by VISIBLE_TEXT."""
    return parse_html(template.replace("TEXT", text) + f"<section>{VISIBLE_TEXT}</section>")


def make_test_id(template):
    return template[-70:]


@pytest.mark.parametrize(
    ("template", "text"),
    [(template, text) for template in hidden_text_cases.HIDDEN_TEMPLATES for text in (LINE, PADDING)]
    + [(template, PADDING) for template in hidden_text_cases.HIDDEN_WHEN_LONG],
    ids=make_test_id,
)
def test_hidden_text_is_separated_from_text_and_sanitized_html(template, text):
    message = parse_template(template, text)
    assert (message.text, message.hidden_text) == (VISIBLE_TEXT, text)
    sanitized = sanitize_html(message.html)
    assert VISIBLE_TEXT in sanitized and "garden" not in sanitized


@pytest.mark.parametrize(
    ("template", "text"),
    [(template, text) for template in hidden_text_cases.VISIBLE_TEMPLATES for text in (LINE, PADDING)]
    + [(template, LINE) for template in hidden_text_cases.VISIBLE_WHEN_SHORT],
    ids=make_test_id,
)
def test_visible_text_is_not_detected_as_hidden(template, text):
    message = parse_template(template, text)
    assert text in message.text and message.hidden_text == ""
    assert sanitize_html(message.html).count("garden") == text.count("garden")


def test_possibly_hidden_text_is_visible_if_there_is_no_other():
    assert parse_html(make_styled_element("mso-hide:all", inner=PADDING)).text == PADDING


def test_newsletter_preheader_and_mobile_copy_are_hidden():
    message = parse_html(
        "<!doctype html><style>.phone{display:none}"
        "@media (max-width:480px){.desk{display:none!important}.phone{display:block!important}}</style>"
        "<body bgcolor=#eeeeee><div style='max-height:0;overflow:hidden;mso-hide:all'>Inside: tea"
        + "&zwnj;&nbsp;"
        * 90
        + "</div><table><tr><td style='font-size:0;background:#204060'><img src=a.png alt='Tea shop'>"
        "<div class=desk style='font-size:15px;color:#fff'>New teas</div><div class=phone>Teas</div>"
        "<a href=https://tea.example style='font-size:14px;color:#fff;mso-hide:all'>Shop</a></table>"
    )
    assert (message.text, message.hidden_text) == ("Tea shop\nNew teas\nShop", "Inside: tea\nTeas")


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("wat<span style='font-size:0'>xx</span>ch", "watch"),
        ("wat<span style='font-size:0'> </span>ch", "watch"),
        ("wat<b style='font-size:9pt;opacity:.9'><i hidden>x</i></b>ch", "watch"),
        ("buy<font color=white>x</font>now", "buy now"),
        ("<p style='font-size:0'><font size=3>buy</font> <font size=3>now</font>", "buy now"),
        ("<body link=white>buy <a href=x>garden</a> now", "buy now"),
        ("<body bgcolor=red text=red>garden <font color=white>buy now</font>", "buy now"),
        ("<style>html{font-size:0}p{font-size:1rem}</style><p>garden</p><font size=3>buy</font>", "buy"),
        ("<style>body{display:none}</style>buy now", "buy now"),
    ],
)
def test_word_boundaries_around_hidden_text_match_rendering(html, text):
    assert parse_html(html).text == text


def test_overflowing_text_is_hidden():
    message = parse_template(make_styled_element("width:60px;height:20px;overflow:hidden"), PADDING)
    assert message.text == f"Minutes of\n{VISIBLE_TEXT}" and len(message.hidden_text) > len(PADDING) - 20


def test_padding_split_across_many_elements_is_hidden():
    for element in (f'<img src=x alt="{LINE}">', make_styled_element("mso-hide:all", inner=LINE)):
        assert parse_template(element * 250, "").text == VISIBLE_TEXT


def test_hidden_elements_do_not_count_toward_sanitizer_limits():
    for style in ("display:none", "font-size:0", "color:white"):
        sanitized = sanitize_html(make_styled_element(style, inner="<b>word</b> " * 12_000) + VISIBLE_TEXT)
        assert VISIBLE_TEXT in sanitized and not sanitized.endswith(TRUNCATION_MARKER)


def test_hidden_links_are_excluded_from_links_and_anchors():
    message = parse_html(
        "<div hidden><a href=https://a.example>one</a><img src=https://b.example></div>"
        "<a href=https://c.example style=font-size:0>two</a><a href=https://d.example>three</a>"
    )
    assert (message.links, message.anchors) == (["https://d.example"], [Anchor("three", "https://d.example")])


def test_anchors_have_visible_text_and_resolve_against_base():
    message = parse_html(
        "<div hidden><base href='https://shop.example/a/'></div>"
        "<p><a href=b>bank<b>.example</b><i hidden>x</i></a></p>after"
        "<a href=c><img src=x></a><a href='//other.example'><img alt=Logo><div>Pay\n now</div></a> end"
        "<a href='http://[bad'>odd</a>"
    )
    assert message.anchors == [
        Anchor("bank.example", "https://shop.example/a/b"),
        Anchor("Logo\nPay now", "https://other.example"),
        Anchor("odd", "http://[bad"),
    ]
    assert all(anchor.text in message.text for anchor in message.anchors)


@pytest.mark.parametrize("html", [b"<a href=x><img src=x></a>", b"<table background=x><td>&nbsp;</table>"])
def test_long_plain_alternative_to_image_is_hidden(html):
    message = parse_message(
        make_multipart(b"alternative", PLAIN + b"\n" + PADDING.encode(), HTML + b"\n" + html)
    )
    assert (message.text, message.hidden_text) == ("", PADDING)


def test_plain_alternative_to_empty_html_is_visible():
    assert (
        parse_message(make_multipart(b"alternative", PLAIN + b"\n" + PADDING.encode(), HTML + b"\n<p>")).text
        == PADDING
    )


def test_unselected_alternative_is_discarded():
    message = parse_message(
        make_multipart(b"alternative", HTML + b"\n<a href=x>garden</a>", HTML + b"\nOffer")
    )
    assert (message.text, sanitize_html(message.html), message.links, message.anchors) == (
        "Offer",
        "Offer",
        [],
        [],
    )


def test_only_root_of_multipart_related_is_visible():
    root_part, resource_part = HTML + b"Content-ID: <o>\n\nOffer", HTML + b"Content-ID: <p>\n\ngarden"
    for raw in (
        make_multipart(b"related", root_part, resource_part),
        make_multipart(b'related; start="<o>"', resource_part, root_part),
    ):
        assert (parse_message(raw).text, parse_message(raw).hidden_text) == ("Offer", "garden")


def test_stylesheet_is_scoped_to_its_part():
    message = parse_message(
        make_multipart(b"mixed", HTML + b"\n<style>p{display:none}</style>One", HTML + b"\n<p>Two")
    )
    assert (message.text, sanitize_html(message.html)) == (
        "One\n\nTwo",
        "<div>One</div><div><p>Two</p></div>",
    )


PATHOLOGICAL_STYLES = {
    "backtracking": make_styled_document(
        "q " + "div " * 40 + "b{display:none}", "<div>" * 900 + "<b></b>" + "</div>" * 900
    ),
    "siblings": make_styled_document(
        "i~" * 40 + "q,i:has(~i~q),q:nth-child(7){display:none}", "<i></i>" * 20_000
    ),
    "many rules": make_styled_document("*{color:red;opacity:.99}" * 20_000, "<i></i>" * 5_000),
    "brackets": make_styled_document(".z{width:" + "calc(" * 50_000)
    + make_styled_document(":not(" * 3_000 + "{display:none}", ""),
    "blocks": make_styled_document("@media all{" * 40_000)
    + make_styled_document(".z{" + "& & & &{" * 30 + "display:none"),
    "variables": make_styled_element(
        "".join(f"--v{n}:var(--v{n + 1}) var(--v{n + 1});" for n in range(60)) + "top:var(--v0)"
    ),
    "digits": make_styled_element(
        "width:" + "9" * 9_000 + "px;font-size:1e999em;height:1e999px;overflow:hidden"
    ),
    "truncated selector": make_styled_document(":is(.),:not(:){display:none}"),
    "large sheet": make_styled_document(".z{color:red}" * 200_000),
}


@pytest.mark.parametrize("case", PATHOLOGICAL_STYLES)
def test_pathological_css_neither_stalls_parsing_nor_exposes_padding(case):
    message = parse_template(
        PATHOLOGICAL_STYLES[case].replace("TEXT", "") + make_styled_element("font-size:0"), PADDING
    )
    assert message.text == VISIBLE_TEXT


def test_oversized_stylesheet_cannot_hide_text():
    html = make_styled_document(
        ".z{color:red}" * 200_000 + ".a{font-size:9pt!important}", "<p class=a style=font-size:0>"
    )
    assert parse_html(html + VISIBLE_TEXT).text == VISIBLE_TEXT


CSS_FRAGMENTS = [
    *"{}()[];:,.#!*>+~&/ \\\"'",
    *("/*", "*/", "url(", "@media ", "@supports ", "not ", ":not(", ":has(", ":nth-child(", "var(", "--a"),
    *("calc(", "rgb(", "color(", "color-mix(", "rect(", "polygon(", "matrix(", "rotatex(", "width", "<", "="),
    *("font:", "color:", "clip:", "transform:", "background:", "margin:", "0", "1e999", "2px", "50%", "a"),
]


@given(st.lists(st.sampled_from(CSS_FRAGMENTS), max_size=14).map("".join))
def test_arbitrary_css_neither_loses_nor_duplicates_text(css):
    message = parse_template(
        make_styled_document(css + "{opacity:0}", make_styled_element(css.replace('"', "&quot;"))), LINE
    )
    assert (message.text + message.hidden_text).count("garden") == 1


@given(
    st.lists(st.sampled_from([*"{}()[];\"'\\a", "/*", "*/", "b{c:d}", " url(a;})"]), max_size=14).map("".join)
)
def test_stylesheet_rule_count_matches_tinycss2(css):
    rules = [rule for rule in tinycss2.parse_stylesheet(css) if rule.type == "qualified-rule"]
    assert len(split_sheet(css)) == len(rules)
