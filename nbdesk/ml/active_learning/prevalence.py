"""Finds out whether a class is rare or common, from a few probes that Review asks about.

A class's probes are drawn at random from the mail that the prior ranks fairly high for it. Most of them are
of that class if it makes up a fair part of the mailbox, and few if it is rare.
"""

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Ints, Mask, find_smallest_indices, hash_integers
from nbdesk.core.enums import FolderHint, LabelOrigin
from nbdesk.ml.data.supervision import Supervision

_BAND = (0.87, 0.97)
"""Quantiles of the prior. A class of 2% fits above them, and one of 15% fills them."""
_PROBES, _FEWEST_PROBES = 10, 3
"""For each class. Three seldom mislead, and the others put it right if they do."""
_RARE, _COMMON = 0.2, 0.5
"""A class's share of its own probes. One in five may be a slip or luck."""
_ENOUGH_SPAM = 20
"""With so much in Junk or imported, the model knows spam without searching for it."""
_SORTED = 0.1
"""A Junk folder with this share of the mail shows that something takes the spam out of the Inbox."""
_CONFIRMATION_BAND, _CONFIRMATION_COUNT = (0.7, 0.8), 6
"""Quantiles of the prior, and the sample size. 5% of spam can reach into `_BAND`; this takes about 25%."""
_MIN_MANUAL_SPAM_COUNT = 10
"""With fewer manual spam labels, a model without the Inbox's weak labels can misclassify most of the ham."""


def rare_class(known: Supervision) -> int | None:
    """The class that the answered probes show to be rare, if Review has to search for it."""
    if _spam_folder(known).sum() >= _ENOUGH_SPAM:
        return None
    answers = [_answers(known, HAM), _answers(known, SPAM)]
    for label in (SPAM, HAM):
        own, hits = answers[label], np.sum(np.concatenate(answers) == label)
        if len(own) >= _FEWEST_PROBES and hits <= _RARE * len(own):
            return label
    return None


def is_unsorted(known: Supervision) -> bool:
    """Whether spam is so common outside Junk that the Inbox is no weak label of ham.

    A false positive discards most of the ham that training has, so missing evidence gives False.
    """
    answers = _answers(known, SPAM)
    if len(answers) < _FEWEST_PROBES:
        return _labels_both_in_inbox(known)
    if _spam_folder(known).mean() >= _SORTED:
        return False
    rows = _select_confirmation_probes(known)
    is_spam = known.labels[rows[known.has_trusted_label[rows]]] == SPAM
    if is_spam.sum() >= _COMMON * _CONFIRMATION_COUNT:
        return True
    # Labels given outside Review answer only some probes, so they count unless one of those contradicts them.
    return bool(is_spam.all() and np.mean(answers == SPAM) >= _COMMON) and _labels_both_in_inbox(known)


def _labels_both_in_inbox(known: Supervision) -> bool:
    """Whether Junk is nearly empty and the Inbox has enough manual labels of each class to train on."""
    labelled = known.is_labelled_by(LabelOrigin.PERSON) & (known.hints == FolderHint.INBOX)
    ham, spam = (labelled & (known.labels == each) for each in (HAM, SPAM))
    if np.sum(known.hints == FolderHint.JUNK) >= _ENOUGH_SPAM or spam.sum() < _MIN_MANUAL_SPAM_COUNT:
        return False
    return bool(ham.sum() >= spam.sum() or (ham & known.has_bulk_label).any())


def due_probes(known: Supervision, askable: Mask) -> Ints:
    """Those to ask now: the first few of each class, then one a round until it proves common."""
    spam, due = _spam_folder(known), np.zeros(0, np.intp)
    searching = spam.sum() < _ENOUGH_SPAM
    for label, needed in ((SPAM, spam.sum() < _SORTED * len(spam)), (HAM, searching)):
        if needed:
            own, hits = _probes(known, label), _answers(known, label) == label
            is_open = hits.sum() < _COMMON * len(hits) and (searching or hits.any())
            due = np.append(due, own[askable[own]][: max(_FEWEST_PROBES - len(hits), int(is_open))])
    if _needs_confirmation(known):
        rows = _select_confirmation_probes(known)
        due = np.append(due, rows[askable[rows]])
    return due[np.sort(np.unique(known.groups[due], return_index=True)[1])]


def _needs_confirmation(known: Supervision) -> bool:
    """Whether the spam probes suggest `is_unsorted`, in a mailbox where it would change the training set."""
    spam, answers = _spam_folder(known), _answers(known, SPAM)
    if len(answers) < _FEWEST_PROBES or np.mean(answers == SPAM) < _COMMON or spam.mean() >= _SORTED:
        return False
    return bool(FolderHint.INBOX in known.hints or spam.any())


def _probes(known: Supervision, label: int) -> Ints:
    """A class's probes, as rows in the order of asking. Most stay the same while the library grows."""
    return _sample_band(known, label, _BAND, _PROBES)


def _select_confirmation_probes(known: Supervision) -> Ints:
    return _sample_band(known, SPAM, _CONFIRMATION_BAND, _CONFIRMATION_COUNT)


def _sample_band(known: Supervision, label: int, quantiles: tuple[float, float], count: int) -> Ints:
    """Return a deterministic sample of `count` rows whose prior for `label` lies between `quantiles`."""
    # Mail that was labelled in bulk was chosen for its class.
    rows = np.flatnonzero(np.isin(known.hints, (FolderHint.NONE, FolderHint.INBOX)) & ~known.has_bulk_label)
    if len(rows):
        prior = known.prior[rows] * (1 if label == SPAM else -1)
        low, high = np.quantile(prior, quantiles)
        # A prior that ranks nothing leaves a plain random sample.
        rows = rows[(low <= prior) & (prior <= high)]
    return rows[find_smallest_indices(hash_integers(rows), count)]


def _answers(known: Supervision, label: int) -> Ints:
    rows = _probes(known, label)
    return known.labels[rows[known.has_trusted_label[rows]]]


def _spam_folder(known: Supervision) -> Mask:
    spam: Mask = (known.hints == FolderHint.JUNK) | known.has_bulk_label & (known.labels == SPAM)
    return spam
