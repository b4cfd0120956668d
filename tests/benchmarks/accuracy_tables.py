"""The command line of the accuracy benchmark: runs its protocols and prints Markdown tables."""

import argparse
import multiprocessing
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from tests.benchmarks import accuracy_protocols, corpora, mailbox_protocols
from tests.benchmarks.mailbox_protocols import EstimateQuality, Results
from tests.benchmarks.peers import ScikitLearn
from tests.benchmarks.speed.measuring import print_table

PROTOCOLS: dict[str, Callable[..., Results]] = {
    "arrival": accuracy_protocols.measure_arrival_order,
    "review": accuracy_protocols.measure_review,
    "accepting": accuracy_protocols.measure_accepting,
    "doubt": accuracy_protocols.measure_flipped_labels,
}
MAILBOX_PROTOCOLS = {
    "folders": mailbox_protocols.measure_folders,
    "junk": mailbox_protocols.measure_labelled_junk,
    "rare": mailbox_protocols.measure_rare_class,
    "slips": mailbox_protocols.measure_label_errors,
}
AGGREGATES: dict[str, Callable[[Sequence[float]], float]] = {
    "geometric mean": lambda values: np.prod(values) ** (1 / len(values)),
    "mean": np.mean,
    "worst": np.max,
}
TABLE_FORMATS = {
    "folders": ("Folders: % of the mailbox wrong", "mean", 2),
    "junk": ("Junk labelled: % of the Inbox wrong", "mean", 2),
    "rare spam": ("Rare: % found of 1% spam, by answers", "mean", 0),
    "rare ham": ("Rare: % found of 2% ham, by answers", "mean", 0),
    "label errors": ("Slips: after 200 answers", "mean", 2),
    "max false positives": ("Most wanted mail outside Junk called spam at any stage, %", "worst", 2),
    "ranking": ("Ranking loss in arrival order (1-ROCA%)", "geometric mean", 3),
    "cost": ("Cost per 1,000 messages in arrival order", "geometric mean", 1),
    "false positives": ("% of ham called spam in arrival order", "worst", 2),
    "review": ("% of the mailbox wrong after few labels", "mean", 2),
    "accepting": ("% of new mail wrong over five rounds", "mean", 2),
    "flipped labels": ("Doubtful labels, with 2% of 2,000 flipped", "mean", 1),
}
"""The title, the aggregate and the number of decimals of each table."""
CALIBRATION_TITLES = {
    "calibration": "Calibration in arrival order, corpora pooled",
    "review calibration": "Calibration after 200 labels from Review, corpora pooled",
}


def _measure_corpus(
    name: str, source_directory: Path, protocol_names: Sequence[str], ham_fraction: float, seed: int
) -> Results:
    results: Results = defaultdict(dict)
    protocols = PROTOCOLS | {key: partial(protocol, seed=seed) for key, protocol in MAILBOX_PROTOCOLS.items()}
    with tempfile.TemporaryDirectory(prefix="nbdesk-accuracy-") as directory:
        corpus = corpora.load_corpus(name, source_directory, Path(directory), ham_fraction)
        get_scikit = cache(partial(ScikitLearn, corpus))
        for protocol_name in protocol_names:
            print(f"{name} ({len(corpus):,} messages): {protocol_name}", file=sys.stderr)
            for table_key, row in protocols[protocol_name](corpus, Path(directory), get_scikit).items():
                results[table_key] |= row
    return results


def measure_corpora(
    sources: Mapping[str, Path], protocol_names: Sequence[str], ham_fraction: float, seed: int, job_count: int
) -> dict[str, Results]:
    """Run the protocols on `sources` in `job_count` processes. Return values by table, corpus and column."""
    tables: dict[str, Results] = defaultdict(dict)
    measure_corpus = partial(
        _measure_corpus, protocol_names=protocol_names, ham_fraction=ham_fraction, seed=seed
    )
    with ProcessPoolExecutor(job_count, multiprocessing.get_context("spawn")) as pool:
        for name, results in zip(sources, pool.map(measure_corpus, sources, sources.values()), strict=True):
            for table_key, row in results.items():
                tables[table_key][name] = row
    return tables


