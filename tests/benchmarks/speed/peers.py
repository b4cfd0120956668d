"""Speed comparisons: import against mu, and classification and retraining against bogofilter."""

import shutil
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from nbdesk.core.enums import Label
from nbdesk.library.library import Library
from nbdesk.mail.fingerprinting import compute_fingerprint
from nbdesk.services.labels import labelling
from nbdesk.services.training.service import TrainingService
from tests.benchmarks.speed import mailboxes
from tests.benchmarks.speed.mailboxes import Example
from tests.benchmarks.speed.measuring import (
    RunResult,
    combine_runs,
    compute_median_seconds,
    print_table,
    remove_library,
    run_nbdesk,
    run_process,
    run_window_scenario,
)


def compare_import_and_retraining(corpora_directory: Path, work_directory: Path, repeat_count: int) -> None:
    """Print the import times of each large corpus against mu, and retraining times against bogofilter."""
    library_path = work_directory / "peers.nbdesk"
    rows = [
        _compare_import(work_directory, library_path, name, messages, repeat_count)
        for name, messages in mailboxes.read_large_corpora(corpora_directory)
    ]
    header = [
        "Corpus",
        "Messages",
        "mu, seconds",
        "By command",
        "In the window",
        "Peak MB: mu, command, window",
    ]
    print_table("Importing a Maildir until it is searchable", header, rows)
    messages = list(
        {
            compute_fingerprint(raw): (raw, is_spam)
            for raw, is_spam in mailboxes.read_trec(corpora_directory)
        }.values()
    )
    if not (mbox_path := work_directory / "trec.mbox").exists():
        mailboxes.write_messages("mbox", mbox_path, messages)
    remove_library(library_path)
    run_nbdesk(library_path, "import", mbox_path)
    _compare_retraining(work_directory, library_path, mbox_path, messages, repeat_count)


def _run_interleaved(
    jobs: Sequence[Callable[[], RunResult]], repeat_count: int
) -> list[tuple[RunResult, ...]]:
    """Return the runs of each of `jobs`. They are interleaved, so that load changes affect all equally."""
    return list(zip(*([job() for job in jobs] for _ in range(repeat_count)), strict=True))


def _format_speedup(peer_runs: Sequence[RunResult], runs: Sequence[RunResult]) -> str:
    seconds = compute_median_seconds(runs)
    return f"{seconds:.1f} s, {compute_median_seconds(peer_runs) / seconds:.1f}×"


def _time_window_scenario(
    timing_name: str, scenario: str, library_path: Path, source_path: Path
) -> RunResult:
    remove_library(library_path)
    timings, peak_megabytes = run_window_scenario(scenario, library_path, source_path)
    return RunResult(timings[timing_name], peak_megabytes, "")


def _compare_import(
    work_directory: Path, library_path: Path, name: str, messages: Iterable[Example], repeat_count: int
) -> tuple[str, ...]:
    if not (maildir := work_directory / f"{name}.maildir").exists():
        mailboxes.write_messages("maildir", maildir, messages)

    def index_with_mu() -> RunResult:
        home_option = f"--muhome={work_directory / 'mu'}"
        shutil.rmtree(work_directory / "mu", ignore_errors=True)
        run_process("mu", "init", home_option, f"--maildir={maildir}")
        return run_process("mu", "index", home_option, "--quiet")

    def import_with_command() -> RunResult:
        remove_library(library_path)
        return run_nbdesk(library_path, "import", maildir)

    runs = _run_interleaved(
        [
            index_with_mu,
            import_with_command,
            lambda: _time_window_scenario("Import", "import", library_path, maildir),
        ],
        repeat_count,
    )
    mu_runs, *nbdesk_runs = runs
    peaks = ", ".join(f"{max(result.peak_megabytes for result in job_runs):.0f}" for job_runs in runs)
    message_count = sum(1 for file in maildir.rglob("*") if file.is_file())
    return (
        name,
        f"{message_count:,}",
        f"{compute_median_seconds(mu_runs):.1f}",
        *(_format_speedup(mu_runs, job_runs) for job_runs in nbdesk_runs),
        peaks,
    )


def compare_classification(corpora_directory: Path, work_directory: Path, repeat_count: int) -> None:
    """Print the time from Inbox and Junk mboxes to a verdict on each message, against bogofilter."""
    messages_by_name = {
        "trec06p and SpamAssassin": mailboxes.generate_messages(corpora_directory, 30_000),
        "lists": mailboxes.generate_list_messages(corpora_directory, 30_000),
    }
    rows = [
        _compare_classification(work_directory, name, messages, repeat_count)
        for name, messages in messages_by_name.items()
    ]
    header = ["Mail", "bogofilter, seconds", "By command", "In the window"]
    print_table("From Inbox and Junk to a verdict on each of 30,000 messages", header, rows)


