"""The warnings of one message, in words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbdesk.mail.message import Message
from nbdesk.phishing.attachments import is_disguised
from nbdesk.phishing.facts import PhishingFacts, extract_phishing_facts, parsed_sender
from nbdesk.phishing.imitation import Imitation, Sender
from nbdesk.phishing.judging import detect_phishing, imitation_between, usually_passes
from nbdesk.phishing.known_senders import KnownSenders
from nbdesk.phishing.links import lying_links
from nbdesk.phishing.sites import visible, written_out
from nbdesk.phishing.warning import MailWarning

_LONGEST_QUOTE = 60
_MOST_OF_A_KIND = 5


class Examined(NamedTuple):
    warnings: Sequence[MailWarning]
    is_labelled: bool
    """The person has labelled this very message ham, so its warnings do not bear on its verdict."""


def _short(text: str) -> str:
    """The end is kept, since that is where a file's ending and a host's owner stand."""
    text = " ".join("".join(c if c.isprintable() else " " for c in visible(text)).split())
    half = _LONGEST_QUOTE // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]}…{text[-half:]}"


def _site(site: str) -> str:
    return _short(written_out(site))


def _who(sender: Sender) -> str:
    return _short(sender.name or sender.address)


def _not_from(sender: Sender) -> str:
    return f"This message is probably not from {_who(sender).rstrip('.')}."


def _unconfirmed(facts: PhishingFacts, known: KnownSenders) -> MailWarning:
    sender = parsed_sender(facts.senders[0])
    reason = f", and {_site(sender.site)} asks that such mail be refused"
    for party, name in (("site", _site(sender.site)), ("address", _short(sender.address))):
        if usually_passes(history := known.history_of(facts.rows[party]))[0]:
            reason = f", as it did for {history['confirmed'][0]:,} other messages from {name}"
    sentence = f"Your provider could not confirm the sender{reason}."
    return MailWarning("sender", _not_from(sender), sentence, "sender not confirmed")


def _imitating(sender_text: str, established_text: str) -> MailWarning:
    sender, known = parsed_sender(sender_text), parsed_sender(established_text)
    mailbox, _, domain = sender.address.rpartition("@")
    address = _short(f"{mailbox}@{written_out(domain)}") if mailbox else "no proper address"
    usual = (
        f"{_who(known)} writes from {_site(known.site)}" if known.name else f"you know {_site(known.site)}"
    )
    sentence = {
        Imitation.DOMAIN: f"It comes from {_site(domain)}, which only looks like {_site(known.site)}.",
        Imitation.NAME: f"It comes from {address}, but {usual}.",
        Imitation.QUOTE: f"The sender's name says “{_who(sender)}”, but it comes from {address}.",
        Imitation.SPELLING: f"The sender's name copies “{_who(known)}” with letters from another alphabet.",
    }[imitation_between(sender_text, established_text)]
    return MailWarning("imitation", _not_from(known), sentence, "imitates a sender you know")


def _lying(message: Message, lies: int) -> Iterator[MailWarning]:
    links = {(link.text, link.target): link for link in lying_links(message) if link.lie & lies}
    for link in list(links.values())[:_MOST_OF_A_KIND]:
        sentence = f"A link shows {_site(link.shown)} but leads to {_site(link.target)}."
        headline = "A link in this message does not lead where it says."
        yield MailWarning("link", headline, sentence, "a link that lies", (link.text, _site(link.target)))


def _disguised(message: Message) -> Iterator[MailWarning]:
    names = dict.fromkeys(_short(one.name) for one in message.attachments if is_disguised(one))
    for name in list(names)[:_MOST_OF_A_KIND]:
        which = f"The attachment “{name}”" if name else "An attachment"
        sentence = f"{which} is a program, made to look like a document."
        yield MailWarning("attachment", "Do not open the attachment.", sentence, "a program in disguise")


def build_warnings(message: Message, known: KnownSenders) -> Examined:
    facts = extract_phishing_facts([message])
    found = detect_phishing(facts, known.servers.get_outcomes(facts.rows), known)
    warnings = [_unconfirmed(facts, known)] if found.is_unconfirmed[0] else []
    if found.imitated[0] >= 0:
        warnings.append(_imitating(facts.senders[0], known.established[found.imitated[0]]))
    if found.lies[0]:
        warnings += _lying(message, int(found.lies[0]))
    if found.has_disguised_program[0]:
        warnings += _disguised(message)
    return Examined(warnings, bool(found.is_labelled[0]))
