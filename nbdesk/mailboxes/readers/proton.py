"""Folder lookup for a Proton Mail export, which has ID.eml, ID.metadata.json and one labels.json."""

from functools import lru_cache

import msgspec

from nbdesk.mailboxes.folders.folder_paths import sanitize_level_name
from nbdesk.mailboxes.sidecar_files import SidecarReader, get_sibling_path

# Keyed by Proton's fixed label ids, in order of precedence.
_SYSTEM_FOLDERS = {"4": "Spam", "3": "Trash", "0": "Inbox", "6": "Archive", "7": "Sent", "8": "Drafts"}
_SYSTEM_FOLDERS |= {"9": "Outbox", "12": "Scheduled", "16": "Snoozed"}
_AGGREGATE_FOLDERS = {"2": "Sent", "1": "Drafts"}
"""These labels also apply to sent messages and drafts that were moved to another folder."""
_FOLDER_TYPE = 3
"""The `Type` of a user-defined folder, as opposed to a label."""


class _MessageMetadata(msgspec.Struct):
    LabelIDs: list[str | int]


class _Label(msgspec.Struct):
    ID: str | int
    Name: str = ""
    Path: str = ""
    Type: int = _FOLDER_TYPE


class _Envelope[T](msgspec.Struct):
    Payload: T


def _decode_payload[T](content: bytes, payload_type: type[T]) -> T | None:
    try:
        return msgspec.json.decode(content, type=_Envelope[payload_type]).Payload  # type: ignore[valid-type]
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return None


@lru_cache(maxsize=1)
def _parse_user_folders(labels_json: bytes) -> dict[str, str]:
    """Return the paths of the user-defined folders in `labels_json`, by label id."""
    return {
        str(label.ID): "/".join(filter(None, map(sanitize_level_name, (label.Path or label.Name).split("/"))))
        for label in _decode_payload(labels_json, list[_Label]) or ()
        if label.Type == _FOLDER_TYPE and str(label.ID) not in ("1", "2", "5", "10", "15")
    }


def find_subfolder(path: str, read_sidecar: SidecarReader) -> str:
    """Return the folder of the message at `path`, or "" if it is not part of a Proton Mail export."""
    metadata = path.endswith(".eml") and read_sidecar(f"{path[:-4]}.metadata.json")
    if not metadata or not (message := _decode_payload(metadata, _MessageMetadata)):
        return ""
    label_ids = set(map(str, message.LabelIDs))

    def find_first_folder(folders: dict[str, str]) -> str:
        return next((name for label_id, name in folders.items() if label_id in label_ids), "")

    return (
        find_first_folder(_SYSTEM_FOLDERS)
        or find_first_folder(_parse_user_folders(read_sidecar(get_sibling_path(path, "labels.json"))))
        or find_first_folder(_AGGREGATE_FOLDERS)
        or "All Mail"
    )
