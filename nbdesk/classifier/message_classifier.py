"""Classifies one message: its score, verdict, evidence and phishing warnings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nbdesk.classifier.evidence import Evidence, MessageFeatures
from nbdesk.classifier.scoring import compose_scores
from nbdesk.core.arrays import Floats, Keys
from nbdesk.core.enums import FolderHint, Label, Verdict
from nbdesk.features.addresses import hash_address
from nbdesk.features.scheme import FeatureScheme
from nbdesk.mail.message import Message
from nbdesk.ml.models.linear_weights import LinearModel
from nbdesk.ml.verdicts import compute_verdicts
from nbdesk.phishing.known_senders import KnownSenders
from nbdesk.phishing.warning import MailWarning
from nbdesk.phishing.wording import build_warnings
from nbdesk.records.sender_rules import find_deciding_sender

CORRESPONDENT_TEXT, RULE_TEXT = "You have written to this sender", "Your rule"
_HINT_TEXTS = {
    FolderHint.JUNK: "It is in Junk",
    FolderHint.INBOX: "It is in your Inbox",
    FolderHint.KEPT: "You filed it in a folder",
    FolderHint.SENT: "You wrote it",
}
_PREVIOUS_HINT_TEXTS = _HINT_TEXTS | {
    FolderHint.JUNK: "It was in Junk",
    FolderHint.INBOX: "It was in your Inbox",
    FolderHint.KEPT: "You had filed it in a folder",
}


@dataclass(frozen=True)
class Classification:
    """The result of classifying one message."""

    verdict: Verdict
    score: float
    """The log-odds of spam, equal to `evidence.total`."""
    evidence: Evidence
    rule: str = ""
    """A description of the sender rule that decided the verdict, or empty."""
    warnings: Sequence[MailWarning] = ()
    """Each has its `evidence_text` in `evidence.other_terms`, unless the user labelled the message ham."""


@dataclass(frozen=True, eq=False)
class ContextWeights:
    """The score terms that do not come from a message's features: its folder and a known correspondent."""

    hint_weights: Floats
    """Indexed by `FolderHint`."""
    correspondents: Keys
    """The `hash_address` key of every address that the user has written to."""
    correspondent_weight: float

    def get_terms(
        self, message: Message, hint: FolderHint, *, has_warning: bool, has_left_folder: bool
    ) -> list[tuple[str, float]]:
        """Return the nonzero (text, weight) terms for `message` in a folder of type `hint`.

        `has_warning` suppresses the correspondent term. `has_left_folder` selects past-tense text.
        """
        texts = _PREVIOUS_HINT_TEXTS if has_left_folder else _HINT_TEXTS
        terms = [(texts[hint], float(self.hint_weights[hint]))] if hint in texts else []
        if not has_warning and hash_address(message.sender_address) in self.correspondents:
            terms.append((CORRESPONDENT_TEXT, self.correspondent_weight))
        return [term for term in terms if term[1]]


@dataclass(frozen=True, eq=False)
class Classifier:
    """Everything that is needed to classify a message without the library."""

    scheme: FeatureScheme
    linear_model: LinearModel
    context: ContextWeights
    rules: Mapping[str, int]
    """The label, HAM or SPAM, of each address or domain that has a sender rule."""
    cutoffs: tuple[float, float]
    known_senders: KnownSenders

    def classify_message(self, message: Message) -> Classification:
        """Extract the features of `message` and classify it without a folder hint."""
        return self.classify_features(MessageFeatures(message, self.scheme))

    def classify_features(
        self,
        message_features: MessageFeatures,
        hint: FolderHint = FolderHint.NONE,
        *,
        has_left_folder: bool = False,
    ) -> Classification:
        """Classify a message from its `message_features` and, optionally, its folder `hint`."""
        message = message_features.message
        warnings, is_labelled = build_warnings(message, self.known_senders)
        warning_texts = (
            [] if is_labelled else list(dict.fromkeys(warning.evidence_text for warning in warnings))
        )
        explanation = self.linear_model.explain_score(message_features.keys, message_features.counts)
        evidence = Evidence.from_explanation(message_features, explanation)
        rule_text = ""
        for text, weight in self.context.get_terms(
            message, hint, has_warning=bool(warning_texts), has_left_folder=has_left_folder
        ):
            evidence = evidence.add_term(text, weight)
        model_score = evidence.total
        sender = find_deciding_sender(self.rules, message.sender_address or message.fallback_sender_address)
        rule_label = Label(self.rules[sender]) if sender else Label.NONE
        composed = compose_scores([model_score], [len(warning_texts)], [rule_label], self.cutoffs)
        score = float(composed.final_scores[0])
        for text in warning_texts:
            evidence = evidence.add_term(
                text, (float(composed.warned_scores[0]) - model_score) / len(warning_texts)
            )
        if composed.is_ruled[0]:
            rule_text = f"always {rule_label.text} from {sender}"
            evidence = evidence.add_term(f"{RULE_TEXT}: {rule_text}", score - evidence.total)
        return Classification(
            Verdict(int(compute_verdicts(score, self.cutoffs))), score, evidence, rule_text, warnings
        )
