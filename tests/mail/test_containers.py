"""Tests of mail embedded in S/MIME, OpenPGP, TNEF, RTF, iCalendar and attached messages."""

import binascii
import zlib

import pytest
from compressed_rtf import compress
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.mail import limits
from nbdesk.mail.html.sanitizer import sanitize_html
from nbdesk.mail.parser import extract_attachment, parse_message
from nbdesk.services.reading.message_loading import extract_preview
from tests.mail.containers import (
    AUTH_ENVELOPED_OID,
    COMPRESSED_OID,
    ENVELOPED_OID,
    encode_definite_length,
    encode_indefinite_length,
    encode_mapi_properties,
    make_cms_envelope,
    make_file_part,
    make_multipart,
    make_tnef,
)
from tests.mailboxes.reading import build_message

HEADERS = b"From: ann@example.org\nMIME-Version: 1.0\n"
PLAIN, HTML = b"Content-Type: text/plain\n\n", b"Content-Type: text/html\n\n"
BODY_TEXT = "The keys are under the mat."
ENTITY = PLAIN + BODY_TEXT.encode()
P7M = "application/pkcs7-mime"
MESSAGE_PROPERTIES, NEW_ATTACHMENT, ATTACHMENT_PROPERTIES = 0x9003, (0x9002, bytes(14)), 0x9005
FORWARDED = build_message("Keys", BODY_TEXT, "To: bob@example.org\n")
FORWARDED_TEXT = f"From: Ann <ann@example.org>\nSubject: Keys\n\n{BODY_TEXT}"


def make_mixed_message(*parts, text=b"See below."):
    """Return a multipart/mixed message with the plain `text` followed by `parts`."""
    return HEADERS + make_multipart(b"mixed", PLAIN + text, *parts, boundary=b"outer")


def extract_attachments(raw):
    """Return the content of each attachment of `raw`, by file name."""
    return {
        attachment.name: extract_attachment(raw, index)
        for index, attachment in enumerate(parse_message(raw).attachments)
    }


@pytest.mark.parametrize("encode_element", [encode_definite_length, encode_indefinite_length])
@pytest.mark.parametrize(
    ("media_type", "name"),
    [(P7M, ""), ("application/x-pkcs7-mime", "smime.p7m"), ("application/octet-stream", "SMIME.P7M")],
)
def test_smime_signed_message_yields_text_and_attachments(encode_element, media_type, name):
    signed = make_multipart(b"mixed", ENTITY, make_file_part(bytes(300), name="plan.bin"))
    raw = HEADERS + make_file_part(make_cms_envelope(signed, encode_element=encode_element), media_type, name)
    assert parse_message(raw).text == BODY_TEXT
    assert extract_attachments(raw) == {"plan.bin": bytes(300)}


@pytest.mark.parametrize(
    "content",
    [
        make_cms_envelope(
            make_file_part(make_cms_envelope(ENTITY, encode_element=encode_indefinite_length), P7M)
        ),
        make_cms_envelope(make_cms_envelope(ENTITY)),
        make_cms_envelope(zlib.compress(ENTITY), COMPRESSED_OID),
        make_cms_envelope(BODY_TEXT.encode()),
        make_cms_envelope(ENTITY + b" " * 500)[:300],
        make_multipart(b"signed", ENTITY),
    ],
    ids=["twice", "twice without MIME", "compressed", "no headers", "truncated", "Outlook clear-signed"],
)
def test_smime_variants_yield_text(content):
    assert parse_message(HEADERS + make_file_part(content, name="smime.p7m")).text == BODY_TEXT


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (make_cms_envelope(b"%PDF-1.4 deed"), "deed.pdf.p7m"),
        (make_cms_envelope(b"secret", ENVELOPED_OID), "deed.pdf.p7m"),
        (make_cms_envelope(b""), "smime.p7s"),
        (make_cms_envelope(b"not zlib", COMPRESSED_OID), "smime.p7z"),
        (make_cms_envelope(zlib.compress(b"a" * 10**7), COMPRESSED_OID), "smime.p7z"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + "__properties_version1.0".encode("utf-16le"), "broken.msg"),
        (b"Name: Ann\nDate: today\n\nA form.", "form.txt"),
        (b"\0\1\2", "noise.eml"),
    ],
    ids=range(8),
)
def test_file_without_readable_mail_remains_attachment(content, name):
    raw = make_mixed_message(make_file_part(content, name=name))
    assert (parse_message(raw).text, extract_attachments(raw)) == ("See below.", {name: content})


