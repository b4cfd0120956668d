"""The one-sentence reason for a verdict, which names the evidence with the greatest weight."""

from typing import NamedTuple

from nbdesk.classifier.evidence import ABSENT_WORDS_TEXT, INTERCEPT_TEXT
from nbdesk.classifier.message_classifier import RULE_TEXT, Classification
from nbdesk.core.arrays import compute_probability
from nbdesk.core.enums import Verdict
from nbdesk.core.text import sanitize_line
from nbdesk.features import fields, header_descriptions
from nbdesk.features.descriptions import Feature
from nbdesk.features.language import separate_unspaced_characters
from nbdesk.features.words import COMMON_GROUP, WORD_GROUPS
from nbdesk.phishing.warning import WarningKind
from nbdesk.presentation.evidence_tree import lowercase_first
from nbdesk.presentation.formatting import format_probability

_MIN_WEIGHT_RATIO = 0.35
"""A cause is named if it has at least this fraction of the strongest cause's weight."""
_MIN_CAUSE_WEIGHT = 0.05
_HIGH_SPAM_SCORE = 3.0
"""The log-odds of a 95% spam probability."""
_MAX_QUOTE_LENGTH, _MAX_HOST_LENGTH = 24, 60
# The noun phrase for each feature group, and whether it is plural.
_GROUP_PHRASES = {
    fields.SENDER_GROUP: ("its sender", False),
    fields.ROUTE_GROUP: ("the servers it came through", True),
    fields.LINKS_GROUP: ("the sites it links to", True),
    fields.RECIPIENTS_GROUP: ("its recipients", True),
    fields.MAIL_PROGRAM_GROUP: ("the program that sent it", False),
    fields.MAILING_LIST_GROUP: ("its mailing list details", True),
    fields.FORMATTING_GROUP: ("its formatting", False),
    fields.ATTACHMENTS_GROUP: ("what is attached", False),
}
_FEATURE_PHRASES = {fields.HIDDEN_TEXT.formatter: "its hidden text", fields.REPLY.formatter: "being a reply"}
_WARNING_CLAUSES: dict[WarningKind, str] = {
    "sender": "the sender looks forged",
    "imitation": "the sender imitates someone you know",
    "link": "a link does not lead where it says",
    "attachment": "an attachment is a program in disguise",
}


class _Cause(NamedTuple):
    weight: float
    text: str
    verb: str = ""
    """"is" or "are" if `text` is a noun phrase for something typical of a class; "" if it is a clause."""


def format_spam_probability(probability: float) -> str:
    """Format `probability` as in "10% spam"."""
    return f"{format_probability(probability)} spam"


def format_classification_probability(classification: Classification) -> str:
    """Format the spam probability of `classification` as in "10% spam"."""
    return format_spam_probability(compute_probability(classification.score))


def format_reason(classification: Classification) -> str:
    """Return one sentence that names the main evidence for `classification`."""
    clauses = _format_clauses(classification)
    return f"{clauses[0].upper()}{clauses[1:]}."


def _format_clauses(classification: Classification) -> str:
    other_terms = dict(classification.evidence.other_terms)
    warning_clause = next(
        (
            _WARNING_CLAUSES[warning.kind]
            for warning in classification.warnings
            if warning.evidence_text in other_terms
        ),
        "",
    )
    if classification.rule:
        return f"your rule decided: {classification.rule}"
    verdict_sign = (
        1
        if classification.verdict == Verdict.SPAM
        or (classification.verdict == Verdict.UNSURE and classification.score > 0)
        else -1
    )
    causes = sorted(_collect_causes(classification), key=lambda cause: -abs(cause.weight))
    leading, opposing = (
        [cause for cause in causes if cause.weight * sign > _MIN_CAUSE_WEIGHT]
        for sign in (verdict_sign, -verdict_sign)
    )
    if warning_clause and verdict_sign > 0 and leading:
        return f"{warning_clause}, and {_format_causes(leading[:1])}"
    if warning_clause:
        return f"{warning_clause}, so it cannot pass as wanted mail"
    if not leading:
        return "nothing in it says much either way"
    named_causes = [
        cause for cause in leading[:2] if abs(cause.weight) >= _MIN_WEIGHT_RATIO * abs(leading[0].weight)
    ]
    if classification.verdict != Verdict.UNSURE:
        return _format_causes(named_causes)
    if classification.score > _HIGH_SPAM_SCORE:
        return f"{_format_causes(leading[:1])}, but mail is called spam only when that is surer still"
    if opposing and abs(opposing[0].weight) >= _MIN_WEIGHT_RATIO * abs(leading[0].weight):
        return f"{_format_causes(leading[:1])}, but {_format_causes(opposing[:1])}"
    return f"{_format_causes(leading[:1])}, but that is too little to be sure"


