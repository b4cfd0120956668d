"""Which messages get which warnings. One message and a whole library are judged by the same arrays."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Ints, Mask
from nbdesk.phishing.checks import AuthenticationOutcome
from nbdesk.phishing.facts import PhishingFacts, parsed_sender
from nbdesk.phishing.imitation import Imitation, imitation_of
from nbdesk.phishing.keys import is_among, places_of
from nbdesk.phishing.known_senders import ESTABLISHED_MESSAGES, SETTLED_DAYS, KnownSenders, is_established
from nbdesk.phishing.links import Lie

History = NDArray[np.void]
_MOST_UNCONFIRMED_DAYS = 3
"""Where no check failed outright, the sender must have been confirmed on all days but these."""


@dataclass(frozen=True, eq=False)
class PhishingFindings:
    """Each array has a value for each message."""

    is_unconfirmed: Mask
    """The checks say that the sender is forged."""
    imitated: Ints
    """A position in `KnownSenders.established`, or -1."""
    lies: NDArray[np.uint8]
    """The kinds of `Lie` that nothing excuses."""
    has_disguised_program: Mask
    is_labelled: Mask
    """The person has labelled this very message ham."""

    @property
    def warning_counts(self) -> NDArray[np.uint8]:
        """How many kinds of warning each has."""
        found = (self.is_unconfirmed, self.imitated >= 0, self.lies > 0, self.has_disguised_program)
        kinds: NDArray[np.uint8] = np.sum(found, axis=0, dtype=np.uint8)
        return kinds


def usually_passes(history: History) -> Mask:
    """Failures count by the day, less the message's own, so that a burst of forgeries changes nothing."""
    confirmed = history["confirmed"]
    mask: Mask = (confirmed >= ESTABLISHED_MESSAGES) & (confirmed >= 2 * (history["failed_days"] - 1))
    return mask


def _is_unconfirmed(rows: NDArray[np.void], outcomes: Ints, is_labelled: Mask, known: KnownSenders) -> Mask:
    address, site = known.history_of(rows["address"]), known.history_of(rows["site"])
    passes = usually_passes(address)
    is_habit = ~passes & (
        (address["failed_days"] >= SETTLED_DAYS) | (address["failed_labelled"] > is_labelled)
    )
    # A forger can add a list's headers, so a sender who usually passes needs more than those.
    is_relayed = rows["is_relay_confirmed"] & (rows["is_relay_addressed"] | ~passes)
    is_relayed |= is_among(rows["relay"], known.relays)
    is_telling = np.select(
        [outcomes == AuthenticationOutcome.REJECTED, outcomes == AuthenticationOutcome.FAILED],
        [True, passes | usually_passes(site)],
        passes & (address["failed_days"] <= _MOST_UNCONFIRMED_DAYS),
    )
    mask: Mask = is_telling & ~is_habit & ~is_relayed
    return mask


def _unexcused_lies(
    rows: NDArray[np.void], outcomes: Ints, is_forged: Mask, is_labelled: Mask, known: KnownSenders
) -> Ints:
    route = known.history_of(rows["link_route"])
    excuses = {
        Lie.SHOWS_OWN_SITE: outcomes == AuthenticationOutcome.CONFIRMED,
        Lie.USUAL_TRACKING: True,
        Lie.OTHER_TRACKING: is_established(known.history_of(rows["address"])),
        ~Lie.PLAIN: route["days"] >= SETTLED_DAYS,
        ~Lie(0): route["labelled"] > is_labelled,
    }
    is_in_doubt = is_forged | ((outcomes >= AuthenticationOutcome.FAILED) & (rows["relay"] == 0))
    lies: Ints = rows["lies"].astype(np.int64)
    for kinds, holds in excuses.items():
        lies[holds & ~is_in_doubt] &= ~kinds.value
    return lies


@lru_cache(maxsize=100_000)
def imitation_between(sender: str, established: str) -> Imitation:
    return imitation_of(parsed_sender(sender), parsed_sender(established))