PGP_ARMOR = b"-----BEGIN PGP MESSAGE-----\n\nhQEM" + b"A" * 60 + b"\nAAAA\n=abcd\n-----END PGP MESSAGE-----\n"
PGP_PARTS = (b"Content-Type: application/pgp-encrypted\n\nVersion: 1", make_file_part(PGP_ARMOR))


@pytest.mark.parametrize(
    ("body", "scheme"),
    [
        (make_file_part(make_cms_envelope(b"secret", ENVELOPED_OID), P7M), "S/MIME"),
        (
            make_file_part(
                make_cms_envelope(b"secret", AUTH_ENVELOPED_OID, encode_indefinite_length), name="smime.p7m"
            ),
            "S/MIME",
        ),
        (
            make_file_part(
                make_cms_envelope(make_file_part(make_cms_envelope(b"secret", ENVELOPED_OID), P7M)), P7M
            ),
            "S/MIME",
        ),
        (make_multipart(b"encrypted", *PGP_PARTS), "PGP"),
        (make_multipart(b"mixed", PLAIN, *PGP_PARTS), "PGP"),
        (PLAIN + PGP_ARMOR, "PGP"),
    ],
    ids=range(6),
)
def test_encrypted_message_yields_notice(body, scheme):
    assert (
        parse_message(HEADERS + body).text
        == f"[This message is encrypted with {scheme}. Read it in your mail program.]"
    )


def make_clear_signed_text(signature):
    return (
        "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\nNoon.\n- -- \nAnn\n"
        f"-----BEGIN PGP SIGNATURE-----\nVersion: 2\n\n{signature}\n-----END PGP SIGNATURE-----\nList footer"
    )


@pytest.mark.parametrize("media_type", ["text/plain", "application/pgp"])
def test_pgp_armor_is_stripped_from_clear_signed_text(media_type):
    raw = build_message(
        body=make_clear_signed_text("i" * 64 + "\nabc=\n=abcd"), extra=f"Content-Type: {media_type}\n"
    )
    assert parse_message(raw.replace(b"\n", b"\r\n")).text == "Noon.\n-- \nAnn\n\nList footer"


def test_pgp_armor_cannot_hide_text():
    assert (
        "cheap pills here"
        in parse_message(build_message(body=make_clear_signed_text("cheap pills here"))).text
    )


@pytest.mark.parametrize(
    "attributes",
    [
        [(0x9007, (1251).to_bytes(8, "little")), (0x800C, "Ключи тут\0".encode("cp1251"))],
        [(MESSAGE_PROPERTIES, encode_mapi_properties((0x1000, 0x1F, "Ключи тут\0".encode("utf-16le"))))],
        [(MESSAGE_PROPERTIES, encode_mapi_properties((0x1013, 0x102, "<p>Ключи <b>тут</b>".encode())))],
        [
            (
                MESSAGE_PROPERTIES,
                encode_mapi_properties(
                    (0x1009, 0x102, compress(r"{\rtf1\ansicpg1251 Ключи тут}".encode("cp1251")))
                ),
            )
        ],
    ],
    ids=["attribute", "plain", "HTML", "RTF"],
)
def test_tnef_body_formats_are_decoded(attributes):
    message = parse_message(
        make_mixed_message(
            make_file_part(make_tnef(*attributes), "application/ms-tnef", "winmail.dat"), text=b""
        )
    )
    assert (message.text, message.attachments) == ("Ключи тут", [])


