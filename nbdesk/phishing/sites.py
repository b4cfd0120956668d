"""Whose a host name is. A site is what one owner registers: example.co.uk for www.shop.example.co.uk."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import unquote

from publicsuffixlist import PSLFILE, PublicSuffixList

_RESERVED_ENDINGS = ("example", "invalid", "test")
USUAL_ENDINGS = ("com", "net", "org", "edu", "gov", *_RESERVED_ENDINGS)
"""Those that are never taken for a word or a file's ending."""
_NOT_NATIONAL = ("cc", "cf", "cm", "co", "ga", "gq", "ml", "om", "pw", "tk", "ws")
"""Countries' endings that are slips for .com, or are sold to all comers."""
_LONGEST_HOST = 253
# As browsers read it: a backslash is a slash, any number of them may follow, and the last @ ends the user.
_AUTHORITY = re.compile(r"(?:(?:https?|ftp):[/\\]*+|[/\\]{2,}+)([^/\\?#]*)", re.IGNORECASE)
_IGNORED_IN_URL = re.compile(r"^[\x00- ]+|[\t\r\n]")
_NUMERIC = re.compile(r"\[.*|(?:.*\.)?(?:\d+|0x[\da-f]*)")
_AFTER_HOST = re.compile(r"""(?::\d*)?(?:[\s<>"].*)?$""", re.DOTALL)
"""A port, and what a careless mail program took for part of the link."""


@cache
def _rules() -> dict[str, list[str]]:
    rules = defaultdict(list)
    for line in Path(PSLFILE).read_text("utf-8").split("\n"):
        if line and line[0] != "/":
            rules[line.rpartition(".")[2]].append(line)
    return dict(rules)


@lru_cache(maxsize=2048)
def _suffixes(ending: str) -> PublicSuffixList:
    """Loading the whole list would make `filter` half as slow again."""
    return PublicSuffixList(_rules().get(ending, []), accept_encoded_idn=False)


def is_ending(word: str) -> bool:
    """Whether it is a top-level domain."""
    return word in _rules() or word in _RESERVED_ENDINGS


def visible(text: str) -> str:
    """Without the characters that take no room or turn the text around."""
    return text if text.isascii() else "".join(c for c in text if unicodedata.category(c) != "Cf")


def _decoded(label: str) -> str:
    if label.startswith("xn--"):
        with suppress(UnicodeError):
            # Encoding it again refuses a lone surrogate.
            if not (decoded := label[4:].encode().decode("punycode").encode().decode()).isascii():
                return decoded
    return label


def plain_host(host: str) -> str:
    """One spelling for each host: in lower case, and in its own alphabet."""
    host = (
        unicodedata.normalize("NFKC", visible(host[-_LONGEST_HOST:])).lower().replace("。", ".").strip(". ")
    )
    return ".".join(map(_decoded, host.split("."))) if "xn--" in host else host


def written_out(site: str) -> str:
    """With any foreign letter in Punycode, so that a look-alike does not pass for what it imitates."""
    return ".".join(
        label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in site.split(".")
    )


def is_numeric(host: str) -> bool:
    return bool(_NUMERIC.fullmatch(host))


@lru_cache(maxsize=4096)
def site_of(host: str) -> str:
    """An IP address, or a name that nobody can register, is its own site."""
    host = plain_host(host)
    return host if is_numeric(host) else _suffixes(host.rpartition(".")[2]).privatesuffix(host) or host


@lru_cache(maxsize=4096)
def site_of_address(address: str) -> str:
    """For a mail address, or its domain alone."""
    domain = address.rpartition("@")[2].strip("<>")[-_LONGEST_HOST:]
    # A browser reads wide or invisible letters as plain ones. To a mail server, that is another domain.
    return domain if not domain.isascii() and plain_host(domain).isascii() else site_of(domain)


def label_of(site: str) -> str:
    """The part that the owner chose: “example” in example.co.uk."""
    return site.partition(".")[0]


def is_same_owner(site: str, other: str) -> bool:
    """A firm's sites for two countries, such as example.com and example.de, count as one."""
    if site == other or label_of(site) != label_of(other):
        return site == other
    ending, others = (one.rpartition(".")[2] for one in (site, other))
    is_national = all(len(end) == 2 or end == "com" for end in (ending, others))
    return is_national and others not in _NOT_NATIONAL and _is_registered_alone(site, other)


def _is_registered_alone(*sites: str) -> bool:
    """Unlike example.github.io, whose name is a hosting service's to give."""
    return all(len(part) <= 3 for site in sites for part in site.split(".")[1:])


def host_of_url(url: str) -> str:
    """Where a browser would go, or nothing if it is not a web address."""
    found = _AUTHORITY.match(_IGNORED_IN_URL.sub("", url))
    host = unquote(found[1].rpartition("@")[2].strip())[-_LONGEST_HOST:] if found else ""
    return plain_host(_AFTER_HOST.sub("", host, 1))
