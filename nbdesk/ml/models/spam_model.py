"""The trained spam model with its scores, and its serialization."""

from dataclasses import dataclass, field

import numpy as np

from nbdesk.core.arrays import Floats, Ints, Keys
from nbdesk.core.enums import FolderHint
from nbdesk.ml.models.held_out_weights import HeldOutContributions
from nbdesk.ml.models.linear_weights import Explanation, LinearModel
from nbdesk.ml.serialization import build_dataclass, get_field_values, pack_arrays, unpack_arrays

# Increment this whenever the same labels would give a different model, or a serialized field is renamed,
# so that saved models are retrained.
VERSION = 6


@dataclass(frozen=True, slots=True, eq=False)
class SpamModel:
    """A trained spam classifier and its scores for the library that it was trained on."""

    name: str
    scores: Floats
    """(messages,): the log-odds of spam, including the folder hint and correspondent terms."""
    held_out_scores: Floats
    """(messages,): the cross-validated score of a message that was labelled or trained on; otherwise NaN."""
    weights: LinearModel
    """The coefficients and intercept, which are the whole model for a message without a folder."""
    hint_weights: Floats = field(default_factory=lambda: np.zeros(len(FolderHint)))
    """The score term of each `FolderHint`."""
    correspondent_weight: float = 0.0
    """The score term for a sender whom the user has written to."""
    label_error_rate: float = 0.0
    """The estimated error rate of strong labels; 0 for a textbook model."""
    held_out_weights: HeldOutContributions = field(default_factory=HeldOutContributions)
    """The terms of `held_out_scores`, for suspected label errors only."""

    @property
    def is_calibrated(self) -> bool:
        return self.label_error_rate > 0

    @property
    def keys(self) -> Keys:
        """(features,), ascending."""
        return self.weights.keys

    @property
    def coefficients(self) -> Floats:
        """(features,), before length normalization. Positive values favour spam."""
        return self.weights.coefficients

    def explain_score(self, keys: Keys, counts: Ints | None) -> Explanation:
        """Return the terms of the score for unique `keys`, without the hint and correspondent terms."""
        return self.weights.explain_score(keys, counts)

    def to_bytes(self) -> bytes:
        """Serialize the model. Its fields and those of `weights` are stored by name in one namespace."""
        held_out_bytes = np.frombuffer(pack_arrays(self.held_out_weights._asdict()), np.uint8)
        return pack_arrays(
            get_field_values(self)
            | get_field_values(self.weights)
            | {"weights": None, "held_out_weights": held_out_bytes}
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> SpamModel:
        """Deserialize the output of `to_bytes`."""
        parts = unpack_arrays(data)
        if "held_out_weights" in parts:
            parts["held_out_weights"] = HeldOutContributions(
                **unpack_arrays(parts["held_out_weights"].tobytes())
            )
        return build_dataclass(cls, parts | {"weights": build_dataclass(LinearModel, parts)})