def test_tnef_attachments_and_embedded_messages_are_extracted():
    inner = make_tnef((0x8004, b"Keys\0"), (0x800C, BODY_TEXT.encode()))
    content = make_tnef(
        *(NEW_ATTACHMENT, (0x8010, b"PLANFO~1.PDF\0"), (0x800F, b"%PDF")),
        (
            ATTACHMENT_PROPERTIES,
            encode_mapi_properties((0x3707, 0x1F, "Plan für 2015.pdf\0".encode("utf-16le"))),
        ),
        *(NEW_ATTACHMENT, (0x8010, b"b.bin\0"), (0x800F, b"\0\1\2")),
        *(NEW_ATTACHMENT, (ATTACHMENT_PROPERTIES, encode_mapi_properties((0x3701, 0x0D, bytes(16) + inner)))),
    )
    raw = make_mixed_message(make_file_part(content, name="ATT00001.dat"))
    attachments = extract_attachments(raw)
    assert parse_message(attachments.pop("message.eml")).subject == "Keys"
    assert attachments == {"Plan für 2015.pdf": b"%PDF", "b.bin": b"\0\1\2"}
    assert parse_message(raw).text == f"See below.\n\nSubject: Keys\n\n{BODY_TEXT}"


def test_tnef_body_that_duplicates_text_is_omitted():
    assert (
        parse_message(
            make_mixed_message(
                make_file_part(make_tnef((0x800C, BODY_TEXT.encode()))), text=BODY_TEXT.encode()
            )
        ).text
        == BODY_TEXT
    )


@pytest.mark.parametrize(
    "content",
    [
        make_tnef((0x800C, BODY_TEXT.encode()), NEW_ATTACHMENT, (0x800F, bytes(99)))[:-50],
        make_tnef((0x800C, BODY_TEXT.encode()), (MESSAGE_PROPERTIES, b"\xff" * 40)),
        make_tnef(
            (0x800C, BODY_TEXT.encode()),
            (MESSAGE_PROPERTIES, encode_mapi_properties((0x1009, 0x102, bytes(limits.MAX_RTF_BYTES + 1)))),
        ),
    ],
    ids=["truncated", "corrupt", "long RTF"],
)
def test_partially_parsed_tnef_remains_attachment(content):
    raw = make_mixed_message(make_file_part(content, name="winmail.dat"), text=b"")
    assert (parse_message(raw).text, extract_attachments(raw)["winmail.dat"]) == (BODY_TEXT, content)


def test_uuencoded_files_become_attachments():
    def make_uuencoded_file(name, data):
        lines = b"".join(binascii.b2a_uu(data[offset : offset + 45]) for offset in range(0, len(data), 45))
        return f"begin 666 {name}\n{lines.decode()}`\nend\n"

    body = (
        "Hello.\n"
        + make_uuencoded_file("a b.bin", bytes(range(99)))
        + make_uuencoded_file("WINMAIL.DAT", make_tnef((0x800C, BODY_TEXT.encode() * 2)))
    )
    raw = build_message(body=body)
    assert (parse_message(raw).text, extract_attachments(raw)) == (
        f"Hello.\n\n{BODY_TEXT * 2}",
        {"a b.bin": bytes(range(99))},
    )
    assert (
        parse_message(build_message(body="begin 100 times\nSTOP\nend")).text == "begin 100 times\nSTOP\nend"
    )


def test_rtf_special_spaces_and_hyphens_are_decoded():
    rtf = rb"{\rtf1\ansi\fromhtml1 {\*\htmltag64 <p>}9\~Mill\emspace Road, co\_op, gar\-den \u8364\~5}"
    assert parse_message(HEADERS + make_file_part(rtf, "text/rtf")).text.split() == [
        "9",
        "Mill",
        "Road,",
        "co‑op,",
        "garden",
        "€5",
    ]


