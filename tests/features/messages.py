"""Helpers that build `Message` objects without the parser and extract their features."""

from dataclasses import replace

from nbdesk.classifier.evidence import MessageFeatures
from nbdesk.features.scheme import FeatureScheme
from nbdesk.mail.message import Message

_EMPTY_MESSAGE = Message({}, "", "", "", None, "", "", (), (), ())
DEFAULT_SCHEME = FeatureScheme()


def build_message(text="", subject="", headers=None, **fields):
    """Return a `Message`. Each value of `headers` is a string or a list of strings."""
    header_lists = {
        name: [value] if isinstance(value, str) else value for name, value in (headers or {}).items()
    }
    return replace(_EMPTY_MESSAGE, text=text, subject=subject, headers=header_lists, **fields)


def extract_features_by_text(parsed_message, scheme=DEFAULT_SCHEME):
    """Return the displayable features of `parsed_message`, by their text."""
    return {feature.text: feature for feature in MessageFeatures(parsed_message, scheme).features}


def extract_key_set(parsed_message, scheme=DEFAULT_SCHEME):
    """Return the set of feature keys of `parsed_message`."""
    return set(MessageFeatures(parsed_message, scheme).keys.tolist())
