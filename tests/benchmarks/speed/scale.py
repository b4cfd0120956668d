"""Speed and memory of a large library, by command and in the real window."""

import json
import statistics
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from tests.benchmarks.speed import mailboxes
from tests.benchmarks.speed.measuring import (
    compute_median_seconds,
    print_table,
    remove_library,
    run_filter,
    run_nbdesk,
    run_window_scenario,
)

LABEL_COUNT, EXTRA_MESSAGE_COUNT = 2000, 150_000


def format_timing_rows(timings: Mapping[str, float]) -> Iterator[tuple[str, str, str]]:
    """Yield a table row for each job in `timings`: its name, its duration and its longest stall."""
    for name, seconds in timings.items():
        if not name.startswith("stall "):
            stall_seconds = timings.get(f"stall {name}")
            yield (
                name,
                f"{seconds * 1000:,.0f} ms",
                "" if stall_seconds is None else f"{stall_seconds * 1000:.0f} ms",
            )


def measure_large_library(
    corpora_directory: Path, work_directory: Path, message_count: int, repeat_count: int
) -> None:
    """Build a library of `message_count` messages, run the window's scenarios on it, and print a table."""
    mbox_path, labels_path, extra_mbox_path = (
        work_directory / f"{message_count}.mbox",
        work_directory / f"{message_count}.npy",
        work_directory / "more.mbox",
    )
    if not labels_path.exists():
        np.save(
            labels_path,
            mailboxes.write_messages(
                "mbox", mbox_path, mailboxes.generate_messages(corpora_directory, message_count)
            ),
        )
    if not extra_mbox_path.exists():
        mailboxes.write_messages(
            "mbox",
            extra_mbox_path,
            mailboxes.generate_messages(corpora_directory, EXTRA_MESSAGE_COUNT, seed=1),
        )
    library_path, is_spam = work_directory / f"{message_count}.nbdesk", np.load(labels_path)
    remove_library(library_path)
    import_run = run_nbdesk(library_path, "import", mbox_path, "--json")
    assert json.loads(import_run.output)["imported"] == message_count, import_run.output
    indices = np.random.default_rng(0).choice(message_count, LABEL_COUNT, replace=False)
    for label, mask in (("spam", is_spam[indices]), ("ham", ~is_spam[indices])):
        run_nbdesk(library_path, "label", label, *(indices[mask] + 1))
    run_nbdesk(library_path, "train")
    filter_seconds = compute_median_seconds(
        [run_filter(library_path, work_directory) for _ in range(repeat_count)]
    )
    size_ratio = library_path.stat().st_size / mbox_path.stat().st_size

    launches = [run_window_scenario("launch", library_path, time.time())[0] for _ in range(repeat_count)]
    timings, megabytes = run_window_scenario("work", library_path, labels_path)
    small_mbox_path = work_directory / "small.mbox"
    if not small_mbox_path.exists():
        mailboxes.write_messages(
            "mbox", small_mbox_path, mailboxes.generate_list_messages(corpora_directory, 500)
        )
    removal_timings, _ = run_window_scenario("remove", library_path, small_mbox_path)
    busy_timings, busy_megabytes = run_window_scenario("busy", library_path, labels_path, extra_mbox_path)
    remove_library(library_path)
    long_job_timings, long_job_megabytes = run_window_scenario(
        "long", library_path, mbox_path, work_directory / "all.csv"
    )
    (work_directory / "all.csv").unlink()
    if not (mailbox_directory := work_directory / f"{message_count} in folders").exists():
        mailboxes.write_inbox_and_junk(
            mailbox_directory, mailboxes.generate_messages(corpora_directory, message_count)
        )
    remove_library(library_path)
    classification_timings, classification_megabytes = run_window_scenario(
        "sort", library_path, mailbox_directory
    )
    timings = {name: statistics.median(launch[name] for launch in launches) for name in launches[0]} | timings
    rows = [
        (f"`nbdesk import` of {mbox_path.stat().st_size / 1e9:.2f} GB", f"{import_run.seconds:.1f} s", ""),
        ("Peak memory of that import", f"{import_run.peak_megabytes:,.0f} MB", ""),
        ("Library size, as a share of the mbox", f"{size_ratio:.0%}", ""),
        ("`nbdesk filter`, one message", f"{filter_seconds:.2f} s", ""),
        *format_timing_rows(timings),
        ("Peak memory through all of that", f"{megabytes:,.0f} MB", ""),
        *format_timing_rows(removal_timings),
        *format_timing_rows(busy_timings),
        ("Peak memory while that import grows the library", f"{busy_megabytes:,.0f} MB", ""),
        *format_timing_rows(long_job_timings),
        ("Peak memory through those four", f"{long_job_megabytes:,.0f} MB", ""),
        *(
            (f"From an Inbox and a Junk file: {name.lower()}", *cells)
            for name, *cells in format_timing_rows(classification_timings)
        ),
        ("Peak memory through that", f"{classification_megabytes:,.0f} MB", ""),
    ]
    print_table(
        f"{message_count:,} messages, {LABEL_COUNT:,} labelled", ["Job", "Result", "Longest stall"], rows
    )