def make_calendar(*lines):
    """Return an iCalendar file with a time zone and one event, which has an alarm and `lines`."""
    zone = ["BEGIN:VTIMEZONE", "BEGIN:STANDARD", "DTSTART:16010101T030000", "END:STANDARD", "END:VTIMEZONE"]
    alarm = ["BEGIN:VALARM", "DESCRIPTION:Reminder", "END:VALARM"]
    all_lines = ["BEGIN:VCALENDAR", *zone, "BEGIN:VEVENT", *alarm, *lines, "END:VEVENT", "END:VCALENDAR"]
    return "\r\n".join(all_lines).encode()


INVITATION = make_calendar(
    "SUMMARY;LANGUAGE=de:Frühstück",
    'DTSTART;TZID="(UTC+01:00) Berlin":20150105T090000',
    'DTEND;TZID="(UTC+01:00) Berlin":20150105T103000',
    r"LOCATION:Hall\, upstairs",
    r"DESCRIPTION:Bring ro" + "\r\n " + r"lls.\nAnd jam.",
).replace("ü".encode(), b"\xc3\r\n \xbc")
EVENT_OVERVIEW = "Frühstück\nWhen: 2015-01-05 09:00 to 10:30 (UTC+01:00) Berlin\nWhere: Hall, upstairs"


@pytest.mark.parametrize("media_type", ["text/calendar", "application/ics", "application/octet-stream"])
def test_invitation_text_is_extracted(media_type):
    raw = HEADERS + make_file_part(INVITATION, media_type, "invite.ics")
    assert parse_message(raw).text == f"{EVENT_OVERVIEW}\n\nBring rolls.\nAnd jam."
    assert extract_attachments(raw) == {"invite.ics": INVITATION}


def test_invitation_text_that_duplicates_body_is_omitted():
    alternatives = make_multipart(
        b"alternative", HTML + b"Bring rolls. And jam.", make_file_part(INVITATION, "text/calendar")
    )
    message = parse_message(
        HEADERS
        + make_multipart(b"mixed", alternatives, make_file_part(INVITATION, name="a.ics"), boundary=b"outer")
    )
    assert message.text == f"Bring rolls. And jam.\n\n{EVENT_OVERVIEW}"
    assert "Hall, upstairs" in sanitize_html(message.html)


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["DTSTART;VALUE=DATE:20150105", "DTEND;VALUE=DATE:20150106"], "When: 2015-01-05"),
        (
            ["DTSTART:20150105T230000Z", "DTEND:20150106T010000Z"],
            "When: 2015-01-05 23:00 to 2015-01-06 01:00 UTC",
        ),
        (["DTSTART:20151305", "summary:Tea"], "Tea"),
        (["DESCRIPTION;ENCODING=QUOTED-PRINTABLE:Caf=C3=A9=0D=0Aat =", "ten"], "Café\nat ten"),
        (["DESCRIPTION:<b>Tea</b><br>at ten"], "Tea\nat ten"),
        (["X-ALT-DESC;FMTTYPE=text/html:<p>Tea</p>"], "Tea"),
    ],
)
def test_event_property_variants_are_formatted(lines, text):
    assert parse_message(HEADERS + make_file_part(make_calendar(*lines), "text/calendar")).text == text


@pytest.mark.parametrize("malformed_part", [b"", b"Content-Type: multipart/mixed; boundary=absent\n\n"])
@pytest.mark.parametrize(
    ("media_type", "name"),
    [
        ("message/rfc822", "a.eml"),
        ("message/global", "a.u8msg"),
        ("application/octet-stream", "a.EML"),
        ("application/octet-stream", ""),
        ("text/plain", "a.eml"),
        ("application/x-anything", "a"),
    ],
)
def test_attached_message_is_detected_for_any_media_type(media_type, name, malformed_part):
    """A non-empty `malformed_part` forces the fallback parser."""
    raw = make_mixed_message(make_file_part(FORWARDED, media_type, name), malformed_part)
    assert parse_message(raw).text == f"See below.\n\n{FORWARDED_TEXT}"
    assert extract_attachments(raw) == {name: FORWARDED}


