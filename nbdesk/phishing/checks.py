"""What a server's checks say of a message's sender, and the way by which the message came."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from nbdesk.mail.authentication import AuthResult
from nbdesk.mail.message import Message
from nbdesk.phishing.sites import is_numeric, site_of, site_of_address

_READ = 1000
_RECEIVED_BY = re.compile(r"(?:^|\s)by\s+([^\s;()]+)")
_COMMENT = re.compile(r"\([^()]*\)")
_REJECTS = re.compile(r"\b(?:p|policy|dis|d)=reject")
_SPARES_SUBDOMAINS = re.compile(r"\bsp=(?:none|quarantine)")
_POLICIES = ("action", "policy", "policy.dmarc", "policy.published-domain-policy")
_FORWARDED = re.compile(r"^srs[01][=+-]|\+(?:caf_|srs)=")
_LIST_ID = re.compile(r"<([^<>]+)>")
_SEAL_DOMAIN = re.compile(r"(?:^|;)\s*d\s*=\s*([\w.-]+)")
_DOMAIN = re.compile(r"@([\w.-]+)")


class AuthenticationOutcome(IntEnum):
    """From UNCONFIRMED on, each is worse than the one before."""

    UNCHECKED = 0
    CONFIRMED = 1
    UNCONFIRMED = 2
    """Nothing that passed was the sender's own. Honest mail often comes so."""
    FAILED = 3
    REJECTED = 4
    """It failed, and the sender's policy says to refuse such mail."""


class Relay(NamedTuple):
    """A mailing list or a forwarder, either of which makes honest mail fail."""

    name: str = ""
    is_confirmed: bool = False
    """The server has seen that the message did come from there."""
    is_addressed: bool = False
    """The sender wrote to it."""


def _checked_site(result: AuthResult) -> str:
    names = ("header.d", "header.i") if result.method == "dkim" else ("smtp.mailfrom", "smtp.mail")
    return site_of_address(next(filter(None, map(result.properties.get, names)), ""))


def _passed_sites(results: Sequence[AuthResult]) -> set[str]:
    passed = (one for one in results if one.outcome == "pass" and one.method in ("spf", "dkim"))
    return set(map(_checked_site, passed)) - {""}


def _says_reject(dmarc: AuthResult, domain: str) -> bool:
    if domain != site_of(domain) and _SPARES_SUBDOMAINS.search(dmarc.comment):
        return False
    return bool(_REJECTS.search(dmarc.comment)) or any(
        dmarc.properties.get(name, "").endswith("reject") for name in (*_POLICIES, "p")
    )


def outcome_of(results: Sequence[AuthResult], address: str) -> AuthenticationOutcome:
    """A pass confirms the sender only if it is for the site in From."""
    site, domain = site_of_address(address), address.rpartition("@")[2]
    if not results or not site:
        return AuthenticationOutcome.UNCHECKED
    for dmarc in (result for result in results if result.method == "dmarc"):
        if dmarc.outcome == "fail":
            return (
                AuthenticationOutcome.REJECTED
                if _says_reject(dmarc, domain)
                else AuthenticationOutcome.FAILED
            )
        if dmarc.outcome == "pass" and site_of_address(dmarc.properties.get("header.from", domain)) == site:
            return AuthenticationOutcome.CONFIRMED
    if site in _passed_sites(results):
        return AuthenticationOutcome.CONFIRMED
    seen = {(result.method, result.outcome) for result in results}
    if any(outcome == "temperror" for _, outcome in seen):
        return AuthenticationOutcome.UNCHECKED
    if seen & {("spf", "fail"), ("spf", "hardfail")}:
        return AuthenticationOutcome.FAILED
    is_doubted = seen & {("spf", "softfail"), ("dkim", "fail"), ("dmarc", "none")}
    return AuthenticationOutcome.UNCONFIRMED if is_doubted else AuthenticationOutcome.UNCHECKED


def receiver_of(message: Message) -> str:
    """The site of the server that delivered the message. No sender can write the topmost Received."""
    if not (hop := message.get_header("received")):
        return ""
    found = _RECEIVED_BY.search(_COMMENT.sub(" ", hop[:_READ].lower()))
    host = found[1] if found else ""
    return site_of(host) if "." in host and not is_numeric(host) else "unnamed"


def is_list_post(message: Message) -> bool:
    return any(name in message.headers for name in ("list-id", "list-post", "mailing-list"))


def relay_of(message: Message, results: Sequence[AuthResult], server: str) -> Relay:
    if is_list_post(message):
        list_id = message.get_header("list-id")[:_READ].lower()
        name = found[1] if (found := _LIST_ID.search(list_id)) else list_id
        posting = f"{message.get_header('list-post')[:_READ]} {message.get_header('mailing-list')[:_READ]}"
        sites = {site_of(host) for host in (name, *_DOMAIN.findall(posting)) if host}
        # A list's own server checks a message before the list changes it.
        if server not in sites:
            addressed = _DOMAIN.findall(
                f"{message.get_header('to')[:_READ]} {message.get_header('cc')[:_READ]}"
            )
            is_confirmed = bool(sites & _passed_sites(results)) or _has_sealed_chain(results)
            return Relay(name or posting, is_confirmed, any(site_of(host) in sites for host in addressed))
    for result in results:
        if result[:2] == ("spf", "pass") and _FORWARDED.search(result.properties.get("smtp.mailfrom", "")):
            return Relay(_checked_site(result), True)
    if _has_sealed_chain(results) and (sealer := _find_relay_sealer(message, server)):
        return Relay(sealer, True)
    return Relay()


def _find_relay_sealer(message: Message, server: str) -> str:
    """Return the site of the last ARC seal added before the message reached `server`, or an empty string.

    Gmail and Microsoft also seal the mail that they receive, which is no evidence of forwarding.
    """
    domains = (_SEAL_DOMAIN.search(seal[:_READ].lower()) for seal in message.headers.get("arc-seal", ())[:2])
    sites = [site_of(domain[1]) if domain else "" for domain in domains]
    if sites[:1] == [server]:
        del sites[0]
    return sites[0] if sites else ""


def _has_sealed_chain(results: Sequence[AuthResult]) -> bool:
    """Large providers seal all that they send, so ARC shows a relay only where the first check passed."""
    return any(result[:2] == ("arc", "pass") and "dmarc=pass" in result.comment for result in results)
