"""Loading of labelled corpora in arrival order, for the accuracy benchmarks."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nbdesk.mailboxes.file_walk import MailFile, walk_files
from nbdesk.mailboxes.folders.folder_paths import infer_folder_label
from nbdesk.mailboxes.items import RawMessage
from nbdesk.mailboxes.readers.dispatch import read_mail_file

STANDARD_CORPORA = {
    "spamassassin": "spamassassin",
    "trec06p": "trec06p",
    "enron1": "enron-spam/enron1",
    "enron2": "enron-spam/enron2",
    "enron3": "enron-spam/enron3",
}
"""The relative directory of each corpus, by name."""
RECENT_CORPORA = {"erofs": "lists/erofs", "nvdimm": "lists/nvdimm"}
"""Reported with the standard corpora, but excluded from their means."""


@dataclass(frozen=True)
class Corpus:
    """Labelled messages in arrival order."""

    name: str
    files: list[Path]
    """One file per message, named by its corpus index."""
    is_spam: np.ndarray

    def __len__(self) -> int:
        return len(self.files)

    def take_first(self, count: int) -> Corpus:
        """Return a corpus of the first `count` messages."""
        return Corpus(self.name, self.files[:count], self.is_spam[:count])

    def split_indices(self, block_count: int) -> list[np.ndarray]:
        """Return the corpus indices in `block_count` consecutive blocks of nearly equal size."""
        return np.array_split(np.arange(len(self)), block_count)


def downsample_class(is_spam: np.ndarray, rare_is_spam: bool, fraction: float, seed: int) -> np.ndarray:
    """Return the sorted indices that remain when the rare class is sampled to `fraction` of the total."""
    rare, common = np.flatnonzero(is_spam == rare_is_spam), np.flatnonzero(is_spam != rare_is_spam)
    rare_count = max(1, round(len(common) * fraction / (1 - fraction)))
    return np.sort(np.concatenate([common, np.random.default_rng(seed).permutation(rare)[:rare_count]]))


def find_corpora(directory: Path) -> dict[str, Path]:
    """Return the known corpora under `directory`, by name. If there are none, it is itself the corpus."""
    paths = {name: directory / path for name, path in (STANDARD_CORPORA | RECENT_CORPORA).items()}
    return {name: path for name, path in paths.items() if path.is_dir()} or {directory.name: directory}


def load_corpus(name: str, source_directory: Path, work_directory: Path, ham_fraction: float = 1.0) -> Corpus:
    """Copy a corpus to `work_directory`, without duplicates and with file names that do not leak labels.

    Each ham message is kept with probability `ham_fraction`.
    """
    rng, seen_messages = random.Random(0), set()
    files: list[Path] = []
    labels = []
    for raw, is_spam in _read_messages(source_directory):
        if raw not in seen_messages and (is_spam or rng.random() < ham_fraction):
            files.append(work_directory / f"{len(files):07}.eml")
            files[-1].write_bytes(raw)
            labels.append(is_spam)
        seen_messages.add(raw)
    if len(set(labels)) < 2:
        raise SystemExit(f"{source_directory} needs a folder of spam and a folder of ham.")
    return Corpus(name, files, np.array(labels))


def _read_messages(directory: Path) -> list[tuple[bytes, bool]]:
    """Return (raw, is_spam) pairs in arrival order or, for an unknown layout, in a fixed random order."""
    if (index_path := directory / "full" / "index").exists():
        lines = (line.split() for line in index_path.read_text().splitlines())
        entries = [(index_path.parent / path, label == "spam") for label, path in lines]
        return [(path.read_bytes(), is_spam) for path, is_spam in entries if path.exists()]
    if directory.name.startswith("enron"):
        paths = sorted(directory.glob("*am/*.txt"), key=lambda path: path.name)
        return [(path.read_bytes().replace(b"\n", b"\n\n", 1), path.parent.name == "spam") for path in paths]
    if directory.parent.name == "lists":
        paths = sorted(directory.glob("*am/*.eml"), key=lambda path: path.name)
        return [(path.read_bytes(), path.parent.name == "spam") for path in paths]
    files = sorted(
        (file for file in walk_files(directory) if isinstance(file, MailFile)), key=lambda file: file.path
    )
    items = (item for file in files for item in read_mail_file(file) if isinstance(item, RawMessage))
    messages = [(item.raw, label == "spam") for item in items if (label := infer_folder_label(item.folder))]
    random.Random(0).shuffle(messages)
    return messages
