"""Links that show one site and lead to another."""

import re
from collections.abc import Iterator
from enum import IntFlag
from typing import NamedTuple
from urllib.parse import unquote

from nbdesk.mail.message import Anchor, Message
from nbdesk.phishing.sites import (
    USUAL_ENDINGS,
    host_of_url,
    is_ending,
    is_numeric,
    is_same_owner,
    plain_host,
    site_of,
    site_of_address,
    visible,
)
from nbdesk.phishing.spelling import word_set

_MOST_WRAPPERS = 4
_LONGEST_TARGET = 4000
_DOT = re.compile(r"[.。．]\S")
_HOST = r"(?:[\w-]{1,63}+[.。．]){1,8}[\w-]{1,63}+"
_WITH_SCHEME = re.compile(rf"(?<![\w@./=-])(?:(?:https?|ftp)://|(?=www\.))({_HOST})", re.IGNORECASE)
_BARE = re.compile(rf"(?<![\w@./\\=-])({_HOST})(?![\w@-])(/?)")
_MOST_WORDS_BESIDE = 4
"""A longer text that names a site is a headline about it."""
_FILE_ENDINGS = word_set(
    "ac ai am app as bz cab cc cr do dot gs in inc java la md mk ml mm mo mov ms nu one pl pm properties ps"
    " pub py rs run sc sh so st sv tf zip"
)
"""Top-level domains that also end the names of files."""
_PRODUCT = re.compile(r"(?i:asp|vb|ado|ml)\.(?i:net)|.*\.NET|.*[a-z]\.[A-Z][a-z]+|[\d.]+")

_GATEWAYS = re.compile(
    r"(?:^|\.)(?:safelinks\.protection\.(?:outlook\.com|office365\.us)|urldefense\.(?:com|us|proofpoint\.com)"
    r"|mimecast(?:protect)?\.com|linkprotect\.cudasvc\.com|secure-web\.cisco\.com|protect2?\.fireeye\.com"
    r"|clicktime\.symantec\.com|trendmicro\.com|protection\.sophos\.com|protect\.checkpoint\.com"
    r"|url\.avanan\.click|scanmail\.trustwave\.com|link\.edgepilot\.com|emailprotection\.link"
    r"|linklock\.titanhq\.com|atpscan\.global\.hornetsecurity\.com|urlsand\.esvalabs\.com"
    r"|antiphishing\.vadesecure\.com|deref-(?:gmx|web|mail)\.(?:net|com|de))$"
)
"""Security services that rewrite every link of the mail that passes through them."""
_REDIRECT = re.compile(r"https?://(?:www\.)?google\.[a-z.]{2,6}/url\?|https?://lm?\.facebook\.com/l\.php\?")
_INNER_URL = re.compile(r"[=/_](https?:/.*)|[?&](?:domain|d)=([\w-]+\.[\w.-]+)", re.IGNORECASE)
_PROOFPOINT_ESCAPE = re.compile(r"-([0-9A-F]{2})")

_TRACKERS = word_set(
    "acemlna.com aweber.com awstrack.me beehiiv.com brevo.com cmail19.com cmail20.com constantcontact.com"
    " convertkit-mail.com convertkit-mail2.com createsend.com createsend1.com customeriomail.com eloqua.com"
    " en25.com exacttarget.com exct.net getresponse.com govdelivery.com hubspotlinks.com icptrack.com"
    " klaviyomail.com klclick.com klclick1.com list-manage.com mailchi.mp mailerlite.com mailgun.net"
    " mailgun.org mailjet.com mailtrack.io mandrillapp.com mjt.lu mlsend.com pardot.com postmarkapp.com"
    " pstmrk.it rs6.net sendgrid.net sendibm1.com sendibt2.com sendibt3.com sparkpostmail.com spgo.io"
    " substack.com t.co"
)
"""Services that count the clicks in their customers' mail."""
_TRACKING = re.compile(
    r"//(?:cl|clk|clicks?|clickthru|links?|lnk|t|tr|trk|track|tracking|r|redirect|go|e|em|email|url)\d*[.-]"
    r"|/(?:c|cl|click|ct|r|rd|redir|redirect|track|trk)\b",
    re.IGNORECASE,
)


