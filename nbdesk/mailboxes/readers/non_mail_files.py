"""Detection of non-mail files in a mailbox, such as indexes, attachments and READMEs."""

import re

from nbdesk.mailboxes.excluded_directories import PROGRAM_DATA_REASON
from nbdesk.mailboxes.file_walk import UNDELIVERED_REASON
from nbdesk.mailboxes.readers.file_entry import FileEntry

NOT_MAIL_REASON = "It is not mail."
OLM_ATTACHMENTS_DIRECTORY = "com.microsoft.__Attachments"

_MACOS_REASON = "It is a macOS bookkeeping file."
_INDEX_REASON = "It is a mail program's index."
_APPLE_REASON = "It is an attachment that Apple Mail keeps apart."
_OUTLOOK_REASON = "It is an attachment, which is read with its message."
_PROTON_REASON = "It is a side file, which is read with its message."
_ZIMBRA_REASON = "It is an appointment, task or contact from Zimbra, not mail."
_COMPACTION_REASON = "It is a copy that Thunderbird makes while it compacts a folder."
_REASON_BY_SUFFIX = {
    **dict.fromkeys(("compacting", "compacted"), _COMPACTION_REASON),
    "mailsignature": PROGRAM_DATA_REASON,
    "ds_store": _MACOS_REASON,
    "emlxpart": _APPLE_REASON,
    **dict.fromkeys(("msf", "wdseml", "mozeml", "msmessagestore", "tbi", "tbn"), _INDEX_REASON),
    "rss": "It is an item of a news feed, not mail.",
    **dict.fromkeys(("nbdesk", "nbdesk-wal", "nbdesk-shm"), "It is an nbdesk library. Open it instead."),
    **dict.fromkeys(("xls", "xlsx", "ods", "numbers"), "It is a workbook. Save it as CSV and import that."),
    **dict.fromkeys(("docx", "pptx", "odt", "odp", "epub", "jar", "xpi", "apk", "pages"), NOT_MAIL_REASON),
    **dict.fromkeys(("7z", "rar"), "This kind of archive is not supported. Unpack it first."),
}
_SKIPPED_PATH = re.compile(
    r"/(?:(__MACOSX/|\._[^/]*$)|(Attachments/\d+/[\d.]+/)|(dovecot[.-](?:index|list|uid|key|mailbox)[^/]*$)"
    r"|(tmp/\d{9,}\.[^/.]+\.[^/]+$(?<!\.eml))"
    r"|(nstmp(?:-\d+)?$|(?:ImapMail|Mail/[^/]+)/(?:[^/]+/){0,20}[^/]+\.original$)"
    r"|(cache2/(?:entries|doomed)/)"
    rf"|({re.escape(OLM_ATTACHMENTS_DIRECTORY)}/)|(\d{{10}}-[^/]*\.(?:appt|task|contact)$))"
)
_PATH_REASONS = (
    _MACOS_REASON,
    _APPLE_REASON,
    _INDEX_REASON,
    UNDELIVERED_REASON,
    _COMPACTION_REASON,
    PROGRAM_DATA_REASON,
    _OUTLOOK_REASON,
    _ZIMBRA_REASON,
)
"""The reason for each capture group of `_SKIPPED_PATH`."""
_AUXILIARY_FILE_NAME = re.compile(
    r"(?i)\..*|(?:read_?me|licen[cs]e|copying|dovecot|courier)(?:\b|_|imap).*"
    r"|(?:summary|index|labels?|cmds|notice|authors|changelog|changes|manifest|makefile|(?:md5|sha\d*)sums?"
    r"|subscriptions|maildirsize|maildirfolder|table_of_contents|lock|pkcs11|sitesecurityservicestate"
    r"|alternateservices|securitypreloadstate|revocations|serviceworker|enumerate_devices)(?:\.txt)?"
)
_NON_MAIL_DIRECTORY = re.compile(
    r"/(?:Takeout|\.git|crashes|datareporting|saved-telemetry-pings|cache2|storage/permanent)/"
)
_STRUCTURED_DATA = re.compile(rb'\s*(?:\[?\s*\{\s*"|<\?xml|%PDF-|\{\\rtf|BEGIN:V|// <!-- <mdb)')


def get_skip_reason(path: str) -> str:
    """Return the reason to skip the "/"-joined `path` regardless of its content, or ""."""
    if match := _SKIPPED_PATH.search("/" + path):
        return _PATH_REASONS[(match.lastindex or 1) - 1]
    if path.endswith(".metadata.json"):
        return _PROTON_REASON
    return _REASON_BY_SUFFIX.get(path.rpartition(".")[2].lower(), "")


def is_auxiliary_file(entry: FileEntry) -> bool:
    """Return whether the headerless text `entry` is documentation, an index or application data.

    Such a file must not be imported as a message of a data set.
    """
    return bool(
        _AUXILIARY_FILE_NAME.fullmatch(entry.name)
        or _NON_MAIL_DIRECTORY.search(f"/{entry.folder}/")
        or _STRUCTURED_DATA.match(entry.head)
    )
