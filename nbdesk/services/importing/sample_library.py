"""The sample mailbox, which is imported into a separate library."""

from importlib.resources import files
from pathlib import Path

from nbdesk.core.paths import get_data_directory
from nbdesk.library.library import Library
from nbdesk.services.importing.file_import import import_paths

SAMPLE_DIRECTORY = Path(str(files("nbdesk.resources"))) / "sample"


def get_sample_library_path() -> Path:
    # The name differs from "Sample mailbox.nbdesk", which may exist and hold the labelled sample of 0.1.0.
    return (get_data_directory() / "Sample mail.nbdesk").resolve()


def ensure_sample_imported(library: Library) -> None:
    """Import the sample mailbox if `library` has no source, or if its first source's import is unfinished."""
    sources = library.snapshot.contents.sources
    if not sources or not sources[0].import_summary.finished:
        import_paths(library, [SAMPLE_DIRECTORY])
