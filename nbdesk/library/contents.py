"""The in-memory contents of a library at one point in time, and their incremental reloading."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbdesk.classifier.preferences import Preferences
from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import FolderRole, Label
from nbdesk.library.category_examples import build_category_examples
from nbdesk.library.mailbox_folders import build_mailbox_folders
from nbdesk.library.message_folders import MessageFolders
from nbdesk.library.message_rows import MessageRows
from nbdesk.library.training_inputs import CategoryInputs, TrainingInputs
from nbdesk.ml.models.routing_model import CategoryExamples
from nbdesk.records.sender_rules import sort_by_precedence
from nbdesk.records.sources import Source
from nbdesk.records.tables import LabelEntryTable, LocationTable, RoutedMessageTable
from nbdesk.storage import label_log, message_locations, messages, settings, sources
from nbdesk.storage.current_labels import CurrentLabels, resolve_labels
from nbdesk.storage.database import Connection
from nbdesk.storage.moves import read_routed_messages
from nbdesk.storage.raw_queries import PREFERENCES_KEY

UNSUBSCRIBED_KEY = "unsubscribed"


class UnsubscribeRequest(NamedTuple):
    """The user's request to unsubscribe from a sender. It is stored as a JSON array."""

    time: int
    """Unix time in seconds."""
    is_confirmed: bool
    """The one-click request was accepted. Otherwise a page or a draft was only opened."""


@dataclass(frozen=True, eq=False)
class LibraryContents:
    """An immutable copy of a library's stored state, without message text and the model."""

    message_rows: MessageRows = field(default_factory=MessageRows)
    sources: tuple[Source, ...] = ()
    message_folders: MessageFolders = field(default_factory=lambda: MessageFolders(MessageRows(), {}))
    label_entries: LabelEntryTable = field(default_factory=LabelEntryTable.create_empty)
    undone_batch_ids: Int64s = field(default_factory=lambda: np.empty(0, np.int64))
    categories: Mapping[int, str] = field(default_factory=dict)
    """Category names by id."""
    category_folders: Mapping[int, int] = field(default_factory=dict)
    """The id of the linked folder, by category id."""
    routed_messages: RoutedMessageTable = field(default_factory=RoutedMessageTable.create_empty)
    preferences: Preferences = field(default_factory=Preferences)
    skipped_ids: frozenset[int] = frozenset()
    """The ids of the messages that Review must not ask about again."""
    sender_rules: Mapping[str, int] = field(default_factory=dict)
    """HAM or SPAM, by address or domain."""
    rule_message_ids: Mapping[str, Int64s] = field(default_factory=dict)
    """The ids of the messages that each sender rule matches."""
    unsubscribe_requests: Mapping[str, UnsubscribeRequest] = field(default_factory=dict)
    """The requests by sender key."""
    undo_batch_id: int | None = None
    redo_batch_id: int | None = None
    """The batches that Undo and Redo would act on."""

    @property
    def keep_clean_sources(self) -> list[Source]:
        """The accounts that have Keep it clean enabled."""
        return [source for source in self.sources if source.settings.keep_clean]

    def find_category_account(self, category_id: int) -> Source | None:
        """Return the account that has the folder linked to `category_id`, or None."""
        folder_id = self.category_folders.get(category_id)
        return next(
            (source for source in self.sources if source.is_account and folder_id in source.folders), None
        )

    @cached_property
    def category_examples(self) -> CategoryExamples:
        return build_category_examples(
            self.labels, self.message_folders, self.category_folders, self.routed_messages
        )

    @cached_property
    def labels(self) -> CurrentLabels:
        return resolve_labels(
            self.message_rows.ids, self.label_entries, self.undone_batch_ids, self.categories
        )

    @cached_property
    def training_inputs(self) -> TrainingInputs:
        labels, message_folders, category_inputs = self.labels, self.message_folders, None
        is_accepted = (labels.classes != Label.NONE.value) & ~labels.is_trusted
        if self.categories:
            server_categories = [
                category_id
                for category_id in self.category_folders
                if self.find_category_account(category_id)
            ]
            category_inputs = CategoryInputs(
                self.category_examples, server_categories, self.message_rows.messages.dates
            )
        return TrainingInputs(
            preferences=Preferences(model=self.preferences.model, ignored=self.preferences.ignored),
            ids=self.message_rows.ids,
            classes=labels.classes,
            origins=labels.origin,
            batch_ids=labels.batch_ids,
            scores_before=labels.score_before,
            is_confirmed=labels.is_confirmed,
            is_accepted=is_accepted,
            rule_classes=np.where(is_accepted, self.rule_labels, np.int8(Label.NONE)),
            hints=message_folders.training_hints,
            is_sent=self.message_rows.mask_in_folders(message_folders.find_folder_ids(FolderRole.SENT)),
            account_numbers=self._compute_account_numbers(),
            categories=category_inputs,
        )

    @cached_property
    def training_key(self) -> str:
        """A digest that is equal for two `LibraryContents` that give the same training result."""
        return self.training_inputs.compute_key()

    @cached_property
    def rule_labels(self) -> NDArray[np.int8]:
        """The label of each message's most specific sender rule, or NONE."""
        classes = np.full(len(self.message_rows.ids), Label.NONE, np.int8)
        for sender in sort_by_precedence(self.sender_rules):
            classes[np.searchsorted(self.message_rows.ids, self.rule_message_ids[sender])] = (
                self.sender_rules[sender]
            )
        return classes

    def _compute_account_numbers(self) -> Int64s:
        """Return for each message a number that identifies the (source, account) of its folder."""
        folders = self.message_folders.folders
        account_numbers: dict[tuple[int, str], int] = {}
        numbers_by_folder = np.zeros(max(folders, default=0) + 1, np.int64)
        for source in self.sources:
            for folder_id in source.folders:
                account_key = (source.id, folders[folder_id].account)
                numbers_by_folder[folder_id] = account_numbers.setdefault(account_key, len(account_numbers))
        return numbers_by_folder[self.message_folders.folder_ids]


