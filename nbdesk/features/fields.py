"""The message fields that produce features, with their hash salts, display formats and length limits.

Headers are read from an allowlist, so another filter's verdict, a Gmail label or a status flag cannot leak
into the features, whatever its header is called.
"""

import re
from dataclasses import dataclass

from nbdesk.features import header_descriptions
from nbdesk.features.header_descriptions import Formatter, Segments
from nbdesk.mail.authentication import SENDER_AUTH_METHODS, parse_auth_report
from nbdesk.mail.message import Message


@dataclass(frozen=True, slots=True)
class Field:
    """A feature namespace, such as the body, one header or the link hosts."""

    id: int
    """The salt of this field's keys, so that the same token in two fields has different keys.

    Libraries store ignored features by key, so an id must never change. A new field takes any unused 32-bit
    number.
    """
    formatter: Formatter | str
    """Converts a value to display text: a function, or a format string with {} for the value."""
    group: str
    """The display group. Empty for the words of the subject and body."""
    max_bigram_count: int = 0
    """The number of leading tokens that also form a bigram with the next token."""

    def describe_value(self, value: str) -> Segments:
        """Return the display text of `value` as (start offset, text) segments."""
        description = (
            self.formatter.format(value) if isinstance(self.formatter, str) else self.formatter(value)
        )
        return [(0, description)] if isinstance(description, str) else description


FieldValues = list[tuple[Field, str]]

SENDER_GROUP, ROUTE_GROUP, LINKS_GROUP, RECIPIENTS_GROUP = "Sender", "Route", "Links", "Recipients"
MAIL_PROGRAM_GROUP, MAILING_LIST_GROUP, FORMATTING_GROUP, ATTACHMENTS_GROUP = (
    "Mail program",
    "Mailing list",
    "Formatting",
    "Attachments",
)

# Most bigrams are rare and inflate the vocabulary, so they are limited to the start of a body, which states
# its topic, and to about one line of a subject or a Received header.
TEXT = Field(0xA3A6BF43, "{}", "", max_bigram_count=150)
"""The body, and the subject treated as body text."""
SUBJECT = Field(0x26809C45, "{}", "", max_bigram_count=40)
WORD_PREFIX = Field(0xFE5DDC15, "{}", "")

LINK = Field(0x6A92F9F4, header_descriptions.describe_link, LINKS_GROUP)
PARENT_DOMAIN = Field(LINK.id, "", LINKS_GROUP)
"""Always directly follows its LINK value, and is displayed as part of that feature."""
_SENDER_ADDRESS = Field(0x1D1DF1E6, header_descriptions.SENT_BY_TEMPLATE, SENDER_GROUP)
_SENDER_DOMAIN = Field(0x34059A56, header_descriptions.SENT_FROM_TEMPLATE, SENDER_GROUP)
_HTML_TAG = Field(0x21680D57, header_descriptions.describe_html_tag, FORMATTING_GROUP)
HIDDEN_TEXT = Field(0x5C7E91D3, "much hidden text", FORMATTING_GROUP)
REPLY = Field(0xEFC7A910, "is a reply", RECIPIENTS_GROUP)
_ATTACHMENT_TYPE = Field(0xBEA5A6F0, "has an attachment of type {}", ATTACHMENTS_GROUP)
_AUTHENTICATION_RESULT = Field(0x10809363, header_descriptions.describe_authentication_result, SENDER_GROUP)
_DKIM_DOMAIN = Field(0x6BAB9B91, "signed by {}", SENDER_GROUP)
_MAILER = Field(0xF8FABC5D, header_descriptions.describe_mailer, MAIL_PROGRAM_GROUP)
_RECEIVED = Field(0xB5DB2511, header_descriptions.describe_received, ROUTE_GROUP, max_bigram_count=40)

# Headers whose presence is the feature.
_PRESENCE_HEADERS = {
    "in-reply-to": REPLY,
    "list-unsubscribe": Field(0xB15D922B, "has an unsubscribe address", MAILING_LIST_GROUP),
    "list-unsubscribe-post": Field(0x4307E093, "offers to unsubscribe in one click", MAILING_LIST_GROUP),
    "feedback-id": Field(0x9DA86524, "was sent through a bulk mail service", MAILING_LIST_GROUP),
    "auto-submitted": Field(0x1B961464, "was sent automatically", MAIL_PROGRAM_GROUP),
    "x-priority": Field(0x805462BC, "states a priority", MAIL_PROGRAM_GROUP),
}

# Headers whose tokens are the features.
_TOKENIZED_HEADERS = {
    "from": Field(0x1CDEBCA0, header_descriptions.describe_sender, SENDER_GROUP),
    "reply-to": Field(0x64D1759C, header_descriptions.make_address_formatter("replies go to"), SENDER_GROUP),
    "return-path": Field(0x57B23DF1, header_descriptions.describe_return_path, SENDER_GROUP),
    "to": Field(0x85675552, header_descriptions.make_address_formatter("addressed to"), RECIPIENTS_GROUP),
    "cc": Field(0x0146927D, header_descriptions.make_address_formatter("copied to"), RECIPIENTS_GROUP),
    "message-id": Field(0xDA3F32DD, header_descriptions.describe_message_id, MAIL_PROGRAM_GROUP),
    "x-mailer": _MAILER,
    "user-agent": _MAILER,
    "content-type": Field(0xB0BF28B3, header_descriptions.describe_content_type, FORMATTING_GROUP),
    "list-id": Field(0x20A9A1AB, header_descriptions.describe_list_id, MAILING_LIST_GROUP),
}

