"""The simulated provider filter and the baselines for mailbox_protocols.py.

Each takes `tfidf`, a (messages, words) matrix from `ScikitLearn.compute_tfidf`, and masks over its rows.
"""

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

BATCH_SIZE = 10
_PROVIDER_EXAMPLE_COUNT = 20
_MISSED_SPAM_FRACTION, _JUNKED_HAM_FRACTION = 0.05, 0.005
"""The provider misfiles this fraction of each class twice: its hardest messages, and a random sample."""
_CORRECTION_ROUND_COUNT = 3
_PRESUMED_COMMON_COUNT = 100


def simulate_provider_filter(
    tfidf, is_spam, seed, spam_fraction=_MISSED_SPAM_FRACTION, ham_fraction=_JUNKED_HAM_FRACTION
):
    """Return the mask of messages that an imperfect provider puts in Junk. The rest stay in the Inbox."""
    rng = np.random.default_rng(seed)
    ham, spam = np.flatnonzero(~is_spam), np.flatnonzero(is_spam)
    example_rows = np.concatenate([rng.permutation(rows)[:_PROVIDER_EXAMPLE_COUNT] for rows in (ham, spam)])
    log_probabilities = (
        MultinomialNB(alpha=0.1)
        .fit(tfidf[example_rows], is_spam[example_rows])
        .predict_joint_log_proba(tfidf)
    )
    scores = log_probabilities[:, 1] - log_probabilities[:, 0]
    in_junk = is_spam.copy()
    for rows, fraction, margins in ((spam, spam_fraction, scores), (ham, ham_fraction, -scores)):
        error_count = round(fraction * len(rows))
        misfiled_rows = np.union1d(
            rows[np.argsort(margins[rows])[:error_count]], rng.permutation(rows)[:error_count]
        )
        in_junk[misfiled_rows] = ~is_spam[misfiled_rows]
    return in_junk


def run_folder_svm(tfidf, in_junk, is_spam, answer_count):
    """Return a linear SVM's spam masks after 0 and after `answer_count` answers.

    It starts from `in_junk` as labels, corrects them by held-out scores, then uses uncertainty sampling.
    """
    labels, is_queried = in_junk.copy(), np.zeros(len(in_junk), bool)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for _ in range(_CORRECTION_ROUND_COUNT):
        labels = cross_val_predict(_create_svm(), tfidf, labels, cv=folds, method="decision_function") > 0
        if np.bincount(labels, minlength=2).min() < folds.n_splits:
            break
    initial_labels = labels.copy()
    while len(set(labels)) == 2:
        scores = _create_svm().fit(tfidf, labels).decision_function(tfidf)
        if is_queried.sum() >= min(answer_count, len(labels)):
            return initial_labels, np.where(is_queried, is_spam, scores > 0)
        batch_rows = np.argsort(np.where(is_queried, np.inf, np.abs(scores)), kind="stable")[:BATCH_SIZE]
        is_queried[batch_rows], labels[batch_rows] = True, is_spam[batch_rows]
    return initial_labels, labels


def run_continuous_active_learning(tfidf, is_rare, answer_count, seed):
    """Return the queried rows in order, by Cormack and Grossman's method with a random start.

    Each round presumes that some random unlabelled rows are common, and queries the likeliest to be rare.
    """
    rng, queried_rows = np.random.default_rng(seed), np.zeros(0, int)
    while len(queried_rows) < min(answer_count, len(is_rare)):
        unlabelled_rows = rng.permutation(np.setdiff1d(np.arange(len(is_rare)), queried_rows))
        if is_rare[queried_rows].any():
            presumed_rows = unlabelled_rows[:_PRESUMED_COMMON_COUNT]
            labels = np.concatenate([is_rare[queried_rows], np.zeros(len(presumed_rows), bool)])
            svm = _create_svm().fit(tfidf[np.concatenate([queried_rows, presumed_rows])], labels)
            unlabelled_rows = unlabelled_rows[
                np.argsort(-svm.decision_function(tfidf[unlabelled_rows]), kind="stable")
            ]
        queried_rows = np.concatenate([queried_rows, unlabelled_rows[:BATCH_SIZE]])
    return queried_rows


def _create_svm():
    return LinearSVC(random_state=0)
