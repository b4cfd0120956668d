"""The user's classifier settings for one library, and their JSON form."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from nbdesk.features.scheme import FeatureScheme
from nbdesk.ml.model_settings import CUTOFFS_BY_CAUTION, DEFAULT_CAUTION, ModelSettings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preferences:
    """The classifier settings. The field names are stored JSON keys, and must not change."""

    model: ModelSettings = field(default_factory=ModelSettings)
    caution: str = DEFAULT_CAUTION
    ignored: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The keys of each feature that the model must ignore, by its text. The first key finds its messages."""

    @property
    def scheme(self) -> FeatureScheme:
        """The feature scheme of the selected model."""
        return self.textbook_scheme if self.model.textbook else FeatureScheme()

    @property
    def textbook_scheme(self) -> FeatureScheme:
        """The feature scheme for textbook models, even if none is selected."""
        return FeatureScheme(textbook=True, stem=self.model.stem, stop_words=self.model.stop_words)

    @property
    def cutoffs(self) -> tuple[float, float]:
        """The (ham, spam) cut-offs: a score below the first is ham, and one above the second is spam."""
        return CUTOFFS_BY_CAUTION.get(self.caution, CUTOFFS_BY_CAUTION[DEFAULT_CAUTION])

    def to_json(self) -> dict[str, Any]:
        """Return the settings as JSON-compatible builtins."""
        data: dict[str, Any] = msgspec.to_builtins(self)
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Preferences:
        """Parse `data`. A setting that is unknown or invalid in this version gets its default."""
        valid_settings = {}
        for name, value in data.items():
            try:
                msgspec.convert({name: value}, cls)
            except msgspec.ValidationError:
                logger.debug("Ignoring an invalid saved preference")
            else:
                valid_settings[name] = value
        return msgspec.convert(valid_settings, cls)