# The sender controls these lengths and counts. Each limit fits an ordinary message, and keeps
# a padded one from slowing the import or diluting its other features.
_MAX_HEADER_LENGTH = 120
_MAX_HOP_LENGTH = _MAX_ADDRESS_LENGTH = _MAX_LINK_LENGTH = 200
_MAX_RESULTS_LENGTH, _MAX_SIGNATURE_LENGTH = 2000, 1000
_MAX_TAG_COUNT = _MAX_LINK_COUNT = 40
_MAX_ATTACHMENT_COUNT, _MAX_SIGNATURE_COUNT = 10, 3
_MAX_HOP_COUNT = 8  # The earliest are kept. Later hops are the recipient's servers, the same for all mail.
_HIDDEN_TEXT_THRESHOLD, _MAX_HIDDEN_SCAN_LENGTH = 400, 20_000
"""The threshold counts alphanumerics in the scanned prefix. A legitimate preheader has under half as many."""

_FILTER_WORD = r"(?:(?:possible|probable|probably|suspected|likely|maybe)[ _-])?(?:spam|junk|bulk|phishing)"
_SUBJECT_TAG_PATTERN = re.compile(
    rf"[\[{{(<*]+ ?{_FILTER_WORD}\b[^\]}})>*]{{0,20}}[\]}})>*]+:?|^\s*{_FILTER_WORD}\??:", re.IGNORECASE
)
HOST_PATTERN = re.compile(r"://(?:[^\s/@]{1,64}@)?([\w.-]{1,100})")
_SIGNING_DOMAIN_PATTERN = re.compile(r"\bd=([\w.-]{1,100})")
_LONG_LINK_PATTERN = re.compile(r"(://\S{60})(\S+)")  # 60 characters cover the host and some path.


def clean_subject(message: Message, max_length: int) -> str:
    """Return the subject, truncated to `max_length`, with spam filter tags blanked to preserve offsets."""
    return _SUBJECT_TAG_PATTERN.sub(lambda tag: " " * len(tag[0]), message.subject[:max_length])


def clean_body(message: Message, max_length: int) -> str:
    """Return the body, truncated to `max_length`, with the tails of long URLs (tracking codes) blanked."""
    return _LONG_LINK_PATTERN.sub(lambda link: link[1] + " " * len(link[2]), message.text[:max_length])


def get_tokenized_headers(message: Message) -> FieldValues:
    """Return the field and untruncated value of each header that is tokenized."""
    headers = message.headers
    values = [(field, headers[name][0]) for name, field in _TOKENIZED_HEADERS.items() if headers.get(name)]
    # SpamAssassin adds its own hop only to mail that it classifies as spam, which would leak its verdict.
    hops = [hop for hop in headers.get("received", ())[-_MAX_HOP_COUNT:] if "with SpamAssassin" not in hop]
    return values + [(_RECEIVED, hop.partition(";")[0]) for hop in hops]


def get_header_passages(message: Message) -> FieldValues:
    """Return the tokenized headers, truncated to their length limits."""
    return [
        (field, value[: _MAX_HOP_LENGTH if field is _RECEIVED else _MAX_HEADER_LENGTH])
        for field, value in get_tokenized_headers(message)
    ]


def extract_categorical_features(message: Message, text: str) -> FieldValues:
    """Return the features that are hashed as whole values. `text` is the tokenized part of the body."""
    values = [(_HTML_TAG, tag) for tag in message.tags[:_MAX_TAG_COUNT]]
    if sum(map(str.isalnum, message.hidden_text[:_MAX_HIDDEN_SCAN_LENGTH])) > _HIDDEN_TEXT_THRESHOLD:
        values.append((HIDDEN_TEXT, ""))
    if address := message.sender_address[:_MAX_ADDRESS_LENGTH]:
        values += [(_SENDER_ADDRESS, address), (_SENDER_DOMAIN, address.rpartition("@")[2])]
    links = [link[:_MAX_LINK_LENGTH] for link in message.links[:_MAX_LINK_COUNT]]
    for host in dict.fromkeys(HOST_PATTERN.findall(" ".join([text, *links]))):
        host = host.lower().rstrip(".")
        # Tracking links vary the first label, so click.mail.example.org also yields mail.example.org.
        values += [(LINK, host), (PARENT_DOMAIN, host.split(".", host.count(".") > 1)[-1])]
    values += [
        (_ATTACHMENT_TYPE, attachment.content_type)
        for attachment in message.attachments[:_MAX_ATTACHMENT_COUNT]
    ]
    values += [(field, "") for name, field in _PRESENCE_HEADERS.items() if name in message.headers]
    if results_header := message.get_header("authentication-results"):
        checks = parse_auth_report(results_header[:_MAX_RESULTS_LENGTH]).results
        values += [
            (_AUTHENTICATION_RESULT, f"{check.method}={check.outcome}")
            for check in checks
            if check.method in SENDER_AUTH_METHODS
        ]
    for signature in message.headers.get("dkim-signature", ())[:_MAX_SIGNATURE_COUNT]:
        if domain := _SIGNING_DOMAIN_PATTERN.search(signature[:_MAX_SIGNATURE_LENGTH].lower()):
            values.append((_DKIM_DOMAIN, domain[1]))
    return values
