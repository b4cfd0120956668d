"""The default location and the file suffix of a library."""

from pathlib import Path

import platformdirs

LIBRARY_SUFFIX = ".nbdesk"


def get_data_directory() -> Path:
    return platformdirs.user_data_path("nbdesk", appauthor=False)


def get_default_library_path() -> Path:
    return get_data_directory() / "My mail.nbdesk"
