"""Entries of a mail client's directory that contain no mail and are excluded from the directory walk."""

import re
from collections.abc import Set
from pathlib import Path

PROGRAM_DATA_REASON = "It is a mail program's own data, not mail."
_THUNDERBIRD_MAIL_DIRECTORIES = {"Mail", "ImapMail"}


def find_excluded_names(directory: Path, names: Set[str]) -> Set[str]:
    """Return the entry `names` in `directory` that are settings, caches, indexes, news or feeds."""
    if "prefs.js" in names and (names & _THUNDERBIRD_MAIL_DIRECTORIES or "times.json" in names):
        return {
            name
            for name in names - _THUNDERBIRD_MAIL_DIRECTORIES
            if not _is_mail_in_profile(directory / name)
        }
    if "profiles.ini" in names:
        return names & {"profiles.ini", "installs.ini", "Crash Reports", "Pending Pings", "Profile Groups"}
    if directory.name == "Mail" and directory.with_name("prefs.js").exists():
        return {name for name in names if re.fullmatch(r"Feeds(?:-\d+)?", name)}
    if "descmap.pce" in names:  # Eudora stores attachments separately from their messages.
        return {name for name in names if name.lower() in ("attach", "embedded")}
    if re.fullmatch(r"V\d+", directory.name):  # Apple Mail
        return names & {"MailData"}
    return names & {".notmuch", ".compact-temp"} | {
        name for name in names if _is_compaction_copy(name, names)
    }


def _is_compaction_copy(name: str, sibling_names: Set[str]) -> bool:
    """Return whether `name` is a temporary copy that Thunderbird makes of a folder in `sibling_names`."""
    if not name.endswith((".compacting", ".compacted", ".original")):
        return False
    folder = name.rpartition(".")[0]
    return folder in sibling_names or f"{folder}.msf" in sibling_names


def _is_mail_in_profile(path: Path) -> bool:
    """Return whether `path`, an entry of a Thunderbird profile, contains mail.

    An account can use any directory, so this looks for the .msf file that accompanies each folder.
    """
    if path.suffix.lower() in (".eml", ".mbox"):
        return True
    return path.name != "News" and any(any(path.glob(pattern)) for pattern in ("*.msf", "*/*.msf"))