def _is_settled(history: History, is_labelled: Mask) -> Mask:
    """The person has accepted this party. A message's own label does not vouch for it."""
    mask: Mask = (history["days"] >= SETTLED_DAYS) | (history["labelled"] > is_labelled)
    return mask


def _rank(history: History) -> Ints:
    rank: Ints = history["days"].astype(np.int64) << 32 | history["wanted"]
    return rank


def _sharing_a_term(rows: NDArray[np.void], known: KnownSenders) -> tuple[Ints, Ints]:
    """Pairs of a row and an established sender."""
    terms = np.hstack([rows["index_terms"], rows["search_terms"]])
    starts = places_of(terms.ravel(), known.terms)
    found = np.flatnonzero(starts >= 0)
    counts = np.searchsorted(known.terms, terms.ravel()[found], "right") - starts[found]
    places = np.repeat(starts[found] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
    return np.repeat(found // terms.shape[1], counts), known.term_owners[places].astype(np.intp)


def _imitated(facts: PhishingFacts, is_labelled: Mask, known: KnownSenders) -> Ints:
    all_rows = facts.rows
    asked = np.flatnonzero(~_is_settled(known.history_of(all_rows["address"]), is_labelled))
    # The answer is the same for all the messages of a sender, apart from a labelled one.
    senders = all_rows["sender"][asked].astype(np.int64) * 2 + is_labelled[asked]
    _, firsts, sender_of_asked = np.unique(senders, return_index=True, return_inverse=True)
    firsts = asked[firsts]
    rows, own_label = all_rows.take(firsts), is_labelled[firsts]
    site = known.history_of(rows["site"])
    is_site_settled, site_rank = _is_settled(site, own_label), _rank(site)
    # A firm's new address shares the standing of its site. One at a mail provider does not.
    own_rank = np.where(rows["is_firm"], site_rank, _rank(known.history_of(rows["address"])))
    their_rank = _rank(known.history_of(known.established_sites))
    mine, theirs = _sharing_a_term(rows, known)
    is_open = (their_rank[theirs] > own_rank[mine]) & ~(is_site_settled & rows["is_firm"])[mine]
    is_open &= (rows["site"][mine] != known.established_sites[theirs]) | rows["has_odd_name"][mine]
    mine, theirs = mine[is_open], theirs[is_open]
    pairs = zip(firsts[mine].tolist(), theirs.tolist(), strict=True)
    kinds = np.array([imitation_between(facts.senders[row], known.established[n]) for row, n in pairs], int)
    is_own_domain = is_site_settled[mine] | (site_rank[mine] >= their_rank[theirs])
    holds = np.where(kinds == Imitation.DOMAIN, ~is_own_domain, kinds != Imitation.NONE)
    none = len(known.established_sites)
    best = np.full(len(rows), none)
    np.minimum.at(best, mine[holds], theirs[holds])
    imitated = np.full(len(all_rows), -1)
    imitated[asked] = np.where(best < none, best, -1)[sender_of_asked]
    return imitated


def detect_phishing(
    facts: PhishingFacts, outcomes: NDArray[np.uint8], known: KnownSenders
) -> PhishingFindings:
    """`outcomes` are those of `known.servers`."""
    rows = facts.rows
    is_labelled = is_among(rows["fingerprint"], known.labelled)
    imitated = _imitated(facts, is_labelled, known)
    is_unconfirmed, lies = np.zeros(len(rows), np.bool_), np.zeros(len(rows), np.uint8)
    some = np.flatnonzero(outcomes >= AuthenticationOutcome.UNCONFIRMED.value)
    is_unconfirmed[some] = _is_unconfirmed(rows.take(some), outcomes[some], is_labelled[some], known)
    some = np.flatnonzero(rows["lies"])
    is_forged = is_unconfirmed[some] | (imitated[some] >= 0)
    lies[some] = _unexcused_lies(rows.take(some), outcomes[some], is_forged, is_labelled[some], known)
    return PhishingFindings(is_unconfirmed, imitated, lies, rows["has_disguised_program"], is_labelled)
