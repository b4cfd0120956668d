"""Libraries store ignored features by key, so keys must be stable across releases."""

from dataclasses import replace

from nbdesk.features import fields, occurrences
from nbdesk.mail.message import Attachment
from tests.features.messages import build_message, extract_key_set

HEADER_NAMES = """
    from reply-to return-path to cc message-id x-mailer user-agent content-type list-id received in-reply-to
    list-unsubscribe list-unsubscribe-post feedback-id auto-submitted x-priority
"""
ALL_FIELDS_MESSAGE = build_message(
    "cheap pens",
    "Hi",
    dict.fromkeys(HEADER_NAMES.split(), "ann")
    | {"authentication-results": "spf=pass", "dkim-signature": "d=example.org"},
    sender_address="ann@example.org",
    tags=["b"],
    links=["https://example.org"],
    attachments=[Attachment("a", "image/png", 1)],
)
# The keys of release 0.1.0. The texts only identify them.
RELEASED_KEYS = {
    "cheap": 0x9049D827,
    "pens": 0xB9AF48F0,
    "hi": 0xE0D53CA9,
    "“hi” in the subject": 0x65F31FAF,
    "“ann” in the sender": 0x7F046E7C,
    "“ann” in the reply address": 0x070BA740,
    "“ann” in the bounce address": 0x3468EF2D,
    "“ann” among the recipients": 0xE6BD878E,
    "“ann” among those copied in": 0x629C40A1,
    "“ann” in the message's ID": 0xB9E5E001,
    "“ann” in the mail program's name": 0x9B206E81,
    "“ann” in the content type": 0xD365FA6F,
    "“ann” in the list's name": 0x43737377,
    "“ann” in the route": 0xD601F7CD,
    "cheap pens": 0x5D3BE51F,
    "a word starting with “chea”": 0x5E9B06C5,
    "uses the HTML tag b": 0x849043A3,
    "sent by ann@example.org": 0xDF3453A5,
    "sent from example.org": 0xADCB2550,
    "links to example.org": 0xD05257A9,
    "has an attachment of type image/png": 0x7F4AD002,
    "is a reply": 0xEFC7A910,
    "has an unsubscribe address": 0xB15D922B,
    "offers to unsubscribe in one click": 0x4307E093,
    "was sent through a bulk mail service": 0x9DA86524,
    "was sent automatically": 0x1B961464,
    "states a priority": 0x805462BC,
    "sender check spf=pass": 0x3DA94ADA,
    "signed by example.org": 0x6AFBCF89,
}


def test_every_field_keeps_its_released_keys():
    assert extract_key_set(ALL_FIELDS_MESSAGE) == set(RELEASED_KEYS.values())


def test_changing_a_formatter_changes_no_key(monkeypatch):
    monkeypatch.setattr(occurrences, "SUBJECT", replace(fields.SUBJECT, formatter="subject word {}"))
    assert extract_key_set(ALL_FIELDS_MESSAGE) == set(RELEASED_KEYS.values())
