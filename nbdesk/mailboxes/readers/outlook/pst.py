"""The reader for Outlook's .pst and .ost files, based on libpff."""

from collections.abc import Iterator
from typing import IO, Any

from nbdesk.mail import limits
from nbdesk.mail.containers import outlook_item
from nbdesk.mail.containers.outlook_item import PropertyId
from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mailboxes.readers.file_entry import FileEntry, ItemIterator
from nbdesk.mailboxes.readers.outlook.pst_embedded import read_embedded_message
from nbdesk.mailboxes.readers.outlook.pst_nodes import NodeDatabase

_TAGS = frozenset(PropertyId)


def is_pst(entry: FileEntry) -> bool:
    """Return whether `entry` has the signature of a .pst or .ost file."""
    return entry.head.startswith(b"!BDN")


def _read_properties(record: Any) -> outlook_item.Properties:
    if record is None:
        raise UnreadableMessageError(limits.CORRUPT_REASON)
    return {
        entry.entry_type: (entry.value_type, entry.data or b"")
        for entry in record.entries
        if entry.entry_type in _TAGS
    }


def _read_attachments(
    stream: IO[bytes], message: Any
) -> Iterator[tuple[outlook_item.Properties, outlook_item.OutlookItem | None]]:
    """Yield the properties and the embedded message, if any, of each attachment of `message`.

    An unreadable embedded message is replaced by one that states the reason.
    """
    database = None
    for index in range(message.number_of_attachments):
        attachment = message.get_attachment(index)
        properties, embedded = _read_properties(attachment.get_record_set(0)), None
        if outlook_item.has_embedded_message(properties):
            try:
                database = database or NodeDatabase(stream)
                embedded = read_embedded_message(database, message.identifier, attachment.identifier)
            except UnreadableMessageError as error:
                embedded = outlook_item.make_text_item(f"[This attached message could not be read. {error}]")
        yield properties, embedded


def _read_item(
    stream: IO[bytes], message: Any, properties: outlook_item.Properties
) -> outlook_item.OutlookItem:
    if not hasattr(message, "recipients"):  # libpff returns a damaged message as a generic item.
        raise UnreadableMessageError(limits.CORRUPT_REASON)
    recipients = message.recipients
    return outlook_item.OutlookItem(
        properties,
        [_read_properties(record) for record in recipients.record_sets] if recipients else [],
        list(_read_attachments(stream, message)),
    )


def _read_folder_messages(
    entry: FileEntry, stream: IO[bytes], folder: Any, folder_names: list[str]
) -> ItemIterator:
    """Yield a message or an issue for each item directly in `folder`, whose path is `folder_names`."""
    folder_path = "/".join([entry.mailbox_folder, *folder_names])
    for index in range(folder.number_of_sub_messages):
        position = f"{'/'.join(folder_names)}, message {index + 1}".removeprefix(", ")
        try:
            message = folder.get_sub_message(index)
            properties = _read_properties(message.get_record_set(0))
            if reason := outlook_item.get_skip_reason(properties):
                yield entry.create_skip_issue(reason, position)
                continue
            raw = (
                b""
                if entry.context.count_only
                else outlook_item.render_mime(_read_item(stream, message, properties))
            )
            if len(raw) > limits.MAX_MESSAGE_BYTES:
                raise UnreadableMessageError(limits.TOO_LARGE_REASON)
            yield entry.create_message(raw, folder_path, position)
        except Exception as error:  # A damaged message must not abort the folder.
            yield entry.create_failure_issue(error, position)


def _read_tree(entry: FileEntry, stream: IO[bytes], root: Any, top_folder_id: int) -> ItemIterator:
    """Yield the items of all folders under `root`. Folder paths start below `top_folder_id`."""
    pending_folders: list[tuple[Any, list[str]]] = [(root, [])]
    visited_ids = set()
    while pending_folders:
        folder, folder_names = pending_folders.pop()
        try:
            # A search folder lists messages stored elsewhere, and is not of libpff's folder type.
            if folder.identifier in visited_ids or not hasattr(folder, "sub_folders"):
                continue
            visited_ids.add(folder.identifier)
            for child in reversed(list(folder.sub_folders)):
                name = getattr(child, "name", None) or "Unnamed"
                is_top = child.identifier == top_folder_id or name == "IPM_SUBTREE"  # Its name in an .ost.
                pending_folders.append((child, [] if is_top else [*folder_names, name.replace("/", "-")]))
            yield from _read_folder_messages(entry, stream, folder, folder_names)
        except OSError as error:
            yield entry.create_failure_issue(error, "/".join(folder_names))


def read_pst(entry: FileEntry) -> ItemIterator:
    """Yield the messages in `entry`, and an issue for each item that is skipped or damaged."""
    import pypff

    pst_file, stream = pypff.file(), entry.open_seekable()
    pst_file.open_file_object(stream)
    try:
        if pst_file.message_store is None or pst_file.root_folder is None:
            raise UnreadableMessageError(limits.CORRUPT_REASON)
        # "Top of Personal Folders" is an internal folder that Outlook hides.
        top_folder_id = _read_properties(pst_file.message_store.get_record_set(0)).get(
            PropertyId.TOP_FOLDER, (0, b"")
        )[1][-4:]
        yield from _read_tree(entry, stream, pst_file.root_folder, int.from_bytes(top_folder_id, "little"))
    finally:
        pst_file.close()
