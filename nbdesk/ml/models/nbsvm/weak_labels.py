"""Sorts what is known into firm labels, and weak ones that the model may overrule."""

from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, UNLABELLED, Ints, Mask, sample_rows
from nbdesk.core.enums import FolderHint, LabelOrigin
from nbdesk.ml.active_learning.prevalence import is_unsorted, rare_class
from nbdesk.ml.data.supervision import Supervision

_MOST_WEAK = 2500
"""Of each class, which bounds the time of a training. Firm labels take their place, down to the fewest."""
_FEWEST_WEAK, _WEAK_PER_OPPOSITE = 150, 4
"""Many weak labels of one class would drown a few of the other, so their number is tied. Chosen by trial."""
_ONE_SIDED_FROM = 20
"""So many spam labels before the first of ham show that the person labels only spam."""
_ENOUGH_OF_EACH = 200
"""With so many firm labels of each class, presuming adds nothing."""


@dataclass(frozen=True, slots=True)
class Targets:
    """The arrays are (messages,)."""

    classes: Ints
    """The class that each message is trained as, or UNLABELLED."""
    firm: Mask
    rare: int | None
    """The class that is so rare that mail without label or hint is presumed to be of the other."""
    unsorted: bool
    """Whether the Inbox holds too much spam to be a hint."""
    withdrawn: Mask
    """Hints that an accepted label contradicts. They teach nothing, but still show how often hints are wrong.

    Without them, calibration would take the remaining wrong hints for the model's own mistakes.
    """

    @property
    def weak(self) -> Mask:
        return (self.classes >= 0) & ~self.firm


def targets(known: Supervision) -> Targets | None:
    """None until something speaks for each class.

    Sent mail is left out unless the person labels it: it would teach that their own address means ham.
    """
    labels, received, firm = known.labels, known.hints != FolderHint.SENT, known.has_strong_label
    unsorted = is_unsorted(known)
    hinted = np.where(unsorted & (known.hints == FolderHint.INBOX), UNLABELLED, known.weak_labels)
    classes = np.where(known.has_trusted_label & (received | firm), labels, hinted)
    # An accepted label takes back a hint that it contradicts.
    classes[(labels >= 0) & (labels != classes)] = UNLABELLED
    rare = rare_class(known)
    is_lopsided = rare is not None or (not unsorted and _only_spam_was_labelled(known, classes, firm))
    if is_lopsided and _lacks_ordinary_mail(classes, firm):
        common = SPAM if rare == HAM else HAM
        classes[(classes < 0) & (labels != 1 - common) & received] = common
    for each in (HAM, SPAM):
        # So does a firm label on a near-duplicate.
        overruled = np.isin(known.groups, known.groups[firm & (classes != each)])
        classes[overruled & ~firm & (classes == each)] = UNLABELLED
        if not (classes == each).any():
            accepted = (labels == each) & received
            if not accepted.any():
                return None
            classes[accepted], firm[accepted] = each, True
    withdrawn = (classes < 0) & (hinted >= 0) & ~known.has_trusted_label & (labels == 1 - hinted)
    return Targets(np.where(withdrawn, hinted, classes), firm, rare, unsorted, withdrawn)


def weak_sample(found: Targets) -> Ints:
    """The rows of the weak labels that are trained on."""
    most = _MOST_WEAK - int(found.firm.sum()) // 2
    parts = []
    for each in (HAM, SPAM):
        count = max(min(most, _WEAK_PER_OPPOSITE * int(np.sum(found.classes == 1 - each))), _FEWEST_WEAK)
        parts.append(sample_rows(np.flatnonzero(found.weak & (found.classes == each)), count))
    return np.concatenate(parts)


def _lacks_ordinary_mail(classes: Ints, firm: Mask) -> bool:
    weak_ham = ((classes == HAM) & ~firm).any()
    return not weak_ham and bool(np.bincount(classes[firm], minlength=2).min() < _ENOUGH_OF_EACH)


def _only_spam_was_labelled(known: Supervision, classes: Ints, firm: Mask) -> bool:
    """Whether it began that way. A few later answers of ham are too odd to stand for the rest."""
    ham = firm & (classes == HAM)
    order = np.where(known.origins == LabelOrigin.IMPORT, -1, known.answer_order.astype(np.int64))
    first_ham = order[ham].min(initial=np.iinfo(np.int64).max)
    spam = np.sum((classes == SPAM) & (~firm | (order < first_ham)))
    return bool(spam >= max(_ONE_SIDED_FROM, int(ham.sum())) and not (ham & known.has_bulk_label).any())
