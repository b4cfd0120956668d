"""Tests of the message parser: headers, charsets, transfer encodings, HTML and attachments."""

import base64
import binascii
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.mail.message import Attachment
from nbdesk.mail.parser import decode_source, extract_attachment, parse_message
from tests.mail.containers import make_multipart
from tests.mailboxes.reading import MBOX_SEPARATOR, build_message

RUSSIAN = "Здравствуйте, это ваше письмо. Мы встретимся завтра в офисе."
CHINESE = "你好，明天的会议在十点开始，请准时参加。"
JAPANESE = "こんにちは、明日の会議は十時からです。"
BASE64 = b"Content-Transfer-Encoding: base64\n"
PLAIN = b"Content-Type: text/plain\n"
HTML = b"Content-Type: text/html\n"


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf", b"\n\n", MBOX_SEPARATOR, b"MAIL FROM <a@b>\n"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_parser_ignores_prefix_and_line_ending_style(prefix, line_end):
    raw = prefix + build_message(body="One\nTwo\n", extra="Message-ID: <1@b>\nTo: bob@example.org\n")
    message = parse_message(raw.replace(b"\n", line_end))
    assert (message.subject, message.sender_address, message.text) == ("Hello", "ann@example.org", "One\nTwo")


def test_utf16_message_is_decoded():
    assert parse_message(build_message("Zoë").decode().encode("utf-16")).subject == "Zoë"


@pytest.mark.parametrize(
    ("text", "codec", "declared_charset"),
    [
        ("Grüße, Zoë", "utf-8", ""),
        ("Grüße, Zoë", "utf-8", "us-ascii"),
        ("Grüße, Zoë", "utf-8", "iso-8859-1"),
        ("Grüße, Zoë", "utf-8", "no-such-charset"),
        ("“Grüße” €5", "cp1252", "iso-8859-1"),
        ("“Grüße” €5", "cp1252", ""),
        ("Price: £5", "cp1252", ""),
        ("naïve résumé", "cp1252", ""),
        (CHINESE + "镕", "gbk", "gb2312"),
        (CHINESE, "gbk", ""),
        (CHINESE, "gbk", "utf-8"),
        ("Grüße, Zoë", "cp1252", "utf-8"),
        (JAPANESE, "iso-2022-jp", "ISO-2022-JP"),
        (JAPANESE, "iso-2022-jp", ""),
        (RUSSIAN, "koi8-r", "koi8-r"),
        (RUSSIAN, "koi8-r", ""),
        (RUSSIAN, "cp1251", ""),
        ("안녕하세요", "cp949", "ks_c_5601-1987"),
    ],
)
def test_charset_decoding_in_body_and_raw_headers(text, codec, declared_charset):
    declaration = f"; charset={declared_charset}" if declared_charset else ""
    raw = f"From: a@b\nSubject: {text}\nContent-Type: text/plain{declaration}\n\n{text}\n".encode(codec)
    assert (parse_message(raw).subject, parse_message(raw).text) == (text, text)
    assert text in decode_source(raw)


@pytest.mark.parametrize(
    ("value", "subject"),
    [
        ("=?utf-8?q?Zo=C3?=\n =?utf-8?q?=AB_wins?=", "Zoë wins"),
        ("Re:=?iso-8859-1?Q?caf=E9?=!", "Re:café!"),
        ("=?gb2312?B?xOO6ww?=", "你好"),
        ("=?unknown?Q?plain?=", "plain"),
        ("=?utf-8?q?a=0Ab=00c?=", "a bc"),
    ],
)
def test_encoded_words_are_decoded(value, subject):
    assert parse_message(build_message(value)).subject == subject


@pytest.mark.parametrize(
    ("value", "name", "address"),
    [
        ('"Lee, Ann" <Ann@Example.org>', "Lee, Ann", "ann@example.org"),
        ("ann@example.org (Ann Lee)", "Ann Lee", "ann@example.org"),
        ('"Bank <help@bank.example>" <x@evil.example>', "Bank <help@bank.example>", "x@evil.example"),
        ("=?utf-8?q?Zo=C3=AB?= <z@example.org>", "Zoë", "z@example.org"),
        ("Nobody", "Nobody", ""),
    ],
)
def test_sender_name_and_address_are_parsed(value, name, address):
    message = parse_message(f"From: {value}\nTo: b@example.org\n\nHi".encode())
    assert (message.sender_name, message.sender_address) == (name, address)