class Lie(IntFlag):
    """The kinds of lying link, by what can excuse each."""

    PLAIN = 1
    """Only the person's label on like mail."""
    LEADS_TO_SENDER = 2
    """This and the rest are also excused by the sender's long habit."""
    SHOWS_OWN_SITE = 4
    """A sender who is confirmed."""
    USUAL_TRACKING = 8
    """A sender whose checks have not failed."""
    OTHER_TRACKING = 16
    """An established sender whose checks have not failed."""


class LyingLink(NamedTuple):
    lie: Lie
    text: str
    shown: str
    target: str
    """These two are sites."""


def _shown_host(anchor: Anchor) -> str:
    """The host that a link's text seems to name, or nothing."""
    if not _DOT.search(anchor.text):
        return ""
    text = visible(anchor.text)
    if found := _WITH_SCHEME.search(text):
        # Someone who quotes a link often pastes it as a gateway had rewritten it.
        return (
            host_of_url(_unwrapped(text[found.start() :])) if _is_wrapped(found[0]) else plain_host(found[1])
        )
    if len(text.split()) > 1 + _MOST_WORDS_BESIDE:
        return ""
    for found in _BARE.finditer(text):
        host, has_path = plain_host(found[1]), bool(found[2])
        ending = host.rpartition(".")[2]
        may_be_file = not has_path and site_of(host).count(".") < 2 and ending not in USUAL_ENDINGS
        is_file = may_be_file and (ending in _FILE_ENDINGS or _names_file(anchor.target, found[1]))
        is_product = _PRODUCT.fullmatch(found[1]) and ending != "com"
        if is_ending(ending) and not is_file and not is_product:
            return host
    return ""


def _names_file(url: str, name: str) -> bool:
    """A country's ending is not taken for a file's on this evidence, which a forger can supply."""
    return len(name.rpartition(".")[2]) > 2 and url.partition("#")[0].endswith(f"/{name}")


def _is_wrapped(url: str) -> bool:
    return bool(_GATEWAYS.search(host_of_url(url)) or _REDIRECT.match(url))


def _inner_url(url: str) -> str:
    if "/v2/url?u=" in url:  # Proofpoint writes - for % and _ for /.
        url = _PROOFPOINT_ESCAPE.sub(r"%\1", url).replace("_", "/")
    found = _INNER_URL.search(url := unquote(url), len("https://"))
    return (found[1] or f"//{found[2]}").partition("&")[0].partition("__;")[0] if found else ""


def _unwrapped(url: str) -> str:
    """The address behind any gateways' own, or nothing if one of them hides it."""
    for _ in range(_MOST_WRAPPERS):
        if not _is_wrapped(url):
            break
        url = _inner_url(url[:_LONGEST_TARGET])
    return url


def _is_tracking_service(host: str) -> bool:
    return ".".join(host.split(".")[-2:]) in _TRACKERS


def _looks_tracked(url: str, shown: str) -> bool:
    """Whether it has the form of an address that counts a click and passes it on, and no disguise."""
    host = host_of_url(url)
    if is_numeric(host) or f"{shown}." in host or "@" in url.partition(host)[0]:
        return False
    return bool(_TRACKING.search(url)) or site_of(host_of_url(_inner_url(url))) == shown


def _lie(message: Message, text: str, shown: str, url: str) -> Lie:
    host, sender = host_of_url(url), site_of_address(message.sender_address)
    is_service = _is_tracking_service(host)
    is_tracked = is_service or _looks_tracked(url[:_LONGEST_TARGET], shown)
    is_headline = " " in text.strip() and not _WITH_SCHEME.search(text)
    if (is_service and shown == sender) or (
        is_tracked and (is_headline or "list-unsubscribe" in message.headers)
    ):
        return Lie.USUAL_TRACKING
    if shown == sender:
        return Lie.SHOWS_OWN_SITE
    if is_tracked:
        return Lie.OTHER_TRACKING
    return Lie.LEADS_TO_SENDER if site_of(host) == sender else Lie.PLAIN


def lying_links(message: Message) -> Iterator[LyingLink]:
    for anchor in message.anchors:
        if host := _shown_host(anchor):
            url = _unwrapped(anchor.target)
            shown, target = site_of(host), site_of(host_of_url(url))
            if target and not is_same_owner(shown, target) and host != host_of_url(anchor.target):
                yield LyingLink(_lie(message, anchor.text, shown, url), anchor.text, shown, target)
