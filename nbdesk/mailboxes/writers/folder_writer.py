"""Export of mailboxes with their folder hierarchy."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from nbdesk.mailboxes.writers.folder_layout import ExportFolder, plan_layout
from nbdesk.mailboxes.writers.mailbox_writers import ExportMessage, MailFormat, write_atomically, write_folder


def write_folders(
    mail_format: MailFormat,
    destination: Path,
    messages_by_folder: Mapping[ExportFolder, Iterable[ExportMessage]],
    replace: bool = False,
) -> int:
    """Write `messages_by_folder` to the new directory `destination`. Return the sum of the folder sizes."""
    message_count = 0
    with write_atomically(destination, replace) as staging_path:
        staging_path.mkdir()
        for directory, paths in plan_layout(mail_format, messages_by_folder).items():
            root = staging_path / directory
            for folder, path in paths.items():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                message_count += write_folder(mail_format, root / path, messages_by_folder[folder])
            if mail_format == "maildir":
                write_folder(mail_format, root, ())  # The Inbox, even if the source had none.
                # Many mail clients show only subscribed folders.
                (root / "subscriptions").write_text(
                    "".join(f"{path[1:]}\n" for path in paths.values() if path)
                )
            elif mail_format == "mbox":
                for sbd_directory in list(root.rglob("*.sbd")):
                    sbd_directory.with_suffix("").touch()  # Thunderbird ignores an .sbd without its mbox.
    return message_count
