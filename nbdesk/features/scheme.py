"""The feature scheme: the options that determine which features are extracted."""

from dataclasses import dataclass

# Increment this whenever the same message would produce a different `FeatureBlock`.
VERSION = 6


@dataclass(frozen=True, slots=True)
class FeatureScheme:
    """Feature extraction options. The fields are named after those of `ModelSettings`."""

    textbook: bool = False
    """Whether to extract only word counts of the subject and body, not the presence of all feature types."""
    stem: bool = False
    stop_words: bool = False
    """Whether English stop words are removed."""

    @property
    def name(self) -> str:
        """The cache key of extracted features. Features stored under another name must be rebuilt."""
        base_name = "textbook" if self.textbook else "default"
        return f"{base_name}-{VERSION}" + "+stem" * self.stem + "+stop" * self.stop_words
