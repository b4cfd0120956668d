"""Removal of a source and of the messages that are in no other source."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nbdesk.core.enums import Label
from nbdesk.core.progress import Progress
from nbdesk.library.contents import UNSUBSCRIBED_KEY
from nbdesk.library.library import Library
from nbdesk.library.maintenance.tasks import COMPACTION_DUE_KEY, run_maintenance
from nbdesk.mail.headers import make_sender_key
from nbdesk.network.auth import keyring_store
from nbdesk.services.accounts import account_registry
from nbdesk.storage import derived, full_text, label_log, messages, settings, sources, upgrade_backups
from nbdesk.storage.database import Connection

logger = logging.getLogger(__name__)

MAX_IMMEDIATE_COMPACTION_BYTES = 100 << 20
"""Rewriting a larger library file takes seconds, so its compaction may be deferred."""


@dataclass(frozen=True)
class RemovalPreview:
    """The counts of the messages and labels that removing a source deletes."""

    message_count: int
    spam_count: int
    ham_count: int
    accepted_count: int
    backup_paths: tuple[Path, ...] = ()
    """The library's upgrade backups, which may hold the source's mail."""


def preview_removal(library: Library, source_id: int) -> RemovalPreview:
    """Return what `remove_source` would delete for `source_id`."""
    snapshot = library.refresh_snapshot()
    with library.read() as connection:
        is_exclusive = snapshot.message_rows.mask_ids(
            sources.find_exclusive_message_ids(connection, source_id)
        )
    labels = snapshot.labels
    trusted_classes = labels.classes[is_exclusive & labels.is_trusted]
    is_accepted = is_exclusive & ~labels.is_trusted & ~snapshot.is_unlabelled
    return RemovalPreview(
        int(is_exclusive.sum()),
        int((trusted_classes == Label.SPAM).sum()),
        int((trusted_classes == Label.HAM).sum()),
        int(is_accepted.sum()),
        tuple(upgrade_backups.find_backups(library.path)),
    )


def remove_source(
    library: Library, source_id: int, progress: Progress, backup_paths: Iterable[Path] = ()
) -> None:
    """Delete the source permanently. After compaction, the file holds no data derived from its messages.

    `backup_paths` are the upgrade backups that the user agreed to delete. They are deleted first, so that an
    interrupted removal can be repeated.
    """
    progress.begin_stage("Removing the mail")
    with account_registry.lock_source(library, source_id, progress) as source:
        upgrade_backups.delete_backups(library.path, backup_paths)
        if source.is_account:
            keyring_store.delete_password(source.imap.account)
        _delete_source_data(library, source_id)
    logger.info("Source removed: source_id=%s", source_id)
    if not library.options.defer_compaction or library.path.stat().st_size <= MAX_IMMEDIATE_COMPACTION_BYTES:
        run_maintenance(library, progress)


def _delete_source_data(library: Library, source_id: int) -> None:
    with library.write_and_refresh() as connection:
        message_ids = sources.find_exclusive_message_ids(connection, source_id)
        messages.delete_messages(connection, message_ids)
        sources.delete_source(connection, source_id)
        full_text.drop_source_index(connection, source_id)
        label_log.delete_empty_batches(connection)
        _prune_unsubscribe_requests(connection)
        settings.write_setting(connection, COMPACTION_DUE_KEY, True)
        if len(message_ids):
            # The saved model is stored under id 0.
            derived.delete_blobs_containing(connection, np.sort(np.append(message_ids, 0)))


def _prune_unsubscribe_requests(connection: Connection) -> None:
    """Delete the unsubscribe requests of the senders that have no message left."""
    if requests := settings.read_setting(connection, UNSUBSCRIBED_KEY, {}):
        summaries = messages.read_summaries(connection, messages.read_dates_after(connection, 0).ids).values()
        sender_keys = {make_sender_key(summary.sender_address, summary.list_id) for summary in summaries}
        settings.write_setting(
            connection,
            UNSUBSCRIBED_KEY,
            {key: request for key, request in requests.items() if key in sender_keys},
        )