def _print_estimate_table(runs_by_corpus: Mapping[str, Mapping[str, list[EstimateQuality]]]) -> None:
    rows = []
    for protocol_name in next(iter(runs_by_corpus.values())):
        runs = [run for corpus_runs in runs_by_corpus.values() for run in corpus_runs[protocol_name]]
        errors = [run.absolute_error for run in runs if run.absolute_error is not None]
        widths = [run.interval_width for run in runs if run.interval_width is not None]
        answer_counts = [run.done_answer_count for run in runs if run.done_answer_count is not None]
        rows.append(
            [
                protocol_name,
                f"{len(errors)} of {len(runs)}",
                f"{np.mean(errors):.2f}" if errors else "",
                f"{np.mean(widths):.2f}, {max(widths):.2f}" if widths else "",
                f"{np.mean([is_covered for run in runs for is_covered in run.is_covered]):.0%}",
                f"{len(answer_counts)}" + (f", by {max(answer_counts)} answers" if answer_counts else ""),
                f"{sum(run.is_done_prematurely for run in runs)}",
            ]
        )
    columns = [
        "Runs that end with one",
        "Points off",
        "Mean and greatest width",
        "Stages held",
        "Runs done",
        "Done too early",
    ]
    print_table("The estimate for the whole mailbox, all corpora", ["Protocol", *columns], rows)


def _print_calibration_table(title: str, bins_by_corpus: Results) -> None:
    counts, confidence_sums, correct_counts = (
        np.sum([bins[key] for bins in bins_by_corpus.values()], axis=0)
        for key in ("messages", "confidence", "correct")
    )
    edges = pairwise(accuracy_protocols.CONFIDENCE_BIN_EDGES)
    rows = [
        [f"{low:.0%} to {high:.0%}", f"{count:,.0f}", f"{confidence / count:.2%}", f"{correct / count:.2%}"]
        for (low, high), count, confidence, correct in zip(
            edges, counts, confidence_sums, correct_counts, strict=True
        )
        if count
    ]
    print_table(title, ["Sureness", "Messages", "Shown, on average", "Right"], rows)


def print_tables(tables: Mapping[str, Results]) -> None:
    """Print the result of `measure_corpora`, with an aggregate row over the standard corpora."""
    for table_key, (title, aggregate, decimals) in TABLE_FORMATS.items():
        if rows := tables.get(table_key):
            columns = [
                name for name in next(iter(rows.values())) if all(name in row for row in rows.values())
            ]
            values = {name: [row[column] for column in columns] for name, row in rows.items()}
            recent_values = {name: values.pop(name) for name in corpora.RECENT_CORPORA if name in values}
            if values:
                values[aggregate] = [
                    AGGREGATES[aggregate](column) for column in zip(*values.values(), strict=True)
                ]
            values |= recent_values
            cells = [[name, *(f"{value:.{decimals}f}" for value in row)] for name, row in values.items()]
            print_table(title, ["Corpus", *columns], cells)
    if rows := tables.get("estimates"):
        _print_estimate_table(rows)
    for table_key, title in CALIBRATION_TITLES.items():
        if rows := tables.get(table_key):
            _print_calibration_table(title, rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.accuracy", description="Compare nbdesk with its peers."
    )
    parser.add_argument(
        "directory", type=Path, help="the unpacked corpora, or any directory with spam and ham in it"
    )
    corpus_names = corpora.STANDARD_CORPORA | corpora.RECENT_CORPORA
    parser.add_argument("--corpora", nargs="+", choices=corpus_names, help="only these corpora")
    names = [*MAILBOX_PROTOCOLS, *PROTOCOLS]
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="only these protocols")
    parser.add_argument("--seed", type=int, default=0, help="for the provider, downsampling and label errors")
    parser.add_argument("--jobs", type=int, default=2, help="corpora measured in parallel")
    parser.add_argument(
        "--ham-share", type=float, default=1.0, help="the fraction of ham to keep, such as 0.25"
    )
    options = parser.parse_args()
    if not shutil.which("bogofilter") and {"arrival", "review"} & set(options.only):
        parser.error("bogofilter is not installed")
    sources = corpora.find_corpora(options.directory.resolve())
    if missing := set(options.corpora or ()) - set(sources):
        parser.error(f"{options.directory} does not contain {', '.join(sorted(missing))}")
    sources = {name: sources[name] for name in options.corpora or sources}
    print_tables(measure_corpora(sources, options.only, options.ham_share, options.seed, options.jobs))
