"""Chooses Review's questions: uncertainty sampling, with probes, exploration and some asked again."""

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Ints, Mask, standardize_values
from nbdesk.core.enums import FolderHint
from nbdesk.ml.active_learning.prevalence import due_probes, rare_class
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.similarity import select_diverse, select_novel
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.models.label_noise import find_answers_to_recheck
from nbdesk.ml.models.spam_model import SpamModel

_MOST_DIVERSIFIED = 30
"""Beyond this many questions, the answers to the first will have changed the picture anyway."""
_ONE_IN = 5
"""One question in so many explores, and at most as many are asked again. Chosen by trial."""
_PRIOR_HALVED_AT = 20
"""Labels of a rare class at which the prior counts half as much as the model. Chosen by trial."""
_FOUND, _SURE, _SEARCH_ANSWERS = 1.5, 7.0, 100
"""Scores towards a rare class that need no question: early on any clear lean, later a verdict. By trial."""


def select_queries(
    matrix: FeatureMatrix, model: SpamModel | None, known: Supervision, skipped: Mask, count: int
) -> Ints:
    """Up to `count` rows to ask about, none skipped or sent. Some may have a label that looks like a slip."""
    seen, groups, rare = (known.labels >= 0) | skipped, known.groups, rare_class(known)
    received, room = known.hints != FolderHint.SENT, min(count, _MOST_DIVERSIFIED)
    chosen = due_probes(known, received & ~np.isin(groups, groups[seen]))[:room]
    seen[chosen] = True
    ranked = _ranked(model, known, np.flatnonzero(received & ~seen), rare)
    fresh, others = _one_of_each_group(ranked, groups, seen)

    def left() -> Ints:
        return fresh[~np.isin(fresh, chosen)]

    if model is None:
        # The prior's likeliest of each class that has no label yet.
        missing = [each for each in (SPAM, HAM) if each not in known.labels and each not in known.weak_labels]
        for place, each in enumerate(missing):
            share = (room - len(chosen)) // (len(missing) - place)
            chosen = np.append(
                chosen, select_diverse(matrix, left() if each == SPAM else left()[::-1], share)
            )
    else:
        slips = find_answers_to_recheck(model, known)
        chosen = np.append(chosen, slips[(received & ~skipped)[slips]][: room // _ONE_IN])[:room]
        # Where a class is rare, unfamiliar mail is nearly all of the other.
        explored = room // _ONE_IN if rare is None else 0
        chosen = np.append(chosen, select_diverse(matrix, left(), max(room - len(chosen) - explored, 0)))
    chosen = np.append(chosen, select_novel(matrix, left(), np.flatnonzero(seen), room - len(chosen)))
    return np.concatenate([chosen, left(), others])[:count]


def _ranked(model: SpamModel | None, known: Supervision, rows: Ints, rare: int | None) -> Ints:
    """The least sure first; or the likeliest to be of a rare class; or with no model, to be spam."""
    if model is None:
        keys = -known.prior[rows]
    elif rare is None:
        keys = np.abs(model.scores[rows])
    else:
        weight = _PRIOR_HALVED_AT / (_PRIOR_HALVED_AT + np.sum(known.labels == rare))
        keys = (standardize_values(model.scores[rows]) + weight * standardize_values(known.prior[rows])) * (
            1 - 2 * rare
        )
        found = _FOUND if known.has_trusted_label.sum() < _SEARCH_ANSWERS else _SURE
        keys[model.scores[rows] * (2 * rare - 1) > found] = np.inf
    return rows[np.argsort(keys, kind="stable")]


def _one_of_each_group(rows: Ints, groups: Ints, seen: Mask) -> tuple[Ints, Ints]:
    """The first row of each group of near-duplicates of which none was seen, and then all other rows."""
    first_of_group = np.full(len(groups), len(rows))
    np.minimum.at(first_of_group, groups[rows], np.arange(len(rows)))
    is_first = first_of_group[groups[rows]] == np.arange(len(rows))
    is_new = np.bincount(groups[seen], minlength=len(groups))[groups[rows]] == 0
    return rows[is_first & is_new], np.concatenate([rows[is_first & ~is_new], rows[~is_first]])
