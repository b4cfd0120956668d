"""The label-driven protocols of the accuracy benchmark. Each returns one corpus's `Results`."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from nbdesk.core.arrays import apply_sigmoid
from nbdesk.core.enums import Label, Verdict
from nbdesk.services.labels import labelling
from tests.benchmarks.corpora import Corpus
from tests.benchmarks.corpus_library import CorpusLibrary
from tests.benchmarks.mailbox_protocols import MAX_MESSAGE_COUNT, Results, ScikitFactory, evaluate_estimates
from tests.benchmarks.peers import Bogofilter

SEEDS = range(3)
CONFIDENCE_BIN_EDGES = (0.5, 0.8, 0.95, 0.99, 1.0)
SCIKIT_MODEL_NAMES = ("Bernoulli", "Multinomial", "SVM")


def measure_arrival_order(corpus: Corpus, work_directory: Path, get_scikit: ScikitFactory) -> Results:
    """Import, score and then label each tenth of `corpus` in turn. The first tenth is not scored."""
    scores: dict[str, list[np.ndarray]] = {name: [] for name in (*SCIKIT_MODEL_NAMES, "bogofilter", "nbdesk")}
    verdict_blocks = defaultdict(list)
    bogofilter = Bogofilter(corpus, work_directory)
    blocks: list[np.ndarray] = []
    with CorpusLibrary(corpus, work_directory) as library:
        for block in corpus.split_indices(10):
            library.import_messages(block)
            block = library.filter_imported(block)
            if blocks:
                for name, (block_scores, block_verdicts) in (
                    ("bogofilter", bogofilter.classify_messages(block)),
                    ("nbdesk", library.classify_messages(block)),
                ):
                    scores[name].append(block_scores)
                    verdict_blocks[name].append(block_verdicts)
                for name in SCIKIT_MODEL_NAMES:
                    scores[name].append(get_scikit().compute_scores(name, np.concatenate(blocks), block))
            library.label_messages(block)
            bogofilter.train_on_messages(block)
            blocks.append(block)
    is_spam = corpus.is_spam[np.concatenate(blocks[1:])]
    losses = {name: 100 * (1 - roc_auc_score(is_spam, np.concatenate(scores[name]))) for name in scores}
    losses["best peer / nbdesk"] = _compute_ratio(min(losses["SVM"], losses["bogofilter"]), losses["nbdesk"])
    costs, false_positive_rates = {}, {}
    for name in verdict_blocks:
        verdicts = np.concatenate(verdict_blocks[name])
        error_costs = np.where(is_spam, verdicts == Label.HAM, 10 * (verdicts == Label.SPAM))
        costs[name] = 1000 * np.mean(error_costs + 0.2 * (verdicts == Verdict.UNSURE))
        false_positive_rates[name] = 100 * np.mean(verdicts[~is_spam] == Label.SPAM)
    costs["bogofilter / nbdesk"] = _compute_ratio(costs["bogofilter"], costs["nbdesk"])
    return {
        "ranking": losses,
        "cost": costs,
        "false positives": false_positive_rates,
        "calibration": _compute_calibration(np.concatenate(scores["nbdesk"]), is_spam),
    }


def measure_review(corpus: Corpus, work_directory: Path, get_scikit: ScikitFactory) -> Results:
    """Measure the error rate after 200 answers in Review. The peers get random or actively chosen labels."""
    corpus = corpus.take_first(MAX_MESSAGE_COUNT)
    with CorpusLibrary(corpus, work_directory) as library:
        library.import_messages(np.arange(len(corpus)))
        stages = library.simulate_review(200)
        mailbox_indices = stages[200].corpus_indices
        unlabelled_indices = mailbox_indices[stages[200].is_unlabelled]
        nbdesk_scores, _ = library.classify_messages(unlabelled_indices)

    def compute_error_percent(indices: np.ndarray, scores: np.ndarray) -> float:
        return 100 * np.sum((scores > 0) != corpus.is_spam[indices]) / len(mailbox_indices)

    def split_randomly(train_count: int, seed: int) -> list[np.ndarray]:
        return np.split(np.random.default_rng(seed).permutation(mailbox_indices), [train_count])

    def measure_bogofilter(label_count: int, seed: int) -> float:
        train_indices, test_indices = split_randomly(label_count, seed)
        bogofilter = Bogofilter(corpus, work_directory)
        bogofilter.train_on_messages(train_indices)
        return compute_error_percent(test_indices, bogofilter.classify_messages(test_indices)[0])

    def measure_active_svm(seed: int) -> float:
        train_indices, test_indices = split_randomly(20, seed)
        while True:
            scores = np.zeros(len(test_indices))
            if len(set(corpus.is_spam[train_indices])) == 2:
                scores = get_scikit().compute_scores("SVM", train_indices, test_indices, "balanced")
            if len(train_indices) >= 200:
                return compute_error_percent(test_indices, scores)
            queried_rows = np.argsort(np.abs(scores), kind="stable")[:10]
            train_indices = np.append(train_indices, test_indices[queried_rows])
            test_indices = np.delete(test_indices, queried_rows)

    error_rates = {
        f"bogofilter, {count:,} random": float(np.mean([measure_bogofilter(count, seed) for seed in SEEDS]))
        for count in (200, 2000)
        if count < len(mailbox_indices)
    }
    error_rates["SVM, 200 chosen"] = np.mean([measure_active_svm(seed) for seed in SEEDS])
    error_rates["nbdesk, 200 chosen"] = compute_error_percent(unlabelled_indices, nbdesk_scores)
    return {
        "review": error_rates,
        "review calibration": _compute_calibration(nbdesk_scores, corpus.is_spam[unlabelled_indices]),
        "estimates": {"Clean": [evaluate_estimates(stages)]},
    }


def measure_accepting(corpus: Corpus, work_directory: Path, get_scikit: ScikitFactory) -> Results:
    """Label 200 messages of the first sixth, then score each later sixth, with and without accepting."""
    corpus, error_rates = corpus.take_first(MAX_MESSAGE_COUNT), {}
    first_block, *later_blocks = corpus.split_indices(6)
    for name, should_accept in (("never accepting", False), ("accepting all", True)):
        with CorpusLibrary(corpus, work_directory) as library:
            library.import_messages(first_block)
            shuffled_indices = np.random.default_rng(0).permutation(library.filter_imported(first_block))
            library.label_messages(shuffled_indices[:200])
            error_masks = []
            for block in later_blocks:
                if should_accept:
                    groups = labelling.group_by_verdict(library.training.train(), library.snapshot.ids)
                    labelling.accept_predictions(library, groups.spam_ids, groups.ham_ids)
                library.import_messages(block)
                block = library.filter_imported(block)
                error_masks.append((library.classify_messages(block)[0] > 0) != corpus.is_spam[block])
        error_rates[name] = 100 * np.concatenate(error_masks).mean()
    return {"accepting": error_rates}


def measure_flipped_labels(corpus: Corpus, work_directory: Path, get_scikit: ScikitFactory) -> Results:
    """Flip 2% of 2,000 random labels, and measure their recall among the first 60 suspected label errors."""
    recalls, initial_suspect_counts = [], []
    with CorpusLibrary(corpus, work_directory) as library:
        library.import_messages(np.arange(len(corpus)))
        imported_indices = library.filter_imported(np.arange(len(corpus)))
        for seed in SEEDS:
            train_indices = np.random.default_rng(seed).permutation(imported_indices)[:2000]
            flipped_indices = train_indices[: len(train_indices) // 50]
            library.label_messages(train_indices)
            initial_suspect_counts.append(len(library.training.train().suspected_label_error_ids))
            library.label_messages(train_indices, flipped_indices)
            suspect_ids = library.training.train().suspected_label_error_ids[:60]
            recalls.append(100 * np.isin(library.ids_by_index[flipped_indices], suspect_ids).mean())
            labelling.set_labels(library, library.ids_by_index[train_indices], Label.NONE)
    return {
        "flipped labels": {
            "% found in the first 60": np.mean(recalls),
            "listed before flipping": np.mean(initial_suspect_counts),
        }
    }


def _compute_ratio(peer_value: float, nbdesk_value: float) -> float:
    return peer_value / nbdesk_value if nbdesk_value else np.inf


def _compute_calibration(scores: np.ndarray, is_spam: np.ndarray) -> dict[str, np.ndarray]:
    """Return, per confidence bin, the message count, the summed confidence and the count of correct signs."""
    confidences, is_correct = apply_sigmoid(np.abs(scores)), (scores > 0) == is_spam
    weights_by_name = {
        "messages": np.ones(len(scores)),
        "confidence": confidences,
        "correct": 1.0 * is_correct,
    }
    return {
        name: np.histogram(confidences, CONFIDENCE_BIN_EDGES, weights=weights)[0]
        for name, weights in weights_by_name.items()
    }
