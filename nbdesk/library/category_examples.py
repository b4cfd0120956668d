"""Derivation of the training examples for categories from the user's labels and folders."""

from collections.abc import Mapping

import numpy as np

from nbdesk.core.enums import FIRST_CATEGORY_ID, FolderHint, FolderRole, Label, LocationOrigin
from nbdesk.library.message_folders import MessageFolders
from nbdesk.ml.models.routing_model import CategoryExamples
from nbdesk.records.tables import RoutedMessageTable
from nbdesk.storage.current_labels import CurrentLabels


def build_category_examples(
    labels: CurrentLabels,
    message_folders: MessageFolders,
    category_folders: Mapping[int, int],
    routed_messages: RoutedMessageTable,
) -> CategoryExamples:
    """Return each message's training class: its category label, or else the category of its folder.

    `category_folders` maps category ids to folder ids. A message in `routed_messages` gets no class from its
    folder while it is still in the destination.
    """
    message_rows = message_folders.message_rows
    # The user has not reviewed accepted ham, so it is no evidence about categories.
    is_explicit_ham = (labels.classes == Label.HAM) & (labels.is_trusted | labels.is_category_accepted)
    classes = np.where(is_explicit_ham, labels.label, Label.NONE).astype(np.int16)
    if not category_folders:
        return CategoryExamples(classes, *np.zeros((2, len(classes)), np.bool_))
    locations = message_rows.locations
    is_in_destination = np.isin(
        routed_messages.message_ids << 32 | routed_messages.folder_ids,
        locations.message_ids << 32 | locations.folder_ids,
    )
    is_unclassified = message_rows.mask_ids(
        locations.message_ids[locations.origins == LocationOrigin.AWAITING_CLASSIFICATION.value]
    )
    is_example = (
        ~message_rows.mask_ids(routed_messages.message_ids[is_in_destination])
        & ~is_unclassified
        & (labels.classes != Label.SPAM)
    )
    is_example &= ~np.isin(message_folders.folder_hints, (FolderHint.JUNK, FolderHint.SENT)) | is_explicit_ham

    folder_classes = np.where(is_example, Label.HAM, Label.NONE)
    for category_id, folder_id in category_folders.items():
        is_in_folder = message_rows.mask_in_folders([folder_id]) & is_example
        # Mail in the folders of two categories is an example of neither.
        folder_classes[is_in_folder] = np.where(
            folder_classes[is_in_folder] == Label.HAM, category_id, Label.NONE
        )
    classes = np.where(classes >= FIRST_CATEGORY_ID, classes, folder_classes).astype(np.int16)
    is_corrected = message_rows.mask_ids(routed_messages.message_ids) & is_example & (classes >= 0)
    is_sorted = message_rows.mask_in_folders(message_folders.find_folder_ids(FolderRole.OTHER)) | is_corrected
    return CategoryExamples(classes, (classes == Label.HAM) & ~is_sorted, is_corrected)
