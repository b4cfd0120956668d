"""Folder routing: the sender rules and category predictions by which Keep it clean moves new ham."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from nbdesk.classifier import routing_serialization
from nbdesk.classifier.message_classifier import Classification
from nbdesk.core.enums import Verdict
from nbdesk.library.library import Library
from nbdesk.mail.headers import make_sender_key, parse_list_id
from nbdesk.mail.message import Message
from nbdesk.ml.models.routing_model import RoutingModel
from nbdesk.records.moves import RoutingRule
from nbdesk.records.sources import Source
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.account_registry import INBOX, get_folder_ids, get_server_folder_name
from nbdesk.services.reading.message_loading import load_summaries
from nbdesk.storage import derived, routing_rules, sources


class FolderRouter:
    """Chooses destination folders during one sync pass of one account."""

    def __init__(self, library: Library, source: Source) -> None:
        self._library, self._source = library, source
        self._contents = library.snapshot.contents

    def choose_folder(self, message: Message, classification: Classification) -> str | None:
        """Return the server name of the folder to route `message` to, or None to leave it in the Inbox.

        A sender rule overrides the category. A message whose `classification` has a positive score or a
        warning is never routed.
        """
        if classification.score > 0 or classification.warnings:
            return None
        source = self._source
        sender_key = make_sender_key(message.sender_address, parse_list_id(message.get_header("list-id")))
        folder_id = source.settings.filed_senders.get(sender_key) or self._predict_folder_id(
            message, classification
        )
        name = get_server_folder_name(source, folder_id) if folder_id in source.folders else None
        return name if name != INBOX and name in source.imap.folders else None

    def _predict_folder_id(self, message: Message, classification: Classification) -> int:
        """Return the id of the folder of the predicted category of `message`, or 0 if it is not routed."""
        routed_categories, features = (
            self._source.settings.filed_categories,
            classification.evidence.message_features,
        )
        if (
            not routed_categories
            or classification.verdict != Verdict.HAM
            or features.scheme != self._contents.preferences.scheme
        ):
            return 0
        if self._saved_model is None:
            return 0
        model, training_folder_ids = self._saved_model
        category = model.predict_category(features.keys)
        if category is None or category not in routed_categories:
            return 0
        folder_id = training_folder_ids[category]
        # The user may have linked the category to another folder since the model was trained.
        is_still_linked = self._contents.category_folders.get(category) == folder_id
        return (
            folder_id
            if is_still_linked and (message.sender_address, folder_id) not in self._corrected_routes
            else 0
        )

    @cached_property
    def _saved_model(self) -> tuple[RoutingModel, dict[int, int]] | None:
        """The stored routing model and the folder id of each category at training time, or None."""
        with self._library.read() as connection:
            blob = derived.read_blob(
                connection, routing_serialization.get_blob_kind(self._contents.preferences.scheme), 0
            )
        return routing_serialization.deserialize_model(blob) if blob else None

    @cached_property
    def _corrected_routes(self) -> set[tuple[str, int]]:
        """The (sender address, folder id) of each routing that the user corrected. Needs no retraining."""
        contents = self._contents
        corrected_ids = contents.message_rows.ids[contents.category_examples.is_corrected]
        routed = contents.routed_messages.take_rows(
            np.isin(contents.routed_messages.message_ids, corrected_ids)
        )
        message_ids, destination_ids = routed.message_ids.tolist(), routed.folder_ids.tolist()
        summaries = load_summaries(self._library, message_ids)
        pairs = zip(message_ids, destination_ids, strict=True)
        return {
            (summaries[message_id].sender_address, folder_id)
            for message_id, folder_id in pairs
            if message_id in summaries
        }


def add_sender_route(
    library: Library, source_id: int, sender_keys: Collection[str], folder: str, move_id: int | None = None
) -> RoutingRule | None:
    """Add and return a rule that routes new mail from `sender_keys` to `folder`, a name on the server.

    Reverting the move `move_id` undoes the rule. Return None if the account or the folder is unknown.
    """
    if (source := account_registry.find_source(library, source_id)) and (
        folder_id := get_folder_ids(source).get(folder)
    ):
        with library.write_and_refresh() as connection:
            return routing_rules.add_rule(connection, source_id, sender_keys, folder_id, folder, move_id)
    return None


def remove_sender_routes(library: Library, sender_keys: Collection[str]) -> None:
    """Stop routing mail from `sender_keys`, in every account."""
    with library.write_and_refresh() as connection:
        for source in sources.list_sources(connection):
            if routed_keys := source.settings.filed_senders.keys() & sender_keys:
                routing_rules.add_rule(connection, source.id, routed_keys)


def list_rules(library: Library) -> list[RoutingRule]:
    """Return the routing rule log of all accounts, including undone entries."""
    with library.read() as connection:
        return routing_rules.list_rules(connection)


def set_rule_undone(library: Library, rule: RoutingRule, is_undone: bool) -> None:
    """Undo `rule` if `is_undone`, else redo it."""
    with library.write_and_refresh() as connection:
        routing_rules.set_undone(connection, rule, is_undone)
