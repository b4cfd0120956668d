"""From the facts of a whole library to what is known of its senders."""

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Ints, Mask
from nbdesk.phishing.checks import AuthenticationOutcome
from nbdesk.phishing.facts import PhishingFacts
from nbdesk.phishing.keys import Keys, pairs_of
from nbdesk.phishing.known_senders import HISTORY, SETTLED_DAYS, KnownSenders, is_established
from nbdesk.phishing.links import Lie
from nbdesk.phishing.servers import servers_of

_FEWEST_SITES_OF_RELAY = 3


class _Parties:
    """The addresses, the sites or the link routes of a library, numbered for counting."""

    def __init__(self, keys: Keys, days: Keys) -> None:
        self.keys, self.of_row = np.unique(keys, return_inverse=True)
        party_days, self._day_of_row = np.unique(pairs_of(self.of_row, days), return_inverse=True)
        self._party_of_day = (party_days >> np.uint64(32)).astype(np.intp)

    def messages(self, chosen: Mask) -> Ints:
        return np.bincount(self.of_row[chosen], minlength=len(self.keys))

    def days(self, chosen: Mask) -> Ints:
        seen = np.zeros(len(self._party_of_day), np.bool_)
        seen[self._day_of_row[chosen]] = True
        return np.bincount(self._party_of_day[seen], minlength=len(self.keys))


class MailboxFacts:
    """The facts of a library, with all that can be worked out before its labels are known."""

    def __init__(self, facts: PhishingFacts, sources: Ints, is_received: Mask) -> None:
        self.facts, self.sources, self.is_received = facts, sources, is_received
        rows = facts.rows
        self._servers = servers_of(rows[is_received], sources[is_received])
        self.outcomes = self._servers.get_outcomes(rows)
        self._addresses, self._sites, self._routes = parties = [
            _Parties(rows[name], rows["day"]) for name in ("address", "site", "link_route")
        ]
        self._party_keys = np.concatenate([one.keys for one in parties])
        self._sender_of_row = np.unique(rows["sender"], return_inverse=True)[1]
        self._relayed_sites, self._relayed_site_of_row = np.unique(
            pairs_of(rows["relay"], rows["site"]), return_inverse=True
        )
        self._party_order = np.argsort(self._party_keys)
        self._is_direct = rows["relay"] == 0
        self._is_plain = ((rows["lies"] & Lie.PLAIN.value) == 0) & ~rows["has_disguised_program"]
        self._is_plain &= rows["address"] != 0

    def build_known_senders(
        self, *, is_ham: Mask, is_spam: Mask, is_labelled_ham: Mask, is_correspondent: Mask
    ) -> KnownSenders:
        """`is_labelled_ham` masks ham with a user label, and `is_correspondent` mail from a correspondent."""
        has_failed = self._is_direct & (self.outcomes >= AuthenticationOutcome.UNCONFIRMED.value)
        is_sound = self._is_plain & ~is_spam
        is_ham = (
            is_ham & is_sound & ~(self._is_direct & (self.outcomes >= AuthenticationOutcome.FAILED.value))
        )
        histories = []
        for parties in (self._addresses, self._sites):
            history = np.zeros(len(parties.keys), HISTORY)
            history["wanted"] = parties.messages(is_ham)
            history["days"] = parties.days(is_ham) + SETTLED_DAYS * (
                parties.messages(is_ham & is_correspondent) > 0
            )
            history["labelled"] = parties.messages(is_labelled_ham)
            history["confirmed"] = parties.messages(
                ~is_spam & (self.outcomes == AuthenticationOutcome.CONFIRMED.value)
            )
            history["failed_days"] = parties.days(is_sound & has_failed)
            history["failed_labelled"] = parties.messages(is_labelled_ham & has_failed)
            histories.append(history)
        established = self._established(is_ham, *histories)
        histories.append(routes := np.zeros(len(self._routes.keys), HISTORY))
        routes["days"], routes["labelled"] = (
            self._routes.days(~is_spam),
            self._routes.messages(is_labelled_ham),
        )
        text = "\0".join(self.facts.senders[row] for row in established.tolist())
        return KnownSenders(
            self._servers,
            *self._with_a_history(np.concatenate(histories)),
            self._relays(~is_spam),
            np.sort(self.facts.rows["fingerprint"][is_labelled_ham]),
            *self._index(established),
            self.facts.rows["site"][established],
            np.frombuffer(text.encode(), np.uint8),
        )

    def _with_a_history(self, histories: NDArray[np.void]) -> tuple[Keys, NDArray[np.void]]:
        has_any = np.logical_or.reduce([histories[name] > 0 for name in HISTORY.names or ()])
        has_any &= self._party_keys != 0
        kept = self._party_order[has_any[self._party_order]]
        return self._party_keys[kept], np.append(histories.take(kept), np.zeros(1, HISTORY))

    def _relays(self, chosen: Mask) -> Keys:
        seen = np.bincount(self._relayed_site_of_row[chosen], minlength=len(self._relayed_sites)) > 0
        relays, sites = np.unique(self._relayed_sites[seen] >> np.uint64(32), return_counts=True)
        known: Keys = relays[(sites >= _FEWEST_SITES_OF_RELAY) & (relays != 0)].astype(np.uint32)
        return known

    def _established(self, wanted: Mask, addresses: NDArray[np.void], sites: NDArray[np.void]) -> Ints:
        """A row of each established sender, those with the most mail first."""
        is_known = is_established(addresses)[self._addresses.of_row]
        is_known |= is_established(sites)[self._sites.of_row] & self.facts.rows["is_firm"]
        rows = np.flatnonzero(wanted & is_known)
        counts = np.bincount(self._sender_of_row[rows])
        row_of_sender = np.zeros(len(counts), np.intp)
        row_of_sender[self._sender_of_row[rows]] = rows
        senders = np.flatnonzero(counts)
        return row_of_sender[senders[np.argsort(-counts[senders], kind="stable")]]

    def _index(self, established: Ints) -> tuple[Keys, Ints]:
        """Of a site's senders who share a term, the first stands for all, unless a later one is a firm."""
        rows = self.facts.rows.take(established)
        order = np.argsort(~rows["is_firm"], kind="stable")
        terms = np.column_stack([rows["address"], rows["index_terms"]])[order]
        pairs, firsts = np.unique(pairs_of(terms, rows["site"][order, None]), return_index=True)
        keys = (pairs >> np.uint64(32)).astype(np.uint32)
        return keys[keys != 0], order[firsts // terms.shape[1]][keys != 0].astype(np.uint32)
