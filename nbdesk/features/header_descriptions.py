"""Formats header values as feature descriptions, such as "passed through mail.example.org"."""

import re
from collections.abc import Callable

Segments = list[tuple[int, str]]
"""(start offset in the header value, description) pairs. The first offset is 0."""
Formatter = Callable[[str], str | Segments]

SENT_BY_TEMPLATE, SENT_FROM_TEMPLATE = "sent by {}", "sent from {}"
FAILED_PREFIX = "failed"

_ADDRESS_PATTERN = re.compile(r"(?<![\w.+=%'-])[\w.+=%'-]+@[\w.-]*\w")
_HOST_NAME_PATTERN = re.compile(r"(?<![\w.@=-])(?:[\w-]+\.)+[a-z][a-z0-9-]+(?![\w@])")
_IP_ADDRESS_PATTERN = re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}\b")
"""IPv4 only: an IPv6 address means nothing to the user."""
_UNINFORMATIVE_HOST_PATTERN = re.compile(r"localhost\b|127\.|.*\.arpa$")
_BY_CLAUSE_PATTERN = re.compile(r"(?<!\S)by\s")
_BY_CLAUSE_END_PATTERN = re.compile(r"\s(?:with|id|for|via)\s")
_CHARSET_PATTERN = re.compile(r"charset=\W?([\w-]+)")
_COMMENT_PATTERN = re.compile(r"\([^()]*\)")
_BROWSER_ENGINE_PATTERN = re.compile(r"\b(?:Mozilla|Gecko)/\S+")
_TAG_DESCRIPTIONS = {
    "img": "shows pictures",
    "form": "has a form",
    "input": "has a form",
    "script": "has a script",
}
_MEDIA_TYPE_DESCRIPTIONS = {
    "text/plain": "written as plain text",
    "text/html": "written in HTML only",
    "multipart/alternative": "written as both text and HTML",
    "multipart/signed": "has a digital signature",
    "multipart/report": "is a delivery report",
}
_PREFIX_ABBREVIATIONS = {
    "passed through ": "via ",
    "addressed to ": "to ",
    "copied to ": "cc ",
    "sent by ": "from ",
    "sent from ": "from ",
    "came by the list ": "list ",
    "got its ID from ": "ID from ",
    "replies go to ": "replies to ",
    "bounces go to ": "bounces to ",
    "has an attachment of type ": "attached: ",
    "written as ": "",
    "written with ": "",
}


def abbreviate_description(description: str) -> str:
    """Abbreviate the leading words of `description`, so that the name in it fits a narrow column."""
    return next(
        (
            abbreviation + description[len(prefix) :]
            for prefix, abbreviation in _PREFIX_ABBREVIATIONS.items()
            if description.startswith(prefix)
        ),
        description,
    )


def describe_sender(value: str) -> str | Segments:
    """Describe a From header: one segment for the address and one for its domain, if it has an address."""
    matches = list(_ADDRESS_PATTERN.finditer(value))
    if not matches:
        return SENT_BY_TEMPLATE.format(value.strip(' "<>') or "no one")
    address = matches[-1][0].lower()
    local_part, _, domain = address.partition("@")
    return [
        (0, SENT_BY_TEMPLATE.format(address)),
        (matches[-1].start() + len(local_part), SENT_FROM_TEMPLATE.format(domain)),
    ]


def make_address_formatter(prefix: str) -> Formatter:
    """Return a formatter that describes an address list as `prefix` and its first address."""

    def describe_addresses(value: str) -> str:
        unique_addresses = list(dict.fromkeys(_ADDRESS_PATTERN.findall(value.lower())))
        if not unique_addresses:
            return f"{prefix} no visible address"
        return f"{prefix} {unique_addresses[0]}" + " and others" * (len(unique_addresses) > 1)

    return describe_addresses


def describe_return_path(value: str) -> str:
    """Describe a Return-Path header by its domain, because the local part is often unique per message."""
    match = _ADDRESS_PATTERN.search(value.lower())
    return f"bounces go to {match[0].partition('@')[2]}" if match else "has no bounce address"


def describe_message_id(value: str) -> str:
    """Describe a Message-ID header by its domain."""
    match = _HOST_NAME_PATTERN.match(value.partition("@")[2].lower())
    return f"got its ID from {match[0]}" if match else "has an ID that names no domain"


def describe_mailer(value: str) -> str:
    """Describe an X-Mailer or User-Agent header, omitting comments and browser engine versions."""
    name = " ".join(_COMMENT_PATTERN.sub(" ", _BROWSER_ENGINE_PATTERN.sub(" ", value)).split())
    return f"written with {name or value}"


def describe_content_type(value: str) -> str:
    """Describe a Content-Type header by its media type and charset."""
    value = value.lower()
    media_type = value.partition(";")[0].strip()
    fallback = "made of several parts" if media_type.startswith("multipart/") else f"sent as {media_type}"
    charset = _CHARSET_PATTERN.search(value)
    return _MEDIA_TYPE_DESCRIPTIONS.get(media_type, fallback) + (f" ({charset[1]})" if charset else "")


def describe_list_id(value: str) -> str:
    """Describe a List-Id header by the identifier in its angle brackets."""
    return f"came by the list {value.rpartition('<')[2].partition('>')[0].strip()}"


def describe_received(value: str) -> Segments:
    """Describe a Received header: a segment each for the sending and the receiving server, if named."""
    value = value.lower()
    by_match = _BY_CLAUSE_PATTERN.search(value)
    by_offset = by_match.start() if by_match else len(value)
    from_text = _describe_server(value[:by_offset])
    by_text = _describe_server(_BY_CLAUSE_END_PATTERN.split(value[by_offset:])[0])
    if from_text and by_text:
        return [(0, from_text), (by_offset, by_text)]
    return [(0, from_text or by_text or "passed through an unnamed server")]


def _describe_server(clause: str) -> str:
    """Describe the first informative host name or IP address in `clause`, or return an empty string."""
    names = (
        name for pattern in (_HOST_NAME_PATTERN, _IP_ADDRESS_PATTERN) for name in pattern.findall(clause)
    )
    return next(
        (f"passed through {name}" for name in names if not _UNINFORMATIVE_HOST_PATTERN.match(name)), ""
    )


def describe_link(host: str) -> str:
    """Describe a link to `host`, omitting a leading "www."."""
    return f"links to {host.lower().rstrip('.').removeprefix('www.')}"


def describe_html_tag(name: str) -> str:
    """Describe the HTML tag `name`. Most tags share one generic description."""
    return _TAG_DESCRIPTIONS.get(name, "its HTML layout")


def describe_authentication_result(value: str) -> str:
    """Describe an Authentication-Results entry, given as "method=result"."""
    method, _, result = value.partition("=")
    name = f"the {method.upper()} sender check"
    if result == "pass":
        return f"passed {name}"
    return f"{FAILED_PREFIX} {name}" if result.endswith("fail") else f"no answer from {name}"
