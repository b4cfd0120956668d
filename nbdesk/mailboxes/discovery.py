"""Discovery of local Thunderbird, Apple Mail, Evolution, KMail and Maildir mailboxes at default paths."""

import configparser
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from nbdesk.mail.mime.envelope import measure_headers
from nbdesk.mailboxes.file_walk import MailFile, walk_files
from nbdesk.mailboxes.readers import non_mail_files

# Bounds the time spent in a large directory that contains no mail.
_MAX_PROBED_FILE_COUNT = 2000
_HEAD_BYTES = 8192
_THUNDERBIRD_DIRECTORIES = (
    ".thunderbird",
    ".mozilla-thunderbird",
    "snap/thunderbird/common/.thunderbird",
    "Library/Thunderbird",
)
_THUNDERBIRD_FLATPAK_IDS = (
    "org.mozilla.thunderbird",
    "org.mozilla.thunderbird_esr",
    "org.mozilla.Thunderbird",
    "net.thunderbird.Thunderbird",
)
_APPLE_MAIL_DIRECTORY = "Library/Mail"
_MAILDIR_NAMES = ("Maildir", ".maildir", "Mail", "mail", ".mail")


@dataclass(frozen=True)
class DiscoveredMailbox:
    """A mail client's local mail store that can be imported."""

    program: str
    name: str
    """Distinguishes it from other mailboxes of the same `program`."""
    path: Path
    """The path to import."""


def find_mailboxes() -> list[DiscoveredMailbox]:
    """Return the readable local mailboxes that contain mail, without duplicates."""
    home = Path.home()
    mailboxes: list[DiscoveredMailbox] = []
    for candidate in (
        *_find_thunderbird_profiles(home),
        *_find_apple_mail_stores(home),
        *_find_maildirs(home),
    ):
        with suppress(OSError):
            is_duplicate = any(candidate.path.samefile(mailbox.path) for mailbox in mailboxes)
            if not is_duplicate and _contains_mail(candidate.path):
                mailboxes.append(candidate)
    return mailboxes


def is_apple_mail_denied() -> bool:
    """Return whether listing ~/Library/Mail is denied, as it is on macOS without Full Disk Access."""
    try:
        os.scandir(Path.home() / _APPLE_MAIL_DIRECTORY).close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def get_mailbox_name(path: Path) -> str:
    """Return the display name for `path`: its base name, without a Thunderbird profile's random prefix."""
    with suppress(OSError):
        (path / "prefs.js").stat()
        return f"Thunderbird ({path.name.partition('.')[2] or path.name})"
    return path.name or str(path)


def _get_environment_path(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def _glob_sorted(directory: Path, pattern: str) -> list[Path]:
    with suppress(OSError):
        return sorted(directory.glob(pattern))
    return []


def _find_thunderbird_profiles(home: Path) -> Iterator[DiscoveredMailbox]:
    """Yield the profiles that are listed in each profiles.ini."""
    for root in (
        *(home / relative_path for relative_path in _THUNDERBIRD_DIRECTORIES),
        *(
            home / ".var/app" / app_id / directory
            for app_id in _THUNDERBIRD_FLATPAK_IDS
            for directory in (".thunderbird", "config/thunderbird")
        ),
        _get_environment_path("XDG_CONFIG_HOME", home / ".config") / "thunderbird",
        _get_environment_path("APPDATA", home / "AppData/Roaming") / "Thunderbird",
    ):
        profiles = configparser.ConfigParser(interpolation=None, strict=False)
        # Sections before a malformed line are still parsed.
        with suppress(OSError, configparser.Error):
            profiles.read_string((root / "profiles.ini").read_text("utf-8-sig", errors="replace"))
        for section in profiles.values():
            if (profile_path := section.get("Path")) and "\0" not in profile_path:
                path = root / profile_path  # An absolute `profile_path` replaces `root`.
                yield DiscoveredMailbox("Thunderbird", section.get("Name") or path.name, path)


def _find_apple_mail_stores(home: Path) -> Iterator[DiscoveredMailbox]:
    versions = [
        path for path in _glob_sorted(home / _APPLE_MAIL_DIRECTORY, "V*") if re.fullmatch(r"V\d+", path.name)
    ]
    if versions:
        # A macOS upgrade may leave the previous version's directory behind.
        yield DiscoveredMailbox(
            "Apple Mail", "All accounts", max(versions, key=lambda path: int(path.name[1:]))
        )


def _find_maildirs(home: Path) -> Iterator[DiscoveredMailbox]:
    data_home = _get_environment_path("XDG_DATA_HOME", home / ".local/share")
    for directory in (data_home, home / ".var/app/org.gnome.Evolution/data"):
        yield DiscoveredMailbox("Evolution", "On This Computer", directory / "evolution/mail/local")
    for directory in (data_home, home / ".var/app/org.kde.kontact/data"):
        for path in (directory / "local-mail", *_glob_sorted(directory, "akonadi_maildir_resource_*")):
            yield DiscoveredMailbox("KMail", "Local Folders", path)
    for path in (
        _get_environment_path("MAILDIR", home / "Maildir"),
        *(home / name for name in _MAILDIR_NAMES),
    ):
        yield DiscoveredMailbox("Maildir", path.name, path)


def _contains_mail(path: Path) -> bool:
    files = (item for item in islice(walk_files(path), _MAX_PROBED_FILE_COUNT) if isinstance(item, MailFile))
    return any(_is_mail_file(Path(file.path)) for file in files if file.size)


def _is_mail_file(path: Path) -> bool:
    # Apple Mail's attachments sort before its messages and may exceed _MAX_PROBED_FILE_COUNT.
    if path.suffix == ".emlx" or re.search(r"\.mbox/.*/Attachments/\d+/", path.as_posix()):
        return True
    if non_mail_files.get_skip_reason(path.as_posix()):
        return False
    with suppress(OSError), path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        return measure_headers(head.partition(b"\n")[2] if head.startswith(b"From ") else head) > 0
    return False
