"""Speed of each command on a small library, and of import formats, export formats and watched sources."""

import shutil
import statistics
import time
from pathlib import Path

from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.importing.sample_library import SAMPLE_DIRECTORY
from nbdesk.services.sync.sync_pass import list_live_sources, sync_sources
from tests.benchmarks.speed.measuring import (
    RunResult,
    compute_median_seconds,
    print_table,
    remove_library,
    run_filter,
    run_nbdesk,
    run_window_scenario,
)
from tests.benchmarks.speed.scale import format_timing_rows


def measure_commands(work_directory: Path, repeat_count: int) -> None:
    """Print the median time of each command on the sample mailbox."""
    library_path = work_directory / "small.nbdesk"
    eml_path, export_path = work_directory / "one.eml", work_directory / "small.mbox"
    remove_library(library_path)
    run_nbdesk(library_path, "import", SAMPLE_DIRECTORY)
    run_nbdesk(library_path, "train")
    runs_by_command: dict[str, list[RunResult]] = {}
    for index in range(2 * repeat_count + 1):
        eml_path.write_text(f"From: a@example.org\nSubject: Number {index}\n\nHello.\n")
        commands: dict[str, list[object]] = {
            "import (one EML)": ["import", eml_path],
            "label": ["label", "ham", 1 + index],
            "list (which retrains)": ["list"],
            "show": ["show", 60],
            "next": ["next"],
            "export": ["export", "spam", export_path, "--replace"],
            "accept": ["accept"],
            "undo": ["undo"],
            "evaluate": ["evaluate"],
        }
        for name, arguments in commands.items():
            runs_by_command.setdefault(name, []).append(run_nbdesk(library_path, *arguments))
        runs_by_command.setdefault("filter", []).append(run_filter(library_path, work_directory))
    print_table(
        "Commands on the sample mailbox",
        ["Command", "Seconds"],
        [(name, f"{compute_median_seconds(runs):.2f}") for name, runs in runs_by_command.items()],
    )


def measure_formats(corpora_directory: Path, work_directory: Path) -> None:
    """Print the times of imports and exports by format, of opening a large message, and of watching."""
    library_path, rows = work_directory / "formats.nbdesk", []
    large_eml_path = work_directory / "huge.eml"
    row_template = (
        "<tr><td><a href='https://example.org/{0}'>Offer number {0}</a></td><td><b>only</b> today</td></tr>\n"
    )
    body = "".join(row_template.format(index) for index in range(190_000))
    large_eml_path.write_text(
        f"From: a@example.org\nSubject: Huge\nContent-Type: text/html\n\n<table>{body}</table>"
    )
    archives = {
        format_name: work_directory / f"archive.{suffix}"
        for format_name, suffix in (("zip", "zip"), ("gztar", "tar.gz"))
    }
    for format_name, archive_path in archives.items():
        if not archive_path.exists():
            shutil.make_archive(
                str(work_directory / "archive"), format_name, corpora_directory / "spamassassin"
            )
    inputs = {
        "A 20 MB HTML message": large_eml_path,
        "Four PST files": corpora_directory / "formats" / "pst",
        "Outlook messages": corpora_directory / "formats" / "msg",
        "A CSV and a TSV table": corpora_directory / "spam-ham-csv",
        "Enron, text files": corpora_directory / "enron-spam",
        "Modern mail": corpora_directory / "modern",
        "Chinese mail": corpora_directory / "chinese",
        "SpamAssassin as zip": archives["zip"],
        "SpamAssassin as tar.gz": archives["gztar"],
    }
    for name, source_path in inputs.items():
        remove_library(library_path)
        result = run_nbdesk(library_path, "import", source_path, "--label", "folders")
        rows.append((f"Import: {name}", result.output.split(": ")[1].split()[0], f"{result.seconds:.2f}"))
        if source_path is large_eml_path:
            reader_timings = run_window_scenario("read", library_path)[0]
    message_count = rows[-1][1]
    for format_name in ("mbox", "maildir", "eml", "csv", "jsonl"):
        shutil.rmtree(work_directory / "exports", ignore_errors=True)
        (work_directory / "exports").mkdir()
        run_nbdesk(library_path, "train")
        result = run_nbdesk(
            library_path, "export", "", work_directory / "exports" / "out", "--format", format_name
        )
        rows.append((f"Export as {format_name}", message_count, f"{result.seconds:.2f}"))
    rows.append(("Evaluate", message_count, f"{run_nbdesk(library_path, 'evaluate').seconds:.2f}"))
    watch_rows = _measure_watching(library_path, work_directory, corpora_directory / "spamassassin")
    print_table("Other formats and features", ["Job", "Messages", "Seconds"], rows)
    print_table(
        "A 20 MB HTML message in the window",
        ["Job", "Result", "Longest stall"],
        format_timing_rows(reader_timings),
    )
    print_table("Looking at a watched source, in processor time", ["Source", "Result"], watch_rows)


def _measure_watching(
    library_path: Path, work_directory: Path, source_directory: Path
) -> list[tuple[str, str]]:
    """Return table rows with the median CPU time of a sync pass over a watched directory and mbox."""
    mbox_path = work_directory / "watched.mbox"
    run_nbdesk(library_path, "export", "", mbox_path, "--replace")

    def append_message(index: int) -> None:
        with mbox_path.open("a") as file:
            file.write(f"From a@example.org Mon Oct  5 10:00:00 2026\nSubject: Number {index}\n\nHello.\n\n")

    rows = []
    for name, source_path, modify_source in (
        ("SpamAssassin's files, unchanged", source_directory, bool),
        ("The same mail as one mbox, unchanged", mbox_path, bool),
        ("That mbox, with one new message", mbox_path, append_message),
    ):
        remove_library(library_path)
        run_nbdesk(library_path, "import", source_path, "--watch")
        cpu_seconds = []
        with Library(library_path) as library:
            for index in range(5):
                modify_source(index)
                start_time = time.process_time()
                (sync_result,) = sync_sources(
                    library, list_live_sources(library), CredentialStore(), Progress()
                )
                cpu_seconds.append(time.process_time() - start_time)
                assert sync_result.import_summary.imported == (modify_source is append_message), sync_result
        rows.append((name, f"{statistics.median(cpu_seconds) * 1000:.0f} ms"))
    return rows