@pytest.mark.parametrize(
    "value",
    [
        "Mon, 5 Jan 2015 15:00:00 +0000",
        "5 Jan 15 10:00 EST",
        "Mon, 05 Jan 0115 16:30:00 +0130 (somewhere)",
        "Mon Jan  5 15:00:00 2015",
        "Monday, January 5, 2015 3:00 PM",
        "2015-01-05T23:00:00+08:00",
        "Mon, 5 Jan 2015 15:00:00 -0000",
        "Mon, 5 Jan 2015 16:00:00 CET",
        "Mon, 5 Jan 2015 11:00:00 AST",
        "05 Jan 15 10:00:00 AM -0500",
        "Mon, 5 Jan 2015 23:00:00 GMT +0800",
        "Mon, 5 Jan 2015 16:00:00 GMT+1",
        "Mon Jan 05 2015 16:00:00 GMT+0100 (CET)",
        "2015/01/05 Mon 09:00:00 CST",
        "5 Januar 2015 15:00",
    ],
)
def test_date_formats_are_parsed(value):
    assert (
        parse_message(build_message(extra=f"Date: {value}\n")).date
        == datetime(2015, 1, 5, 15, tzinfo=UTC).timestamp()
    )


@pytest.mark.parametrize(
    "value",
    [
        "",
        "soon",
        "31 Feb 2015 10:00",
        "1 Jan 1970 00:00",
        "1 Jan 9999 00:00",
        "01/02/2015",
        "Jan 2015",
        "5 foo 2015",
    ],
)
def test_invalid_date_falls_back_to_received_header(value):
    assert parse_message(build_message(extra=f"Date: {value}\n")).date is None
    assert (
        parse_message(build_message(extra=f"Received: by b; 9 Sep 2001 01:46:40 +0000\nDate: {value}\n")).date
        == 10**9
    )


def test_headers_merge_case_insensitively_and_fold_malformed_line():
    message = parse_message(
        b"Received: by a\nRECEIVED: by b\nnot folded\nSubject: Hi\n" + HTML + b"\n<b>Body</b>"
    )
    assert message.headers["received"] == ["by a", "by b not folded"]
    assert (message.subject, message.text) == ("Hi", "Body")


@pytest.mark.parametrize(
    "body", ["to : all\nhello", "To: all staff\n\nhello", "Note: hi", "date: soon\nfrom: me"]
)
def test_header_like_line_after_data_set_subject_is_body(body):
    message = parse_message(f"Subject: meeting\n{body}\n".encode())
    assert (message.subject, message.text) == ("meeting", body)


def test_subject_may_be_first_header():
    message = parse_message(b"Subject: meeting\nFrom: ann@example.org\n\nhello")
    assert (message.sender_address, message.text) == ("ann@example.org", "hello")


@pytest.mark.parametrize(
    "text", ["plot: two friends\n\nmeet", "http://example.org is good", "From me to you"]
)
def test_text_without_headers_is_all_body(text):
    assert (parse_message(text.encode()).text, parse_message(text.encode()).headers) == (text, {})


@pytest.mark.parametrize("wrap", [lambda part: part, lambda part: make_multipart(b"mixed", part)])
@pytest.mark.parametrize(
    ("part", "text"),
    [
        (BASE64 + b"\naGVsbG8gd29yb", "hello wor"),
        (BASE64 + b"\naGVsbG8h\n\nSent to the list\n", "hello!\nSent to the list"),
        (BASE64 + b"\naGVsbG8=\n_______\nlist@example.org\n", "hello\n_______\nlist@example.org"),
        (BASE64 + b"\naGk=\nIHlvdQ==\n", "hi you"),
        (b"Content-Transfer-Encoding: Quoted-Printable\n\ncaf\xc3\xa9 Zo=C3=AB wa=\ntch", "café Zoë watch"),
        (b"Content-Transfer-Encoding: x-uuencode\n\nbegin 644 a\n%:&5L;&\\ \n`\nend\n", "hello"),
        (b"Content-Type: text/plain; format=flowed; delsp=yes\n\nwat \nch", "watch"),
        (b"Content-Type: multipart/mixed; boundary=never\n\nStill here", "Still here"),
        (b"Content-Type: multipart/mixed; boundary=never\n\n--other\n" + HTML + b"\n<p>Hi\n--other--", "Hi"),
        (b"Content-Type: multipart/mixed\n\nNo boundary", "No boundary"),
        (b"Content-Type: text\n\nNo subtype", "No subtype"),
        (PLAIN + b"\nQuoting\nContent-Transfer-Encoding: 7bit", "Quoting\nContent-Transfer-Encoding: 7bit"),
    ],
)
def test_malformed_and_unusual_bodies_are_decoded(wrap, part, text):
    assert parse_message(wrap(part)).text == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("wat<b>ch</b> V<!-- x -->ia<span></span>gra", "watch Viagra"),
        ("<title>T</title><style>p{}</style><script>x()</script>Seen", "Seen"),
        ("<p>One\n two</p><p>Three<br>four</p>five", "One two\n\nThree\nfour\n\nfive"),
        ("<b><div>One</div></b>two<table><tr><td>a<td>b<tr><td>c</table>", "One\ntwo\n\na b\nc"),
        ("Seen<div style='DISPLAY: none'>poison <b>words</b></div>", "Seen"),
        ("fr&#8203;ee&nbsp;&amp; <img alt='easy' src=x>", "free & easy"),
        ("<pre>a  b\nc</pre>", "a  b\nc"),
    ],
)
def test_html_text_matches_rendered_text(html, text):
    assert parse_message(HTML + b"\n" + html.encode()).text == text


