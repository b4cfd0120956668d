"""Tests of the HTML sanitizer and its layout limits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from nbdesk.mail.html.sanitizer import TRUNCATION_MARKER, sanitize_html

UNSAFE_FRAGMENTS = [
    *('<img src="file:///x">', '<table background="x"><td bgcolor=red colspan=99999>', "<link href=x>"),
    *(
        '<p style="background:url(x)">',
        "<style>@import 'x'</style>",
        "<font color=white>",
        "<svg><image href=x>",
    ),
    *('<a href="file:///x">', '<a href="x.html">', '<a href=" javascript:x">', "<iframe src=x>", "<!--", "<"),
    *(
        '<a href="https://example.org">',
        '<img alt="<img src=x>">',
        "<noscript>",
        "<textarea>",
        "</table>",
        '"',
    ),
]


@given(st.lists(st.sampled_from(UNSAFE_FRAGMENTS), max_size=12).map("".join))
def test_sanitizer_removes_resources_and_styles(html):
    for node in LexborHTMLParser(sanitize_html(html)).css("body *"):
        assert node.tag in {"a", "p", "div", "table", "tbody", "tr", "td"}
        assert node.attributes in ({}, {"href": "https://example.org"})


def test_structure_links_and_alt_text_are_kept():
    html = (
        '<title>T</title><h1>Hi</h1><a href="mailto:a@b.example"><img src=x alt="Write"></a><i hidden>no</i>'
    )
    assert sanitize_html(html) == '<h1>Hi</h1><a href="mailto:a@b.example"> Write </a>'


def test_deeply_nested_tables_are_flattened():
    sanitized = sanitize_html("<table><tr><td>" * 50 + "deep")
    assert "deep" in sanitized
    assert "<table" not in sanitized


def test_data_table_inside_layout_tables_keeps_cells_and_spans():
    data_table = (
        '<table><tbody><tr><th colspan="2">Bill</th></tr><tr><td>Tea</td><td>4</td></tr></tbody></table>'
    )
    sanitized = sanitize_html("<table><tr><td>Side<td>" * 12 + data_table)
    assert data_table in sanitized and sanitized.count("Side") == 12 and sanitized.count("<table>") == 3


def test_table_with_huge_spans_is_flattened_to_lines():
    assert sanitize_html("<table>" + "<tr><td colspan=99 rowspan=99>x" * 300) == "<div>x </div>" * 300


@pytest.mark.parametrize(
    "html",
    [
        "word " * 9000,
        "<p>x" * 4000,
        "<pre>" + "x\n" * 4000,
        "<font>" * 900 + "<wbr>" * 20_000,
        f'<p><a href="https://example.org/{"a" * 100_000}"></p>' + "<p>x</p>" * 300,
    ],
    ids=["text", "elements", "lines", "unrendered elements", "cloned link"],
)
def test_oversized_html_is_truncated_and_marked(html):
    sanitized = sanitize_html(f"Start {html} End")
    assert sanitized.startswith("Start") and sanitized.endswith(TRUNCATION_MARKER)
    assert "End" not in sanitized and len(sanitized) < 50_000


def test_truncation_marker_cannot_be_forged():
    assert sanitize_html("All" + TRUNCATION_MARKER) == "All"


@pytest.mark.parametrize(
    "name",
    [
        *("a\u202efdp.exe", "a&#x202E;fdp.exe", "a&#8238fdp.exe", "a\u2067fdp\u202b.exe\u2069"),
        *('a<bdo dir="rtl">fdp.exe</bdo>', "a<bdi dir=rtl>fdp.exe", "&rlm;afdp.&#x61c;exe"),
        'a<font dir=rtl style="unicode-bidi:bidi-override;direction:rtl">fdp.exe',
    ],
)
def test_bidi_overrides_are_removed(name):
    assert sanitize_html(name) == "afdp.exe"


def test_bidi_overrides_are_removed_from_alt_text():
    assert sanitize_html('<img alt="a&#x202e;fdp.exe">').strip() == "afdp.exe"


@pytest.mark.parametrize("html", ["<p>\u200fPDF <b>שלום</b> (1)\u200f</p>", "<p>مرحبا، می\u200cخواهم 12</p>"])
def test_rtl_text_keeps_its_marks(html):
    assert sanitize_html(html) == html