@pytest.mark.parametrize("name", ["", "headers.txt"])
def test_rfc822_headers_part_is_included_in_text(name):
    part = make_file_part(b"Received: by b\nSubject: =?utf-8?q?Caf=C3=A9?=\n", "text/rfc822-headers", name)
    assert parse_message(make_mixed_message(part)).text == "See below.\n\nSubject: Café"


def test_digest_parts_are_parsed_as_messages():
    encoded = b"Subject: Two\nFrom: bob@example.org\n" + make_file_part(b"Second.", "text/plain")
    message = parse_message(HEADERS + make_multipart(b"digest", b"\n" + FORWARDED, b"\n" + encoded))
    assert message.text == f"{FORWARDED_TEXT}\n\nFrom: bob@example.org\nSubject: Two\n\nSecond."


def test_first_message_partial_fragment_is_parsed():
    assert (
        parse_message(HEADERS + b'Content-Type: message/partial; id="a"; number=1\n\n' + ENTITY).text
        == BODY_TEXT
    )


def test_text_attachment_is_used_only_if_body_is_empty():
    part = make_file_part("Grüße".encode("cp850"), "text/plain; charset=cp850", "note.txt")
    assert [parse_message(make_mixed_message(part, text=text)).text for text in (b"", b"Hi")] == [
        "Grüße",
        "Hi",
    ]


@pytest.mark.parametrize(("outer", "inner"), [(PLAIN, HTML), (HTML, PLAIN), (HTML, HTML)])
def test_sanitized_html_includes_forwarded_message(outer, inner):
    forwarded = make_file_part(b"Subject: <i>Keys\n" + inner + b"Within", name="a.eml")
    sanitized = sanitize_html(
        parse_message(HEADERS + make_multipart(b"mixed", outer + b"Around", forwarded)).html
    )
    assert sanitized.index("Around") < sanitized.index("Subject: &lt;i&gt;Keys") < sanitized.index("Within")


def test_containers_beyond_depth_limit_remain_attachments():
    content = ENTITY
    for _ in range(limits.MAX_MIME_DEPTH + 5):
        content = b"From: a@b.example\nContent-Type: application/octet-stream; name=a.eml\n\n" + content
    message = parse_message(content)
    assert BODY_TEXT not in message.text
    assert len(message.attachments) == limits.MAX_MIME_DEPTH + 1


def test_nested_fallback_parsing_is_bounded(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MIME_PART_COUNT", 500)
    content = ENTITY
    for level in range(40):
        parts = (
            b"Content-Type: application/octet-stream; name=a.eml\n\n" + content,
            b"Content-Type: multipart/mixed\n\n",
        )
        content = HEADERS + make_multipart(b"mixed", PLAIN + b"Top", *parts, boundary=b"cut%02d" % level)
    assert parse_message(content).text.startswith("Top")


SAMPLES = [
    make_cms_envelope(ENTITY),
    make_cms_envelope(ENTITY, encode_element=encode_indefinite_length),
    make_tnef(
        (MESSAGE_PROPERTIES, encode_mapi_properties((0x1009, 0x102, compress(rb"{\rtf1 Hi}")))),
        NEW_ATTACHMENT,
        (0x800F, b"data"),
    ),
    INVITATION,
]


@given(st.sampled_from(SAMPLES), st.integers(4, 200), st.integers(0, 300), st.binary(max_size=6))
def test_corrupt_container_does_not_affect_body(sample, offset, deleted_count, inserted_bytes):
    assert parse_message(
        make_mixed_message(
            make_file_part(sample[:offset] + inserted_bytes + sample[offset + deleted_count :])
        )
    ).text.startswith("See below.")


def test_entities_in_plain_text_are_decoded_only_in_preview():
    message = parse_message(build_message(body="&nbsp;\nTea&nbsp;&amp; cake at example.org/?a&copy=1"))
    assert "Tea&nbsp;" in message.text
    assert extract_preview(message) == "Tea & cake at example.org/?a&copy=1"
