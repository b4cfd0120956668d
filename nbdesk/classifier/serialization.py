"""Serialization of the classifier, which training saves in the library file and `nbdesk filter` loads."""

from pathlib import Path

from nbdesk.classifier.message_classifier import Classifier, ContextWeights
from nbdesk.classifier.preferences import Preferences
from nbdesk.core.errors import UserError
from nbdesk.features import scheme
from nbdesk.features.scheme import FeatureScheme
from nbdesk.ml.models import spam_model
from nbdesk.ml.models.linear_weights import LinearModel
from nbdesk.ml.serialization import build_dataclass, get_field_values, pack_arrays, unpack_arrays
from nbdesk.phishing.known_senders import KnownSenders
from nbdesk.storage import raw_queries

BLOB_KIND = f"classifier {spam_model.VERSION} {scheme.VERSION}"


def serialize_classifier(classifier: Classifier) -> bytes:
    """Serialize the trained parts. Rules and cut-offs change without training, so loading reads them anew."""
    parts = (
        get_field_values(classifier.scheme)
        | get_field_values(classifier.linear_model)
        | get_field_values(classifier.context)
    )
    return pack_arrays(parts | classifier.known_senders.to_arrays())


def load_classifier(library_path: Path) -> Classifier:
    """Load the saved classifier from `library_path`, or raise UserError if there is none.

    The time is independent of the library's size. This never trains or writes.
    """
    data, rules, preferences = raw_queries.read_classifier_data(library_path, BLOB_KIND)
    if not data:
        raise UserError(f"“{library_path}” has no trained model yet. Open it in nbdesk, or run nbdesk train.")
    parts = unpack_arrays(data)
    feature_scheme = build_dataclass(FeatureScheme, parts)
    linear_model = build_dataclass(LinearModel, parts)
    context = build_dataclass(ContextWeights, parts)
    cutoffs = Preferences.from_json(preferences).cutoffs
    return Classifier(
        feature_scheme, linear_model, context, rules, cutoffs, KnownSenders.pop_from_arrays(parts)
    )
