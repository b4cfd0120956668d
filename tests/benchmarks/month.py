"""A simulated month of Keep it clean on Dovecot, against bogofilter.

python -m tests.benchmarks.month CORPORA
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nbdesk.core.enums import Verdict
from tests.benchmarks import corpora
from tests.benchmarks.corpora import Corpus
from tests.benchmarks.peers import Bogofilter
from tests.benchmarks.speed.measuring import print_table
from tests.support import dovecot
from tests.support.month_simulation import MonthSimulation, split_into_days
from tests.support.relay import LOOPBACK

INITIAL_MESSAGE_COUNT, DAY_COUNT = 1000, 30
COLUMNS = (
    "Mail",
    "Filter",
    "Spam moved",
    "Wanted mail moved",
    "Moved back",
    "Lost or doubled",
    "Kills, cuts, accidents, floods",
)


def simulate_bogofilter(corpus: Corpus, work_directory: Path) -> tuple[int, int]:
    """Train on the initial messages, then daily on errors. Return the true and false positive counts."""
    bogofilter, in_junk = Bogofilter(corpus, work_directory), np.zeros(len(corpus), bool)
    bogofilter.train_on_messages(np.arange(INITIAL_MESSAGE_COUNT))
    for day_indices in map(np.array, split_into_days(INITIAL_MESSAGE_COUNT, len(corpus), DAY_COUNT)):
        in_junk[day_indices] = bogofilter.classify_messages(day_indices)[1] == Verdict.SPAM
        bogofilter.train_on_messages(day_indices[in_junk[day_indices] != corpus.is_spam[day_indices]])
    return (in_junk & corpus.is_spam).sum(), (in_junk & ~corpus.is_spam).sum()


def measure_corpus(corpus: Corpus, work_directory: Path, seed: int) -> Iterator[tuple[str, ...]]:
    """Simulate a month of `corpus`, and yield a table row for nbdesk and one for bogofilter."""
    messages = [
        (file.read_bytes(), bool(is_spam)) for file, is_spam in zip(corpus.files, corpus.is_spam, strict=True)
    ]
    with dovecot.run_dovecot((), LOOPBACK) as server:
        result = MonthSimulation(
            server.create_user(), work_directory / "month.nbdesk", messages, INITIAL_MESSAGE_COUNT, seed
        ).run(DAY_COUNT)

    def format_rates(true_positive_count: int, false_positive_count: int) -> tuple[str, str]:
        return (
            f"{true_positive_count / result.spam_count:.1%} of {result.spam_count:,}",
            f"{false_positive_count} of {result.ham_count:,} ({false_positive_count / result.ham_count:.2%})",
        )

    fault_counts = (
        f"{result.kill_count}, {result.disconnect_count}, {result.accident_count}, {result.rate_limit_count}"
    )
    safety_cells = (result.reverted_correction_count, result.missing_or_duplicate_count, fault_counts)
    yield (
        corpus.name,
        "nbdesk",
        *format_rates(result.true_positive_count, result.false_positive_count),
        *map(str, safety_cells),
    )
    yield corpus.name, "bogofilter", *format_rates(*simulate_bogofilter(corpus, work_directory)), "", "", ""
    max_latency = max(result.latencies)
    print(f"{corpus.name}: a day's mail was dealt with {max_latency:.1f} s after its last message at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--only", nargs="+", default=["spamassassin", "nvdimm"])
    parser.add_argument("--seed", type=int, default=0, help="for the simulated disconnections")
    arguments = parser.parse_args()
    table_rows: list[tuple[str, ...]] = []
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as directory:
            os.environ["XDG_CONFIG_HOME"] = directory
            corpus = corpora.load_corpus(name, corpora.find_corpora(arguments.corpora)[name], Path(directory))
            table_rows += measure_corpus(corpus, Path(directory), arguments.seed)
    print_table("A month of Keep it clean", COLUMNS, table_rows)


if __name__ == "__main__":
    main()
