"""The SQLAlchemy tables of a library. Their SQL names are part of the file format.

The primary data is the raw messages, their sources, the label log and the settings. The tables under "Derived
data" can be dropped at any time, and are then rebuilt from the primary data.
"""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

metadata = MetaData()


def _create_id_column() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _create_parent_column(
    name: str, parent_table: str, *, index: bool = False, primary_key: bool = False
) -> Column[int]:
    """Return a foreign key column to `parent_table`. The row is deleted with its parent."""
    foreign_key = ForeignKey(f"{parent_table}.id", ondelete="CASCADE")
    return Column(name, Integer, foreign_key, nullable=False, index=index, primary_key=primary_key)


# Messages. Ids are never reused, so an id in a script or a stale index cannot refer to another message.

# One row per distinct message, with its summary and metadata.
messages_table = Table(
    "messages",
    metadata,
    _create_id_column(),
    # Fingerprints are random, so each batch would rewrite every page of a plain index on them. New rows have
    # `settled` false, which keeps them together at the start of the index. They are merged with the rest many
    # batches at a time.
    Column("settled", Boolean, nullable=False),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("date", Integer),
    Column("sender_name", Text, nullable=False),
    Column("sender_address", Text, nullable=False),
    Column("list_id", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("attachments", Integer, nullable=False),
    # Derived: the fields of `nbdesk.library.parser_pool.message_metadata.MessageMetadata`, in order.
    Column("traits_version", Integer, nullable=False, server_default=text("0")),
    Column("size", Integer, nullable=False, server_default=text("0")),
    Column("signs", Integer, nullable=False, server_default=text("0")),
    Column("list_title", Text, nullable=False, server_default=text("''")),
    # 1 once any source has reported it as read, 0 if one has reported it as unread, and otherwise -1.
    Column("opened", Integer, nullable=False, server_default=text("-1")),
    Index("traits_versions", "traits_version"),
    Index("fingerprints", "settled", "fingerprint"),
    sqlite_autoincrement=True,
)

# One row per message, with its raw bytes compressed by zstd.
raw_messages_table = Table(
    "originals",
    metadata,
    _create_parent_column("message_id", "messages", primary_key=True),
    Column("packed", LargeBinary, nullable=False),
)

# Sources. Paths are bytes because file names need not be valid text.

# One row per imported file, directory or account. `receipt` is its latest `ImportSummary`.
sources_table = Table(
    "sources",
    metadata,
    _create_id_column(),
    Column("path", LargeBinary, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("settings", JSON, nullable=False, default={}),
    Column("receipt", JSON, nullable=False, default={}),
    sqlite_autoincrement=True,
)

# One row per mail folder of a source.
folders_table = Table(
    "folders",
    metadata,
    _create_id_column(),
    _create_parent_column("source_id", "sources"),
    Column("name", Text, nullable=False),
    UniqueConstraint("source_id", "name"),
)

# One row per `MessageLocation`: a folder that a message is in, or was in last.
locations_table = Table(
    "places",
    metadata,
    _create_id_column(),
    _create_parent_column("message_id", "messages"),
    _create_parent_column("folder_id", "folders"),
    Column("path", LargeBinary, nullable=False),
    # A `LocationOrigin`.
    Column("placement", Integer, nullable=False, server_default=text("0")),
    # The message has left the folder. The row stays until the message is found in a folder other than Trash.
    Column("gone", Boolean, nullable=False, server_default=text("0")),
    UniqueConstraint("message_id", "folder_id"),
)

# One row per `ImportIssue` of a source's latest import. `place` is the position in the file.
import_issues_table = Table(
    "problems",
    metadata,
    _create_id_column(),
    _create_parent_column("source_id", "sources", index=True),
    Column("path", LargeBinary, nullable=False),
    Column("place", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("failed", Boolean, nullable=False),
)

# The label log. It is append-only: undoing a batch sets its `undone` flag.

# One row per undoable operation. `redo_order` is its position in the redo stack, or null.
batches_table = Table(
    "batches",
    metadata,
    _create_id_column(),
    Column("time", Integer, nullable=False),
    Column("origin", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("undone", Boolean, nullable=False, default=False),
    Column("redo_order", Integer),
    Index("undone_batches", "redo_order", sqlite_where=text("undone = 1")),
    sqlite_autoincrement=True,
)

# One row per label that a batch assigned to a message.
label_entries_table = Table(
    "entries",
    metadata,
    _create_id_column(),
    _create_parent_column("batch_id", "batches", index=True),
    _create_parent_column("message_id", "messages", index=True),
    # -1 no label, 0 ham, 1 spam, or the id of a category.
    Column("label", Integer, nullable=False),
    # For a manual label, the message's score immediately before it, in thousandths.
    Column("score_before", Integer),
)

# One row per message that a batch skipped in Review, unskipped, or passed over in a list.
skips_table = Table(
    "skips",
    metadata,
    _create_parent_column("batch_id", "batches", primary_key=True),
    _create_parent_column("message_id", "messages", primary_key=True, index=True),
)

# One row per batch that assigned a role to a folder, overriding the role inferred from its name.
folder_roles_table = Table(
    "roles",
    metadata,
    _create_parent_column("batch_id", "batches", primary_key=True),
    _create_parent_column("folder_id", "folders"),
    Column("role", Text, nullable=False),
)

# One row per sender rule that a batch set. A null label removes the rule.
sender_rules_table = Table(
    "rules",
    metadata,
    _create_parent_column("batch_id", "batches", primary_key=True),
    Column("sender", Text, primary_key=True),
    Column("label", Integer),
)

# One row per category. A removed category keeps its row, so that it can be restored.
categories_table = Table(
    "categories",
    metadata,
    _create_id_column(),
    Column("name", Text, nullable=False),
    Column("removed", Boolean, nullable=False, default=False),
    # The folder that is linked to the category.
    Column("folder_id", Integer, ForeignKey("folders.id", ondelete="SET NULL")),
)

# One row per library-wide setting.
settings_table = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

# Synchronization state. All of it is deleted with its source.

# One row per file of a watched source. See `nbdesk.storage.file_checkpoints.Checkpoint`.
checkpoints_table = Table(
    "checkpoints",
    metadata,
    _create_parent_column("source_id", "sources", primary_key=True),
    Column("path", LargeBinary, primary_key=True),
    Column("size", Integer, nullable=False),
    Column("modified_ns", Integer, nullable=False),
    Column("resume_at", Integer, nullable=False),
    Column("checksum", Integer, nullable=False),
    Column("held_back", Boolean, nullable=False),
    Column("ending", Text, nullable=False),
    sqlite_with_rowid=False,
)

# One row per synchronized IMAP folder. See `nbdesk.storage.imap_uids.SyncCursor`.
sync_cursors_table = Table(
    "bookmarks",
    metadata,
    _create_parent_column("folder_id", "folders", primary_key=True),
    Column("uid_validity", Integer, nullable=False),
    Column("last_uid", Integer, nullable=False),
    Column("unwanted", Integer),
)

# One row per server message that is too large or unreadable, and is not downloaded again.
rejected_uids_table = Table(
    "refused",
    metadata,
    _create_parent_column("folder_id", "folders", primary_key=True),
    Column("uid", Integer, primary_key=True),
)

# One row per Gmail message id. Gmail lists a message in several folders, and this avoids a download for each.
gmail_ids_table = Table(
    "gmail_ids",
    metadata,
    _create_parent_column("source_id", "sources", primary_key=True),
    Column("gmail_id", Text, primary_key=True),
    _create_parent_column("message_id", "messages", index=True),
)

# One row per IMAP folder, fetched or not. See `nbdesk.network.imap.folder_index.FolderIndex`.
folder_indexes_table = Table(
    "folder_indexes",
    metadata,
    _create_parent_column("source_id", "sources", primary_key=True),
    Column("name", Text, primary_key=True),
    Column("uid_validity", Integer, nullable=False),
    Column("last_uid", Integer, nullable=False),
    Column("digests", LargeBinary, nullable=False),
)

# One row per `ServerCopy`: a message in a folder on an IMAP server.
copies_table = Table(
    "copies",
    metadata,
    _create_id_column(),
    _create_parent_column("message_id", "messages", index=True),
    _create_parent_column("folder_id", "folders"),
    # Null from a change of the folder's UIDVALIDITY until the message is seen again.
    Column("uid", Integer),
    UniqueConstraint("folder_id", "uid"),
    sqlite_autoincrement=True,
)

# One row per `Move`. `wanted` is the requested message count, and `journal` describes the step in progress.
moves_table = Table(
    "moves",
    metadata,
    _create_id_column(),
    _create_parent_column("source_id", "sources"),
    Column("time", Integer, nullable=False),
    Column("destination", Text, nullable=False),
    Column("wanted", Integer, nullable=False),
    Column("undone", Boolean, nullable=False, default=False),
    Column("journal", JSON(none_as_null=True)),
    Column("automatic", Boolean, nullable=False, server_default=text("0")),
    Column("purpose", Integer, nullable=False, server_default=text("0")),
    sqlite_autoincrement=True,
)

# One row per copy that a move moved from the folder `origin_id` to the folder `destination_id`.
moved_copies_table = Table(
    "moved",
    metadata,
    _create_id_column(),
    _create_parent_column("move_id", "moves", index=True),
    _create_parent_column("message_id", "messages", index=True),
    # Not a foreign key: the copy's row is deleted when the copy leaves the server.
    Column("copy_id", Integer, nullable=False),
    Column("origin_id", Integer, nullable=False),
    Column("destination_id", Integer, nullable=False),
    Column("returned", Boolean, nullable=False),
)

# One row per `nbdesk.records.moves.RoutingRule`.
routing_rules_table = Table(
    "filing_rules",
    metadata,
    _create_id_column(),
    _create_parent_column("source_id", "sources"),
    Column("time", Integer, nullable=False),
    Column("sender_keys", JSON, nullable=False),
    Column("folder_id", Integer, ForeignKey("folders.id", ondelete="SET NULL")),
    Column("folder_name", Text),
    Column("move_id", Integer, ForeignKey("moves.id", ondelete="SET NULL")),
    Column("undone", Boolean, nullable=False, default=False),
)

# Derived data. The search index itself is in virtual tables, which `full_text` creates.

# One row per message. `source_id` identifies the search table in which it is indexed or for which it is
# queued, and is null if it is unindexed. `failed` records a parser failure.
index_entries_table = Table(
    "index_entries",
    metadata,
    _create_parent_column("message_id", "messages", primary_key=True),
    Column("source_id", ForeignKey("sources.id", ondelete="SET NULL"), index=True),
    Column("failed", Boolean, nullable=False, server_default="0"),
)

# One row per batch of texts that awaits indexing. See `full_text.enqueue_batch`.
index_queue_table = Table(
    "index_queue",
    metadata,
    _create_id_column(),
    _create_parent_column("source_id", "sources"),
    Column("ids", Text, nullable=False),
    Column("texts", LargeBinary, nullable=False),
)

# One row per derived blob: a feature block or a trained model. See `nbdesk.storage.derived`.
derived_blobs_table = Table(
    "derived",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("first_id", Integer, primary_key=True),
    Column("last_id", Integer, nullable=False),
    Column("checksum", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
)