def _compare_classification(
    work_directory: Path, name: str, messages: Iterable[Example], repeat_count: int
) -> tuple[str, ...]:
    library_path, database_directory = work_directory / "peers.nbdesk", work_directory / "bogofilter"
    if not (directory := work_directory / f"sorting {name}").exists():
        mailboxes.write_inbox_and_junk(directory, messages)

    def classify_with_bogofilter() -> RunResult:
        shutil.rmtree(database_directory, ignore_errors=True)
        database_directory.mkdir()
        steps = (("-n", "Inbox"), ("-s", "Junk"), ("-T", "Inbox"), ("-T", "Junk"))
        command = ("bogofilter", "-C", "-d", database_directory, "-M")
        return combine_runs(
            [
                run_process(*command, flag, "-I", directory / mbox_name, allowed_statuses=(0, 1, 2))
                for flag, mbox_name in steps
            ]
        )

    def classify_with_commands() -> RunResult:
        remove_library(library_path)
        result = combine_runs(
            [run_nbdesk(library_path, "import", directory), run_nbdesk(library_path, "list", "--json")]
        )
        assert result.output and '"verdict": null' not in result.output
        return result

    peer_runs, *nbdesk_runs = _run_interleaved(
        [
            classify_with_bogofilter,
            classify_with_commands,
            lambda: _time_window_scenario("Every verdict", "sort", library_path, directory),
        ],
        repeat_count,
    )
    return (
        name,
        f"{compute_median_seconds(peer_runs):.1f}",
        *(_format_speedup(peer_runs, job_runs) for job_runs in nbdesk_runs),
    )


def _time_bogofilter_rescoring(
    work_directory: Path, mbox_path: Path, examples: Sequence[Example], repeat_count: int
) -> float:
    """Train bogofilter on `examples`, and return its median seconds to score `mbox_path`."""
    directory = work_directory / "bogofilter"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for flag, is_spam in (("-s", True), ("-n", False)):
        mailboxes.write_messages(
            "mbox", directory / flag[1], (example for example in examples if example[1] == is_spam)
        )
        run_process("bogofilter", "-C", "-d", directory, "-M", flag, "-I", directory / flag[1])
    return compute_median_seconds(
        run_process(
            "bogofilter", "-C", "-d", directory, "-M", "-T", "-I", mbox_path, allowed_statuses=(0, 1, 2)
        )
        for _ in range(repeat_count)
    )


def _compare_retraining(
    work_directory: Path, library_path: Path, mbox_path: Path, messages: Sequence[Example], repeat_count: int
) -> None:
    """Print the time from one new label to current verdicts, with 2,000 and with almost all labels."""
    labels: np.ndarray = np.array([Label.SPAM if is_spam else Label.HAM for _, is_spam in messages])
    order: np.ndarray = np.random.default_rng(0).permutation(len(messages))
    trial_count, rows = 2 * repeat_count + 1, []
    with Library(library_path) as library:
        ids = library.snapshot.ids
        assert len(ids) == len(messages)
        for name, label_count in (("2,000", 2000), ("All", len(messages) - trial_count)):
            for label in (Label.SPAM, Label.HAM):
                labelling.set_labels(
                    library, ids[order[:label_count]][labels[order[:label_count]] == label], label
                )
            training = TrainingService(library)
            training.train()
            durations = []
            for row in order[label_count : label_count + trial_count]:
                start_time = time.perf_counter()
                labelling.set_labels(library, [int(ids[row])], labels[row])
                training.train().precompute_arrays()
                durations.append(time.perf_counter() - start_time)
            nbdesk_seconds = statistics.median(durations)
            bogofilter_seconds = _time_bogofilter_rescoring(
                work_directory, mbox_path, [messages[row] for row in order[:label_count]], repeat_count
            )
            rows.append(
                (
                    name,
                    f"{nbdesk_seconds:.2f}",
                    f"{bogofilter_seconds:.1f}",
                    f"{bogofilter_seconds / nbdesk_seconds:.1f}",
                )
            )
    header = ["Labels", "nbdesk, seconds", "bogofilter, seconds", "Times as fast"]
    print_table("One new label until every verdict is current, trec06p", header, rows)
