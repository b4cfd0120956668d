"""Measures the default model and Review on random mailboxes and users."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nbdesk.core.enums import FolderHint
from nbdesk.services.review.questions import ROUND_SIZE
from tests.benchmarks import corpora
from tests.benchmarks.random_mailboxes.metrics import Stage, summarize_runs
from tests.benchmarks.random_mailboxes.parsed_corpus import load_parsed_corpus
from tests.benchmarks.random_mailboxes.scenarios import GENERATORS, Scenario
from tests.benchmarks.random_mailboxes.simulation import run_scenario
from tests.benchmarks.speed.measuring import print_table


def parse_arguments() -> argparse.Namespace:
    """Return the command-line arguments, with `sources` as the corpus directories by name."""
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.random_mailboxes", description=__doc__)
    parser.add_argument("directory", type=Path, help="the unpacked corpora, or a directory with spam and ham")
    parser.add_argument("--corpora", nargs="+", help="only these corpora")
    parser.add_argument("--generator", choices=GENERATORS, default="mixed")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=48, help="mailboxes per corpus")
    parser.add_argument("--rounds", type=int, default=5, help=f"rounds of {ROUND_SIZE} answers")
    parser.add_argument("--cache-directory", type=Path, default=Path.home() / ".cache" / "nbdesk-benchmarks")
    parser.add_argument("--verbose", action="store_true", help="print each mailbox's stages")
    arguments = parser.parse_args()
    sources = corpora.find_corpora(arguments.directory.resolve())
    if missing := set(arguments.corpora or ()) - set(sources):
        parser.error(f"{arguments.directory} does not contain {', '.join(sorted(missing))}")
    arguments.sources = {name: sources[name] for name in arguments.corpora or sources}
    return arguments


def format_run(scenario: Scenario, stages: Sequence[Stage]) -> str:
    """Return a one-line summary of `scenario` and its `stages`, for --verbose."""
    error_rates = " ".join(f"{100 * stage.error_rate:.1f}" for stage in stages)
    false_positives = " ".join(str(stage.false_positive_count) for stage in stages)
    junk_count = np.sum(scenario.hints == FolderHint.JUNK)
    return (
        f"{scenario.layout}, {len(scenario.hints)} messages, {junk_count} in Junk, "
        f"{len(scenario.bulk_rows)} bulk labels, {scenario.label_error_rate:.0%} label errors: "
        f"baseline {100 * stages[0].baseline_error_rate:.1f}%, error {error_rates}%, "
        f"false positives {false_positives}"
    )


def main() -> None:
    arguments, summaries = parse_arguments(), {}
    for name, source_directory in arguments.sources.items():
        corpus, runs = load_parsed_corpus(source_directory, arguments.cache_directory), []
        start_time = time.process_time()
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
            scenario = GENERATORS[arguments.generator](corpus, seed)
            runs.append(run_scenario(corpus, scenario, arguments.rounds, seed))
            if arguments.verbose:
                print(f"{name} {seed}: {format_run(scenario, runs[-1])}", flush=True)
        cpu_seconds = (time.process_time() - start_time) / len(runs)
        summaries[name] = summarize_runs(runs) | {"CPU s per mailbox": cpu_seconds}
    rows = [[name, *(f"{value:.4g}" for value in summary.values())] for name, summary in summaries.items()]
    print_table(f"Random mailboxes: {arguments.generator}", ["Corpus", *next(iter(summaries.values()))], rows)


if __name__ == "__main__":
    main()