def _format_causes(causes: list[_Cause]) -> str:
    """Join one or two `causes`, whose weights have the same sign, into a clause."""
    class_phrase = "your spam" if causes[0].weight > 0 else "your wanted mail"
    first, *second = (
        f"{cause.text} {cause.verb} typical of {class_phrase}" if cause.verb else cause.text
        for cause in causes
    )
    if second and all(cause.verb for cause in causes):
        return f"{first}, and so {causes[1].verb} {causes[1].text}"
    return ", and ".join([first, *second])


def _collect_causes(classification: Classification) -> list[_Cause]:
    """Return a cause for all words together, for each structural feature group and for each other term."""
    groups: dict[str, list[tuple[Feature, float]]] = {}
    for pair in classification.evidence.features:
        groups.setdefault("" if pair[0].group in WORD_GROUPS else pair[0].group, []).append(pair)
    causes = []
    for group, features in groups.items():
        total = sum(weight for _, weight in features)
        if same_sign_features := [pair for pair in features if pair[1] * total > 0]:
            text, is_plural = (
                _describe_structural_features(same_sign_features)
                if group
                else _describe_words(same_sign_features)
            )
            causes.append(_Cause(total, text, "are" if is_plural else "is"))
    warning_texts = {warning.evidence_text for warning in classification.warnings}
    for text, weight in classification.evidence.other_terms:
        if text == INTERCEPT_TEXT:
            causes.append(
                _Cause(weight, f"the starting odds favour {'spam' if weight > 0 else 'wanted mail'}")
            )
        elif text == ABSENT_WORDS_TEXT:
            causes.append(
                _Cause(weight, f"it lacks the usual words of your {'wanted mail' if weight > 0 else 'spam'}")
            )
        elif text not in warning_texts and not text.startswith(RULE_TEXT):
            causes.append(_Cause(weight, lowercase_first(text)))
    return causes


def _describe_words(features: list[tuple[Feature, float]]) -> tuple[str, bool]:
    """Return a noun phrase for the word `features`, strongest first, and whether it is plural."""
    content_words = [pair for pair in features if not pair[0].group]
    if not content_words or abs(content_words[0][1]) < _MIN_WEIGHT_RATIO**2 * abs(features[0][1]):
        strongest, _ = features[0]
        if strongest.group == COMMON_GROUP:
            return "its small words and punctuation", True
        return f"its use of {strongest.text}", False
    # An address or a path is named only if no plain word has a comparable weight.
    strong_texts = [
        feature.text
        for feature, weight in content_words
        if abs(weight) >= _MIN_WEIGHT_RATIO * abs(content_words[0][1])
    ]
    texts = [text for text in strong_texts if "@" not in text and "/" not in text] or strong_texts
    quoted_texts = [f"“{sanitize_line(text, _MAX_QUOTE_LENGTH)}”" for text in texts[:2]]
    if len(features) == 1:
        return quoted_texts[0], False
    if separate_unspaced_characters(texts[0]) != texts[0]:
        return f"phrases such as {quoted_texts[0]}", True
    return f"words such as {' and '.join(quoted_texts)}", True


def _describe_structural_features(features: list[tuple[Feature, float]]) -> tuple[str, bool]:
    """Return a noun phrase for one group's `features`, strongest first, and whether it is plural.

    It names the group, or the strongest feature if that dominates and has a more specific phrase.
    """
    feature, weight = features[0]
    if abs(weight) > abs(sum(other_weight for _, other_weight in features[1:])):
        if feature.group == fields.LINKS_GROUP:
            return f"its link to {sanitize_line(feature.text.rpartition(' ')[2], _MAX_HOST_LENGTH)}", False
        if feature.text.startswith(header_descriptions.FAILED_PREFIX):
            return "its failed sender check", False
        if feature.text in _FEATURE_PHRASES:
            return _FEATURE_PHRASES[feature.text], False
    return _GROUP_PHRASES[feature.group]
