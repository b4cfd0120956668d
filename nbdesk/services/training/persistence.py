"""Saving and restoring of training results, so that startup need not train and `filter` never does.

All of it is derived data, so a failed save loses nothing.
"""

import logging

from nbdesk.classifier import routing_serialization, serialization
from nbdesk.features.scheme import FeatureScheme
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.library.training_result import TrainingResult, get_result_blob_kind
from nbdesk.services.review import questions
from nbdesk.storage import derived, messages
from nbdesk.storage.database import StoreError

logger = logging.getLogger(__name__)


def restore_result(library: Library) -> None:
    """Publish the saved training result, if there is one and `library` has no result yet."""
    if library.snapshot.training_result.training_key:
        return
    scheme = library.snapshot.contents.preferences.scheme
    with library.read() as connection:
        data = derived.read_blob(connection, get_result_blob_kind(scheme), 0)
    if data:
        library.publish_result(TrainingResult.from_bytes(data, scheme))


def save_classifier(library: Library, snapshot: Snapshot) -> None:
    """Save the classifier and routing model of `snapshot`, if they differ from the saved ones.

    The routing model is skipped for a restored result, which does not have it yet.
    """
    training_result = snapshot.training_result
    blobs = {
        serialization.BLOB_KIND: serialization.serialize_classifier(snapshot.classifier)
        if snapshot.classifier
        else b""
    }
    if training_result.matrix is not None:
        routing_model, category_folders = (
            training_result.suggestions and training_result.suggestions.routing_model,
            snapshot.contents.category_folders,
        )
        blobs[routing_serialization.get_blob_kind(training_result.scheme)] = (
            routing_serialization.serialize_model(routing_model, category_folders) if routing_model else b""
        )
    for blob_kind, data in blobs.items():
        with library.read() as connection:
            is_saved = (derived.read_blob(connection, blob_kind, 0) or b"") == data
        if not is_saved:
            _write_blob(library, snapshot, blob_kind, data)


def save_result(library: Library, snapshot: Snapshot) -> None:
    """Save the training result with the first review round, which startup can show without features."""
    training_result = snapshot.training_result
    _write_blob(
        library,
        snapshot,
        get_result_blob_kind(training_result.scheme),
        training_result.to_bytes(questions.select_next_round(snapshot)),
    )


def _write_blob(library: Library, snapshot: Snapshot, blob_kind: str, data: bytes) -> None:
    """Write `data` as `blob_kind` and delete obsolete kinds. A storage error is only logged."""
    scheme = snapshot.training_result.scheme
    try:
        with library.write(durable=False) as connection:
            # Data derived from removed messages must not be written back to the file.
            if messages.read_message_revision(connection) == snapshot.message_rows.message_revision:
                model_kinds = {
                    serialization.BLOB_KIND,
                    get_result_blob_kind(scheme),
                    routing_serialization.get_blob_kind(scheme),
                }
                derived.delete_other_kinds(connection, {*model_kinds, scheme.name, FeatureScheme().name})
                derived.write_blob(connection, blob_kind, 0, 0, data)
    except StoreError:
        logger.warning("Training result not saved: byte_count=%s", len(data))
