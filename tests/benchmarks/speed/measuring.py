"""Timing of subprocesses, with the peak memory of their process trees, and output of Markdown tables."""

import json
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil


@dataclass(frozen=True)
class RunResult:
    """The wall-clock time, peak resident memory and standard output of a process."""

    seconds: float
    peak_megabytes: float
    output: str


def run_process(
    *command: object, stdin: IO[str] | None = None, allowed_statuses: Container[int] = (0,)
) -> RunResult:
    """Run `command`, sampling its memory every 0.1 s. Raise unless its status is in `allowed_statuses`."""
    start_time, peak_bytes, finished_event = time.perf_counter(), [0], threading.Event()
    with psutil.Popen(list(map(str, command)), stdin=stdin, stdout=subprocess.PIPE, text=True) as process:

        def sample_memory() -> None:
            while not finished_event.wait(0.1):
                with suppress(psutil.Error):
                    process_tree = [process, *process.children(recursive=True)]
                    peak_bytes[0] = max(
                        peak_bytes[0], sum(member.memory_info().rss for member in process_tree)
                    )

        threading.Thread(target=sample_memory, daemon=True).start()
        output = process.communicate()[0]
    seconds = time.perf_counter() - start_time
    finished_event.set()
    if process.returncode not in allowed_statuses:
        raise RuntimeError(f"{command[:6]} exited with status {process.returncode}")
    return RunResult(seconds, peak_bytes[0] / 1e6, output)


def run_nbdesk(library_path: Path, *arguments: object) -> RunResult:
    """Run an nbdesk command on `library_path`."""
    return run_process(sys.executable, "-m", "nbdesk", "--library", library_path, *arguments)


def run_window_scenario(*arguments: object) -> tuple[dict[str, float], float]:
    """Run window.py with `arguments`, and return its timings and its peak memory in megabytes."""
    result = run_process(sys.executable, "-m", "tests.benchmarks.speed.window", *arguments)
    return json.loads(result.output), result.peak_megabytes


def combine_runs(runs: Sequence[RunResult]) -> RunResult:
    """Return the total time, the maximum memory and the last output of `runs`."""
    return RunResult(
        sum(run.seconds for run in runs), max(run.peak_megabytes for run in runs), runs[-1].output
    )


def run_filter(library_path: Path, work_directory: Path) -> RunResult:
    """Run `nbdesk filter` on one short message."""
    (eml_path := work_directory / "delivered.eml").write_text(
        "From: a@example.org\nSubject: Lunch\n\nShall we meet at noon?\n"
    )
    with eml_path.open() as file:
        result = run_process(sys.executable, "-m", "nbdesk", "--library", library_path, "filter", stdin=file)
    assert result.output.startswith("X-Nbdesk: "), result.output
    return result


def remove_library(path: Path) -> None:
    """Delete the library at `path` and its sidecar files."""
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()


def compute_median_seconds(runs: Iterable[RunResult]) -> float:
    return statistics.median(run.seconds for run in runs)


def print_table(title: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print `rows` as a Markdown table under the heading `title`."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
