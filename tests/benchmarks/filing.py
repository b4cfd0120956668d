"""Precision and coverage of routing by category: python -m tests.benchmarks.filing CORPORA [NAME...]

Ham is grouped by mailing list or by owner. The largest groups get a folder and a category, and the others
must stay in the Inbox. The earlier half of the ham is imported, and the later half is the test set.
"""

import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from nbdesk.mail.headers import parse_list_id
from nbdesk.mail.message import Message
from nbdesk.mail.parser import parse_message
from nbdesk.network.imap.account import Account
from nbdesk.records.source_settings import AccountSettings
from nbdesk.services.accounts.account_registry import INBOX, get_folder_ids
from nbdesk.services.labels import categories
from nbdesk.services.moves import folder_routing, keep_clean
from nbdesk.storage import sources
from tests.benchmarks.corpora import Corpus, load_corpus
from tests.benchmarks.corpus_library import CorpusLibrary

RETAINED_HEADER_PATTERN = re.compile(
    rb"(from|date|subject|message-id|in-reply-to|references|mime-version|content-[\w-]+|x-mailer|user-agent):",
    re.IGNORECASE,
)
"""Any other header may identify the list: List-*, To, Cc, Sender, Reply-To, Return-Path, Received, etc."""
MAX_HAM_COUNT, MAX_SPAM_COUNT = 6000, 1000
DATASETS = {
    "spamassassin": (["spamassassin"], 7),
    "enron": ([f"enron-spam/enron{number}" for number in (1, 2, 3)], 2),
    "lists": (["lists/erofs", "lists/nvdimm"], 1),
}
"""The corpus directories of each dataset, and the number of its groups that get a category."""


class Case(NamedTuple):
    """How the training messages of each group are divided between its folder and the Inbox."""

    max_example_count: int | None = None
    inbox_fraction: float = 0.0
    is_latest_in_inbox: bool = False
    """Whether the messages in the Inbox are the group's latest, instead of a random sample."""


CASES = {
    "All filed": Case(),
    "30 examples": Case(max_example_count=30),
    "10 examples": Case(max_example_count=10),
    "A random 30% unfiled": Case(inbox_fraction=0.3),
    "The latest 30% unfiled": Case(inbox_fraction=0.3, is_latest_in_inbox=True),
}


@dataclass(frozen=True)
class RoutingDataset:
    """A corpus and, for each of its messages, the parsed form, the correct folder and the split."""

    corpus: Corpus
    messages: list[Message]
    expected_folders: np.ndarray
    is_training: np.ndarray


def strip_list_headers(raw: bytes) -> bytes:
    """Return `raw` without the headers and subject tags that could identify its mailing list."""
    head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    fields = [
        re.sub(rb"\[[^\]]*\]", b"", field) if field.lower().startswith(b"subject") else field
        for field in re.split(rb"\n(?![ \t])", head)
        if RETAINED_HEADER_PATTERN.match(field)
    ]
    return b"\n".join(fields) + b"\n\n" + body


def get_list_name(message: Message) -> str:
    """Return the mailing list of `message`, or "" if it has none."""
    return (
        parse_list_id(message.get_header("list-id")) or message.get_header("mailing-list").partition(";")[0]
    )


