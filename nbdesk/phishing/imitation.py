"""Whether one sender's name or domain imitates another's."""

import re
from enum import IntEnum
from functools import cached_property, lru_cache

from nbdesk.phishing.sites import (
    USUAL_ENDINGS,
    is_ending,
    is_same_owner,
    label_of,
    plain_host,
    site_of,
    site_of_address,
)
from nbdesk.phishing.spelling import (
    in_latin,
    is_one_edit_apart,
    mixes_alphabets,
    skeleton,
    without_accents,
    word_set,
    words_of,
)

_ALARMING_WORDS = word_set(
    "account accounts alert alerts billing help helpdesk login payment payments secure security service"
    " services signin support update updates verification verify"
)
"""What forgers add to a firm's domain."""
_OFFICE_WORDS = _ALARMING_WORDS | word_set(
    "admin ag and care center centre co com corp customer customers delivery department dept desk do gmbh inc"
    " info invoice invoices kundenservice limited llc ltd mail member members net news newsletter no noreply"
    " not notice notices notification notifications official online order orders org plc receipts reply sales"
    " staff team the www"
)
"""What a firm, or its forger, adds to its name."""
_PERSONAL_MAILBOXES = word_set("email hi i mail me")
_TRADING_MAILBOXES = word_set(
    "alert alerts billing invoices order orders payments receipts security statements"
)
"""Unlike support@ or notifications@, these do not send under the names of people."""
_SHORTEST_NAME, _SHORTEST_LABEL = 3, 4
_SHORTEST_MISSPELLED_LABEL = 6
"""Shorter ones are often one letter apart by chance."""
_NAMED = re.compile(r"(?<![\w.+-])(?:([\w.+-]++)@)?((?:[\w-]++\.)+[\w-]++)(?!@)")
LONGEST_NAME, LONGEST_ADDRESS = 120, 254


class Imitation(IntEnum):
    NONE = 0
    NAME = 1
    """A firm's name, on an address that is not the firm's."""
    SPELLING = 2
    """Anyone's name, with letters from another alphabet."""
    QUOTE = 3
    """The address or the site, given as the name."""
    DOMAIN = 4


class Sender:
    def __init__(self, name: str, address: str) -> None:
        self.name, self.address = name, address
        self.mailbox, self.site = address.rpartition("@")[0], site_of_address(address)
        self.label = skeleton(label_of(self.site))

    @cached_property
    def _words(self) -> list[str]:
        name = in_latin(without_accents(self.name)) if mixes_alphabets(self.name) else self.name
        return [word for word in words_of(name) if word not in _OFFICE_WORDS]

    @cached_property
    def core(self) -> str:
        """What tells its name from others. A name in another alphabet is left as it is."""
        core = "".join(self._words)
        return skeleton(core) if core.isascii() else core

    @cached_property
    def bare_label(self) -> str:
        return skeleton(
            "".join(word for word in words_of(label_of(self.site)) if word not in _ALARMING_WORDS)
        )

    @cached_property
    def is_firm(self) -> bool:
        """It goes by the name of its site. A person can have a second address anywhere, and a firm cannot."""
        words, mailbox = self._words, set(words_of(self.mailbox))
        is_office = bool(mailbox & (_OFFICE_WORDS - _PERSONAL_MAILBOXES))
        if len(self.core) < _SHORTEST_NAME:
            return is_office and not self.core
        if mailbox & _TRADING_MAILBOXES or (
            len(words) == 1 and self.core == self.label and "me" not in mailbox
        ):
            return True
        initials, joined = "".join(word[0] for word in words), "".join(words_of(self.mailbox))
        is_personal = joined in (*_PERSONAL_MAILBOXES, initials, initials[0]) or joined.startswith(words[0])
        is_personal |= joined.endswith(words[-1])
        is_named_after_site = self.core in self.label or skeleton(initials) == self.label
        # The end of the name does not count, since that is what a family's site is named after.
        is_named_after_site |= len(self.label) >= _SHORTEST_LABEL and self.core.startswith(self.label)
        return is_named_after_site and (is_office or not is_personal)

    @cached_property
    def quoted(self) -> tuple[str, str]:
        """The mailbox, if any, and the site that its name spells out."""
        for mailbox, host in _NAMED.findall(self.name.lower()) if "." in self.name else ():
            if is_ending(host.rpartition(".")[2]):
                return f"{mailbox}@{host}" if mailbox else "", site_of(host)
        return "", ""

    @property
    def has_odd_name(self) -> bool:
        """Only with such a name can it imitate someone at its own site."""
        return bool(self.quoted[0]) or mixes_alphabets(self.name)

    @cached_property
    def enclosed(self) -> str:
        """The site that its domain starts with: shop.com for shop.com.example.org and shop-com.example."""
        host = plain_host(self.address.rpartition("@")[2])
        front = host.removesuffix(self.site.partition(".")[2]).rstrip(".")
        for candidate in (front, front.replace("-", ".")):
            labels = candidate.split(".")
            for end in range(len(labels), 1, -1):
                is_own_label = end == len(labels) and candidate is front and labels[-1] == label_of(self.site)
                if is_ending(labels[end - 1]) and (labels[end - 1] in USUAL_ENDINGS or not is_own_label):
                    return site_of(".".join(labels[:end]))
        return ""

    @property
    def index_terms(self) -> list[str]:
        """What it is found by, as an established sender. An empty term stands for none."""
        ends = (self.label[:2], self.label[-2:])
        name = f"name {self.core}" if self.core else ""
        return [name, _letters(self.bare_label), *(f"{self.mailbox} {end}" for end in ends)]

    @property
    def search_terms(self) -> list[str]:
        """With the index terms, these find every sender that it might imitate."""
        address, site = self.quoted
        labels = (skeleton(label_of(one)) for one in (site, self.enclosed))
        return [address, _letters(self.core), *map(_letters, labels)]


