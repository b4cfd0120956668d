"""Parsing of List-Unsubscribe headers (RFC 2369) and validation of one-click requests (RFC 8058)."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

from nbdesk.mail.authentication import AuthResult, get_top_auth_results
from nbdesk.mail.message import Message

ONE_CLICK_POST_BODY = "List-Unsubscribe=One-Click"
_UNSUBSCRIBE_HEADER, _POST_HEADER = "list-unsubscribe", "list-unsubscribe-post"
_MAX_HEADER_LENGTH, _MAX_SIGNATURE_COUNT = 8000, 20
_BRACKETED = re.compile(r"<([^<>]*)>")
# Userinfo or a backslash before the path could send a browser to a host other than the displayed one.
_HTTP_URL = re.compile(r"(https?)://([\w.-]{1,253})(:\d{1,5})?([/?#].*)?", re.ASCII | re.IGNORECASE)
_EMAIL_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]{1,320}@[\w.-]{1,253}", re.ASCII)


class UnsubscribeMethod(NamedTuple):
    """One method of unsubscribing that a message's headers specify."""

    method_type: Literal["request", "page", "draft"]
    """A one-click POST request, a page for the browser, or a draft for the mail client."""
    url: str
    """ASCII only."""
    destination: str
    """The host or the email address that `url` contacts."""


def _parse_mailto(target: str) -> UnsubscribeMethod | None:
    """Parse `target`, a mailto URL without its scheme. Return None if its address is invalid.

    Only the subject and body are kept: fields such as bcc or attach have effects that the user is not shown.
    """
    encoded_address, _, query = target.partition("?")
    if not _EMAIL_ADDRESS.fullmatch(address := unquote("".join(encoded_address.split()))):
        return None
    fields = {
        name.lower(): unquote(value) for name, _, value in (pair.partition("=") for pair in query.split("&"))
    }
    allowed_fields = {"subject": " ".join(fields.get("subject", "").split()), "body": fields.get("body", "")}
    query = "&".join(f"{name}={quote(value, safe='')}" for name, value in allowed_fields.items() if value)
    return UnsubscribeMethod(
        "draft", f"mailto:{quote(address, safe='@+=')}?{query}".removesuffix("?"), address
    )


def _parse_method(text: str) -> UnsubscribeMethod | None:
    """Parse one URL of the header. Return None unless `text` is a valid HTTP(S) or mailto URL."""
    url = "".join(text.split())
    if url[:7].lower() == "mailto:":
        # Whitespace in the address comes from folding (RFC 2369), but spaces in a subject are intended.
        return _parse_mailto(text.partition(":")[2].strip())
    if not (url_match := _HTTP_URL.fullmatch(url)):
        return None
    scheme, host, port, path_and_query = url_match.groups("")
    path_and_query = quote(path_and_query, safe="!#$%&'(),*+/:;=?@[]")
    return UnsubscribeMethod("page", f"{scheme.lower()}://{host.lower()}{port}{path_and_query}", host.lower())


def parse_unsubscribe_methods(message: Message) -> list[UnsubscribeMethod]:
    """Return the "page" and "draft" methods of `message`, in header order.

    If the header is repeated, the last one is used, since that is the one that a DKIM signature would cover.
    """
    if not (values := message.headers.get(_UNSUBSCRIBE_HEADER)):
        return []
    value = values[-1][:_MAX_HEADER_LENGTH]
    return [
        method for text in _BRACKETED.findall(value) or value.split(",") if (method := _parse_method(text))
    ]


def find_one_click_method(message: Message) -> UnsubscribeMethod | None:
    """Return the one-click request of `message`, or None. Send it only if `has_signed_headers` is true."""
    post_values = message.headers.get(_POST_HEADER, ())
    # A signature remains valid when a second header of the same name is inserted above the signed one.
    if [value.strip().lower() for value in post_values] != [ONE_CLICK_POST_BODY.lower()] or len(
        message.headers.get(_UNSUBSCRIBE_HEADER, ())
    ) != 1:
        return None
    https_methods = (
        method for method in parse_unsubscribe_methods(message) if method.url.startswith("https:")
    )
    return next((method._replace(method_type="request") for method in https_methods), None)


def _parse_dkim_tags(signature: str) -> dict[str, str]:
    pairs = (tag.partition("=") for tag in "".join(signature.lower().split()).split(";"))
    return {name: value for name, _, value in pairs}


def _matches_result(tags: Mapping[str, str], properties: Mapping[str, str]) -> bool:
    """Return whether the signature with `tags` is consistent with all `properties` of a DKIM result."""
    domain, selector = tags.get("d", ""), tags.get("s", "")
    return (
        properties.get("header.d", domain) == domain
        and properties.get("header.s", selector) == selector
        and properties.get("header.i", domain).rpartition("@")[2]
        in (domain, tags.get("i", domain).rpartition("@")[2])
        and tags.get("b", "").startswith(properties.get("header.b", ""))
    )


def has_signed_headers(message: Message, results: Sequence[AuthResult]) -> bool:
    """Return whether `results` confirm a DKIM signature that covers both unsubscribe headers of `message`.

    Anyone can add a signature that resembles the valid one, so every signature that matches the result must
    cover both headers.
    """
    values = message.headers.get("dkim-signature", ())
    signatures = list(map(_parse_dkim_tags, values)) if len(values) <= _MAX_SIGNATURE_COUNT else []
    for result in (result for result in results if result[:2] == ("dkim", "pass")):
        candidates = [tags for tags in signatures if _matches_result(tags, result.properties)]
        if candidates and all(
            {_UNSUBSCRIBE_HEADER, _POST_HEADER} <= set(tags.get("h", "").split(":")) for tags in candidates
        ):
            return True
    return False


def get_unsubscribe_url(message: Message) -> str | None:
    """Return the preferred unsubscribe URL of `message`, or None.

    This assumes that the receiving server wrote the topmost Authentication-Results header.
    """
    if not (methods := parse_unsubscribe_methods(message)):
        return None
    first_url, request = methods[0].url, find_one_click_method(message)
    if request and request.url != first_url and has_signed_headers(message, get_top_auth_results(message)):
        return request.url
    return first_url