def test_chunked_normalization_matches_unchunked():
    html = "<p>a  b\u200b</p><div>word<br> \u200cnext</div>\n<pre>x  y\nz</pre>"
    for shift in range(0, 40, 3):
        long_text = parse_message(HTML + f"\n<p>{'x' * (199_900 + shift)}</p>{html * 9}".encode()).text
        assert long_text.partition("\n\n")[2] == parse_message(HTML + f"\n{html * 9}".encode()).text


def test_cached_body_is_not_mutated_by_previous_message():
    part = HTML + b'\n<a href="https://example.org/one">One</a>\n'
    other_part = HTML + b'\n<b><a href="https://example.org/two">Two</a></b>\n'
    parse_message(
        b"Content-Type: multipart/mixed; boundary=x\n\n--x\n" + part + b"\n--x\n" + other_part + b"--x--\n"
    )
    message = parse_message(part)
    assert (message.text, message.tags, message.links) == ("One", ["a"], ["https://example.org/one"])


def test_html_tags_links_and_meta_charset_are_extracted():
    html = '<meta charset=koi8-r><a href="http://a.example/?x=1&amp;y=2">да</a><img src="http://b.example/i">'
    message = parse_message(HTML + b"\n" + html.encode("koi8-r"))
    assert (message.text, message.html, message.tags) == ("да", html, ["meta", "a", "img"])
    assert message.links == ["http://a.example/?x=1&y=2", "http://b.example/i"]


@pytest.mark.parametrize(
    ("html", "text"), [(b"<p>Real offer", "Real offer"), (b"<img src=x>", "Plain words")]
)
def test_html_alternative_is_preferred_unless_it_has_no_text(html, text):
    assert (
        parse_message(make_multipart(b"alternative", PLAIN + b"\nPlain words", HTML + b"\n" + html)).text
        == text
    )


def test_forwarded_message_text_is_included():
    inner = b"Content-Type: message/rfc822\n\nFrom: b@example.org\nSubject: Inner\n" + BASE64 + b"\naGk="
    message = parse_message(make_multipart(b"mixed", PLAIN + b"\nSee below", inner))
    assert message.text == "See below\n\nFrom: b@example.org\nSubject: Inner\n\nhi"


def test_attachment_only_message_has_empty_text():
    raw = b"Content-Type: application/pdf; name*=utf-8''Zo%C3%AB.pdf\n" + BASE64 + b"\nJVBERgD/\n"
    assert (parse_message(raw).text, parse_message(raw).attachments) == (
        "",
        [Attachment("Zoë.pdf", "application/pdf", 6)],
    )
    assert extract_attachment(raw, 0) == b"%PDF\0\xff"


@given(st.binary(), st.sampled_from(["base64", "quoted-printable"]))
def test_attachment_content_round_trips(content, encoding):
    encoded = base64.encodebytes(content) if encoding == "base64" else binascii.b2a_qp(content, istext=False)
    part = f"Content-Type: image/png\nContent-Transfer-Encoding: {encoding}\n\n".encode() + encoded
    assert extract_attachment(make_multipart(b"mixed", PLAIN + b"\nHi", part), 0) == content


FRAGMENTS = [
    *(PLAIN, HTML, BASE64, b"\n", b"\r", b"--cut\n", b"--cut--\n", b"Subject: ", b"From: ", b"Date: ", b"\0"),
    *(b"Content-Type: multipart/mixed; boundary=cut\n", b"Content-Type: message/rfc822\n", b"<p>", b"&#0;"),
    *(b"=?utf-7?q?+2AA-?=", b"=?utf-16?b?ANg=?=", b"Content-Type: text/plain; charset=utf-7\n", b"+2AA-"),
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=6), max_size=30).map(b"".join))
def test_arbitrary_bytes_parse_to_storable_text(raw):
    message = parse_message(raw)
    values = [value for values in message.headers.values() for value in values]
    all_text = "".join([message.text, message.html, *values, *message.links, decode_source(raw)])
    assert b"\0" not in all_text.encode()
