"""The result of one training run, and its serialization."""

from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Int64s
from nbdesk.features.scheme import FeatureScheme
from nbdesk.ml.active_learning.stopping import Assessment
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.evaluation.report import Estimate
from nbdesk.ml.models.spam_model import VERSION, SpamModel
from nbdesk.ml.serialization import pack_arrays, unpack_arrays
from nbdesk.phishing.known_senders import KnownSenders

if TYPE_CHECKING:
    from nbdesk.ml.models.category_model import CategoryModel
    from nbdesk.ml.models.routing_model import RoutingModel


_BLOB_VERSION = 2
"""Increment this when the keys of `TrainingResult.to_bytes` change."""


def _create_empty_ids() -> Int64s:
    return np.empty(0, np.int64)


def get_result_blob_kind(scheme: FeatureScheme) -> str:
    """Return the kind of the derived blob that stores a `TrainingResult` for `scheme`."""
    return f"training result {VERSION}.{_BLOB_VERSION} {scheme.name}"


@dataclass(frozen=True, eq=False)
class CategorySuggestions:
    """The models that suggest categories and route messages to their folders."""

    model: CategoryModel
    labels: NDArray[np.integer[Any]]
    """The label of each of the model's classes: HAM or a category id."""
    routing_model: RoutingModel | None
    """The model for the categories that are linked to a folder of an account."""


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """The output of training. Per-message arrays are aligned with `ids`, the messages at training time."""

    training_key: str = ""
    scheme: FeatureScheme = field(default_factory=FeatureScheme)
    ids: Int64s = field(default_factory=_create_empty_ids)
    classes: NDArray[np.int8] = field(default_factory=lambda: np.empty(0, np.int8))
    group_ids: NDArray[np.integer[Any]] = field(default_factory=lambda: np.empty(0, np.int32))
    """The id of each message's group of near duplicates."""
    hints: NDArray[np.int8] = field(default_factory=lambda: np.empty(0, np.int8))
    correspondents: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))
    """The keys of the addresses that the user has written to."""
    warning_counts: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    """The number of distinct warning types of each message."""
    has_active_warning: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    """Mask of the messages that have a warning and no ham label from the user."""
    known_senders: KnownSenders = field(default_factory=KnownSenders)
    model: SpamModel | None = None
    assessment: Assessment = field(default_factory=lambda: Assessment(None, 0))
    suspected_label_error_ids: Int64s = field(default_factory=_create_empty_ids)
    """The ids of the messages whose label from the user may be wrong, the most likely error first."""
    recheck_ids: Int64s = field(default_factory=_create_empty_ids)
    """The ids of the messages that the user has labelled and that Review asks about again."""
    outdated_accepted_ids: Int64s = field(default_factory=_create_empty_ids)
    """The ids of the messages whose accepted label the model now disagrees with."""
    question_ids: Int64s = field(default_factory=_create_empty_ids)
    """Only in a restored result: Review's first questions, for use before the features are loaded."""
    suggestions: CategorySuggestions | None = None
    matrix: FeatureMatrix | None = None
    """Its first rows are those of `ids`. In a restored result it is None until the features are loaded."""
    supervision: Supervision | None = None
    """The labels and hints that training used. It is set together with `matrix`."""
    has_retraining_failed: bool = False
    """A later training run has failed, and will be retried."""

    def to_bytes(self, question_ids: Int64s) -> bytes:
        """Serialize the result with `question_ids`, but without `suggestions`, `matrix` and `supervision`."""
        arrays = {
            "training_key": self.training_key,
            "ids": self.ids,
            "classes": self.classes,
            "group_ids": self.group_ids,
            "hints": self.hints,
            "correspondents": self.correspondents,
            "warning_counts": self.warning_counts,
            "has_active_warning": self.has_active_warning,
            "suspected_label_error_ids": self.suspected_label_error_ids,
            "recheck_ids": self.recheck_ids,
            "outdated_accepted_ids": self.outdated_accepted_ids,
            "question_ids": question_ids,
            "model": np.frombuffer(self.model.to_bytes(), np.uint8) if self.model else None,
            "error_rate": self.assessment.wrong and astuple(self.assessment.wrong),
            "remaining_answer_count": self.assessment.to_go,
        }
        return pack_arrays(arrays | self.known_senders.to_arrays())

    @classmethod
    def from_bytes(cls, data: bytes, scheme: FeatureScheme) -> TrainingResult:
        """Deserialize `data`, the output of `to_bytes` for a result that was trained with `scheme`."""
        arrays = unpack_arrays(data)
        error_rate = Estimate(*arrays["error_rate"].tolist()) if "error_rate" in arrays else None
        return cls(
            scheme=scheme,
            training_key=arrays["training_key"],
            ids=arrays["ids"],
            classes=arrays["classes"],
            group_ids=arrays["group_ids"],
            hints=arrays["hints"],
            correspondents=arrays["correspondents"],
            warning_counts=arrays["warning_counts"],
            has_active_warning=arrays["has_active_warning"],
            suspected_label_error_ids=arrays["suspected_label_error_ids"],
            recheck_ids=arrays["recheck_ids"],
            outdated_accepted_ids=arrays["outdated_accepted_ids"],
            question_ids=arrays["question_ids"],
            model=SpamModel.from_bytes(arrays["model"].tobytes()) if "model" in arrays else None,
            assessment=Assessment(error_rate, arrays["remaining_answer_count"]),
            known_senders=KnownSenders.pop_from_arrays(arrays),
        )