sender_of = lru_cache(maxsize=4096)(Sender)


@lru_cache(maxsize=4096)
def _letters(label: str) -> str:
    """Doubling a letter or swapping two leaves this the same."""
    return "".join(sorted(set(label)))


def _imitates_domain(sender: Sender, known: Sender) -> bool:
    has_its_name = bool(sender.core) and sender.core in (known.core, known.label)
    if sender.enclosed == known.site:
        return True
    if label_of(sender.site) == label_of(known.site):
        return is_one_edit_apart(sender.site, known.site) and (
            has_its_name or sender.mailbox == known.mailbox
        )
    if len(known.label) < _SHORTEST_NAME:
        return False
    if sender.label == known.label:
        # Hyphens and digits alone also tell honest sites apart.
        return (
            has_its_name or not sender.core or not sender.site.isascii() or len(known.label) > _SHORTEST_LABEL
        )
    if sender.bare_label == known.label:
        return known.is_firm
    if not is_one_edit_apart(sender.label, known.label):
        return False
    if len(known.label) < _SHORTEST_MISSPELLED_LABEL:
        # A friend may well be at both gmail.com and ymail.com.
        return has_its_name and len(known.label) >= _SHORTEST_LABEL and sender.label[:1] == known.label[:1]
    has_own_name = bool(sender.core) and not has_its_name
    is_slip = _letters(sender.label) == _letters(known.label)
    return has_its_name or (not has_own_name and (is_slip or sender.mailbox == known.mailbox))


def imitation_of(sender: Sender, known: Sender) -> Imitation:
    """Whether the first is entitled to the likeness is for the caller to say."""
    if sender.address == known.address:
        return Imitation.NONE
    is_elsewhere = not is_same_owner(known.site, sender.site)
    # List archives put words such as "[log in to unmask]" in place of an address.
    if is_elsewhere and "@" in sender.address and "@" in known.address and _imitates_domain(sender, known):
        return Imitation.DOMAIN
    if (
        sender.core
        and sender.core == known.core
        and mixes_alphabets(sender.name) > mixes_alphabets(known.name)
    ):
        return Imitation.SPELLING
    address, site = sender.quoted
    # A friend's mail program may keep the old address as the name of the new one.
    if address == known.address and words_of(sender.mailbox)[:1] != words_of(known.mailbox)[:1]:
        return Imitation.QUOTE
    if not (is_elsewhere and known.is_firm):
        return Imitation.NONE
    if site == known.site and " via " not in sender.name:
        return Imitation.QUOTE
    is_named_alike = len(sender.core) >= _SHORTEST_NAME and sender.core in (known.core, known.label)
    return Imitation.NAME if is_named_alike else Imitation.NONE