def load_dataset(corpora_directory: Path, name: str, work_directory: Path) -> RoutingDataset:
    """Build the dataset `name` of `DATASETS`, with its message files in `work_directory`."""
    paths, category_count = DATASETS[name]
    raws, groups, is_training = [], [], []
    for path in paths:
        corpus = load_corpus(name, corpora_directory / path, Path(tempfile.mkdtemp(dir=work_directory)))
        examples = list(zip(map(Path.read_bytes, corpus.files), corpus.is_spam, strict=True))
        ham = [(raw, parse_message(raw)) for raw, is_spam in examples if not is_spam]
        ham = ham[: MAX_HAM_COUNT // len(paths)]
        if name == "spamassassin":
            ham.sort(key=lambda pair: pair[1].date or 0)
        spam = [raw for raw, is_spam in examples if is_spam][: MAX_SPAM_COUNT // len(paths)]
        raws += [raw for raw, _ in ham] + spam
        groups += [path if len(paths) > 1 else get_list_name(message) for _, message in ham]
        groups += ["Junk"] * len(spam)
        is_training += [index < len(ham) / 2 for index in range(len(ham))] + [True] * len(spam)
    group_sizes = Counter(group for group in compress(groups, is_training) if group not in ("", "Junk"))
    folders_by_group = {
        group: f"Kind {rank}" for rank, (group, _) in enumerate(group_sizes.most_common(category_count))
    } | {"Junk": "Junk"}
    files = [work_directory / f"{index:07}.eml" for index in range(len(raws))]
    for file, raw in zip(files, raws, strict=True):
        file.write_bytes(strip_list_headers(raw))
    folders = np.array([folders_by_group.get(group, INBOX) for group in groups])
    messages = [parse_message(file.read_bytes()) for file in files]
    return RoutingDataset(Corpus(name, files, folders == "Junk"), messages, folders, np.array(is_training))


def select_training_set(dataset: RoutingDataset, case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Return the corpus indices of the messages to import for `case`, and the folder of each."""
    folders, rng = np.where(dataset.is_training, dataset.expected_folders, ""), np.random.default_rng(0)
    for folder in sorted(set(folders) - {"", INBOX, "Junk"}):
        indices = np.flatnonzero(folders == folder)
        folders[indices[: -case.max_example_count if case.max_example_count else 0]] = ""
        candidates = indices[::-1] if case.is_latest_in_inbox else rng.permutation(indices)
        folders[candidates[: round(case.inbox_fraction * len(indices))]] = INBOX
    return np.flatnonzero(folders != ""), folders[folders != ""]


def route_with_nbdesk(
    dataset: RoutingDataset,
    train_indices: np.ndarray,
    train_folders: np.ndarray,
    test_indices: np.ndarray,
    work_directory: Path,
) -> np.ndarray:
    """Return the folder that nbdesk chooses for each of `test_indices`."""
    with CorpusLibrary(dataset.corpus, work_directory) as library:
        library.import_messages(train_indices, train_folders)
        (source,) = library.refresh_snapshot().contents.sources
        with library.write_and_refresh() as connection:
            # Routing requires an account. Nothing here connects to it.
            settings = AccountSettings(Account("localhost", "nobody"), sorted(set(train_folders)), "Junk")
            sources.update_settings(connection, source.id, imap=settings)
        for folder in sorted(set(train_folders) - {INBOX, "Junk"}):
            categories.set_routing(
                library, categories.add_category(library, folder, get_folder_ids(source)[folder]), True
            )
        library.training.train_and_save()
        classifier = keep_clean.load_saved_classifier(library)
        assert classifier is not None
        router = folder_routing.FolderRouter(library, library.refresh_snapshot().contents.sources[0])
        messages = (dataset.messages[index] for index in test_indices)
        return np.array(
            [
                router.choose_folder(message, classifier.classify_message(message)) or INBOX
                for message in messages
            ]
        )


def route_with_svm(
    dataset: RoutingDataset, train_indices: np.ndarray, train_folders: np.ndarray, test_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the folder that a linear SVM chooses for each of `test_indices`, and its confidence."""
    texts = np.array(
        [f"{message.get_header('from')} {message.subject} {message.text}" for message in dataset.messages],
        object,
    )
    vectorizer, is_ham = TfidfVectorizer(sublinear_tf=True), train_folders != "Junk"
    svm = LinearSVC().fit(vectorizer.fit_transform(texts[train_indices[is_ham]]), train_folders[is_ham])
    test_tfidf = vectorizer.transform(texts[test_indices])
    scores = svm.decision_function(test_tfidf)
    return svm.predict(test_tfidf), scores.max(axis=1) if scores.ndim > 1 else np.abs(scores)


def compare_routers(dataset: RoutingDataset, case: Case, work_directory: Path) -> list[str]:
    """Return table cells: each router's precision and coverage, and the SVM's at nbdesk's precision."""
    train_indices, train_folders = select_training_set(dataset, case)
    test_indices = np.flatnonzero(~dataset.is_training)
    expected = dataset.expected_folders[test_indices]
    nbdesk_folders = route_with_nbdesk(dataset, train_indices, train_folders, test_indices, work_directory)
    svm_folders, confidences = route_with_svm(dataset, train_indices, train_folders, test_indices)
    routable_count, cells = np.sum(expected != INBOX), []
    for folders in (nbdesk_folders, svm_folders):
        routed_count = np.sum(folders != INBOX)
        correct_count = np.sum((folders == expected) & (folders != INBOX))
        cells += [
            f"{correct_count / routed_count:.1%} of {routed_count:,}" if routed_count else "none filed",
            f"{correct_count / routable_count:.1%}",
        ]
    ranked_rows = [row for row in np.argsort(-confidences) if svm_folders[row] != INBOX]
    correct_counts = np.cumsum((svm_folders == expected)[ranked_rows])
    is_routed = nbdesk_folders != INBOX
    precision = np.mean((nbdesk_folders == expected)[is_routed]) if is_routed.any() else 1
    meets_precision = correct_counts >= precision * np.arange(1, len(correct_counts) + 1)
    return [*cells, f"{correct_counts[meets_precision].max(initial=0) / routable_count:.1%}"]


def main(corpora_directory: str, *dataset_names: str) -> None:
    print("| Mail | Case | Right | Coverage | LinearSVC right | Coverage | Coverage at nbdesk's precision |")
    print("|---|---|---|---|---|---|---|")
    for name in dataset_names or DATASETS:
        with tempfile.TemporaryDirectory() as directory:
            dataset = load_dataset(Path(corpora_directory), name, Path(directory))
            for title, case in CASES.items():
                cells = compare_routers(dataset, case, Path(directory))
                print("|", " | ".join([name, title, *cells]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
