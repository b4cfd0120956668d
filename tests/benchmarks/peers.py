"""The baseline filters of the accuracy benchmark. Messages are identified by corpus index."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from nbdesk.core.enums import Label, Verdict
from nbdesk.mail.parser import parse_message
from tests.benchmarks.corpora import Corpus

# bogofilter's defaults. It prints full precision only in the mode that omits the verdict.
_HAM_CUTOFF, _SPAM_CUTOFF = 0.45, 0.99


class Bogofilter:
    """bogofilter with its default settings and an empty word list."""

    def __init__(self, corpus: Corpus, work_directory: Path) -> None:
        self._corpus, self._database_directory = corpus, tempfile.mkdtemp(dir=work_directory)

    def _run_command(self, options: list[str], indices: np.ndarray) -> str:
        file_list = "".join(f"{self._corpus.files[index]}\n" for index in indices)
        command = ["bogofilter", "-C", "-d", self._database_directory, "-b", *options]
        result = subprocess.run(command, input=file_list, capture_output=True, text=True)
        # The exit status is the last verdict, or 3 on failure.
        if result.returncode not in (0, 1, 2):
            raise SystemExit(f"bogofilter failed: {result.stderr}")
        return result.stdout

    def train_on_messages(self, indices: np.ndarray) -> None:
        """Register the messages at `indices` with their true labels."""
        is_spam = self._corpus.is_spam[indices]
        self._run_command(["-s"], indices[is_spam])
        self._run_command(["-n"], indices[~is_spam])

    def classify_messages(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, which are positive for spam, and verdicts of the messages at `indices`."""
        lines = self._run_command(["-TT"], indices).splitlines()
        output_by_path = dict(line.rsplit(maxsplit=1) for line in lines)
        probabilities = np.array([float(output_by_path[str(self._corpus.files[index])]) for index in indices])
        return probabilities - 0.5, np.select(
            [probabilities >= _SPAM_CUTOFF, probabilities <= _HAM_CUTOFF],
            [Label.SPAM, Label.HAM],
            Verdict.UNSURE,
        )


class ScikitLearn:
    """scikit-learn's models, on the word counts of all headers and the body text."""

    def __init__(self, corpus: Corpus) -> None:
        self._is_spam = corpus.is_spam
        self._word_counts = CountVectorizer().fit_transform(_read_text(file) for file in corpus.files)

    def compute_tfidf(self, indices: np.ndarray):
        """Return the sparse (messages, words) sublinear TF-IDF matrix, fitted on `indices` only."""
        counts = self._word_counts[indices]
        return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, np.unique(counts.indices)])

    def compute_scores(
        self,
        model_name: str,
        train_indices: np.ndarray,
        test_indices: np.ndarray,
        class_weight: str | None = None,
    ) -> np.ndarray:
        """Fit `model_name` and return its test scores, positive for spam. Unseen words are ignored."""
        vocabulary = np.unique(self._word_counts[train_indices].indices)
        train_counts = self._word_counts[train_indices][:, vocabulary]
        test_counts = self._word_counts[test_indices][:, vocabulary]
        labels = self._is_spam[train_indices]
        if model_name == "SVM":
            svm = LinearSVC(class_weight=class_weight, random_state=0)
            model = make_pipeline(TfidfTransformer(sublinear_tf=True), svm)
            return model.fit(train_counts, labels).decision_function(test_counts)
        model = {"Bernoulli": BernoulliNB, "Multinomial": MultinomialNB}[model_name]()
        log_probabilities = model.fit(train_counts, labels).predict_joint_log_proba(test_counts)
        return log_probabilities[:, 1] - log_probabilities[:, 0]


def _read_text(file: Path) -> str:
    message = parse_message(file.read_bytes())
    headers = [f"{name}: {value}" for name, values in message.headers.items() for value in values]
    return "\n".join([*headers, message.text])
