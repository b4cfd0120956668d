"""A source of mail and the summary of its latest import."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nbdesk.core.enums import FolderRole
from nbdesk.records.source_settings import AccountSettings, SourceSettings


@dataclass(frozen=True)
class ImportSummary:
    """The message counts of an import. The attribute names are JSON keys, in storage and in CLI output."""

    imported: int = 0
    duplicates: int = 0
    skipped: int = 0
    failed: int = 0
    finished: bool = False

    @property
    def found(self) -> int:
        """The total number of messages that the import encountered."""
        return self.imported + self.duplicates + self.skipped + self.failed

    def __add__(self, other: ImportSummary) -> ImportSummary:
        return ImportSummary(
            self.imported + other.imported,
            self.duplicates + other.duplicates,
            self.skipped + other.skipped,
            self.failed + other.failed,
            self.finished and other.finished,
        )


@dataclass(frozen=True)
class Source:
    """A file, directory or IMAP account from which mail was imported."""

    id: int
    path: str
    name: str
    settings: SourceSettings
    import_summary: ImportSummary
    """The summary of the latest import."""
    folders: Mapping[int, str]
    """Folder names by folder id."""
    role_overrides: Mapping[int, FolderRole] = field(default_factory=dict)
    """The roles that the user has assigned, by folder id."""

    @property
    def is_account(self) -> bool:
        return self.settings.imap is not None

    @property
    def imap(self) -> AccountSettings:
        """The IMAP settings. Requires `is_account`."""
        assert self.settings.imap, f"Source has no IMAP settings: source_id={self.id}"
        return self.settings.imap

    @property
    def is_watched(self) -> bool:
        return self.settings.watch