def reload_contents(connection: Connection, previous: LibraryContents) -> LibraryContents:
    """Return the current contents. Of the large tables, read only the rows added since `previous`.

    A table is reloaded in full if its revision has changed.
    """
    message_revision = messages.read_message_revision(connection)
    cached = (
        previous
        if message_revision == previous.message_rows.message_revision
        else LibraryContents(MessageRows(message_revision=message_revision))
    )
    message_rows = cached.message_rows
    if (
        location_revision := message_locations.read_location_revision(connection)
    ) != message_rows.location_revision:
        message_rows = replace(
            message_rows, locations=LocationTable.create_empty(), location_revision=location_revision
        )
    message_table = message_rows.messages.append_rows(
        messages.read_dates_after(connection, message_rows.messages.last_id)
    )
    location_table = message_rows.locations.append_rows(
        message_locations.read_locations_after(connection, message_rows.locations.last_id)
    )
    if message_table is not message_rows.messages or location_table is not message_rows.locations:
        message_rows = replace(message_rows, messages=message_table, locations=location_table)
    sender_rules, current_sources = label_log.read_sender_rules(connection), sources.list_sources(connection)
    message_folders = cached.message_folders
    if message_rows is not message_folders.message_rows or current_sources != cached.sources:
        message_folders = MessageFolders(message_rows, build_mailbox_folders(current_sources))
    return LibraryContents(
        message_rows=message_rows,
        sources=current_sources,
        message_folders=message_folders,
        label_entries=cached.label_entries.append_rows(
            label_log.read_entries_after(connection, cached.label_entries.last_id)
        ),
        undone_batch_ids=label_log.read_undone_batch_ids(connection),
        categories=label_log.read_categories(connection),
        category_folders=label_log.read_category_folders(connection),
        routed_messages=cached.routed_messages
        if location_revision == cached.message_rows.location_revision
        else read_routed_messages(connection),
        preferences=Preferences.from_json(settings.read_setting(connection, PREFERENCES_KEY, {})),
        skipped_ids=label_log.read_skipped_ids(connection),
        sender_rules=sender_rules,
        rule_message_ids={
            sender: _find_rule_message_ids(connection, sender, cached) for sender in sender_rules
        },
        unsubscribe_requests={
            key: UnsubscribeRequest(*values)
            for key, values in settings.read_setting(connection, UNSUBSCRIBED_KEY, {}).items()
        },
        undo_batch_id=label_log.find_undo_batch_id(connection),
        redo_batch_id=label_log.find_redo_batch_id(connection),
    )


def _find_rule_message_ids(connection: Connection, sender: str, cached: LibraryContents) -> Int64s:
    """Return the ids of the messages that match `sender`, querying only those that are not in `cached`."""
    if sender not in cached.rule_message_ids:
        return messages.find_ids_by_sender(connection, sender)
    return np.append(
        cached.rule_message_ids[sender],
        messages.find_ids_by_sender(connection, sender, cached.message_rows.messages.last_id),
    )
