"""The rate of phishing warnings on ham and on spam.

    python -m tests.benchmarks.forgery DIRECTORY [CORPUS ...] [--show ham|spam]

DIRECTORY holds the unpacked corpora. Each is imported without labels, with its ham in the Inbox and its spam
in Junk. With --one-folder NAME, all messages are in the folder NAME.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from nbdesk.library.library import Library
from nbdesk.phishing.warning import MailWarning, WarningKind
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.reading.message_loading import load_message, load_summaries
from nbdesk.services.training.service import TrainingService

DEFAULT_CORPORA = ("spamassassin", "lists/erofs", "lists/nvdimm", "trec06p", "modern")
WARNING_TYPES = get_args(WarningKind)


def list_message_files(source_directory: Path) -> list[tuple[Path, str]]:
    """Return each message file of a corpus with its subset, such as "spam" or "hard_ham"."""
    if (index_path := source_directory / "full" / "index").exists():
        lines = map(str.split, index_path.read_text().splitlines())
        return [
            (index_path.parent / path, subset)
            for subset, path in lines
            if (index_path.parent / path).exists()
        ]
    return [(path, path.parent.name) for path in sorted(source_directory.glob("*/*"))]


def get_class_name(subset: str) -> str:
    return "spam" if "spam" in subset else "ham"


def iter_warnings(
    source_directory: Path, work_directory: Path, single_folder: str | None
) -> Iterator[tuple[Path, str, Sequence[MailWarning]]]:
    """Import a corpus, and yield the file, subset and warnings of each imported message."""
    files = list_message_files(source_directory)
    for file_index, (path, subset) in enumerate(files):
        directory = (
            work_directory
            / "mail"
            / (single_folder or ("Junk" if get_class_name(subset) == "spam" else "Inbox"))
        )
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{file_index}.eml").write_bytes(path.read_bytes())
    with Library(work_directory / "benchmark.nbdesk") as library:
        import_paths(library, [work_directory / "mail"], ImportOptions())
        snapshot = TrainingService(library).train()
        suspicious_ids = set(snapshot.ids[snapshot.has_warning].tolist())
        for message_id, summary in load_summaries(library, snapshot.ids).items():
            warnings: Sequence[MailWarning] = ()
            if message_id in suspicious_ids:
                warnings = snapshot.compute_warnings(load_message(library, message_id).message)
                assert warnings
            yield *files[int(Path(summary.path).stem)], warnings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("corpora", nargs="*", default=DEFAULT_CORPORA)
    parser.add_argument("--one-folder", metavar="NAME")
    parser.add_argument("--show", choices=("ham", "spam"), help="print each warning about this class")
    arguments = parser.parse_args()
    columns = ["Mail", "Messages", "With a warning", *WARNING_TYPES]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for name in arguments.corpora:
        counts_by_group: dict[str, Counter[str]] = defaultdict(Counter)
        with tempfile.TemporaryDirectory() as work_directory:
            for path, subset, warnings in iter_warnings(
                arguments.directory / name, Path(work_directory), arguments.one_folder
            ):
                for group in {get_class_name(subset), *[subset] * (subset == "hard_ham")}:
                    counts_by_group[group].update(
                        ["all", *["any"] * bool(warnings), *{warning.kind for warning in warnings}]
                    )
                if warnings and get_class_name(subset) == arguments.show:
                    print(path.name, *(warning.detail_text for warning in warnings))
        for group, group_counts in sorted(counts_by_group.items()):
            total_cell = f"{group_counts['any']:,} ({group_counts['any'] / group_counts['all']:.2%})"
            type_cells = " | ".join(f"{group_counts[warning_type]:,}" for warning_type in WARNING_TYPES)
            print(f"| {name}, {group} | {group_counts['all']:,} | {total_cell} | {type_cells} |", flush=True)


if __name__ == "__main__":
    main()
