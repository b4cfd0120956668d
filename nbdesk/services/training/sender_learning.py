"""The model-independent part of a training run: known senders and phishing detection."""

from nbdesk.core.arrays import Mask
from nbdesk.core.enums import FolderHint, Label, LabelOrigin
from nbdesk.library.training_inputs import TrainingInputs
from nbdesk.phishing.judging import PhishingFindings, detect_phishing
from nbdesk.phishing.known_senders import KnownSenders
from nbdesk.services.training.loaded_features import LoadedFeatures


def learn_senders(
    inputs: TrainingInputs, features: LoadedFeatures, is_correspondent: Mask
) -> tuple[KnownSenders, PhishingFindings]:
    """Return the known senders and the phishing findings for the rows of `features`.

    `is_correspondent` is a mask of the messages whose sender the user has written to.
    """
    classes, hints = inputs.classes, inputs.hints
    is_ham = classes == Label.HAM.value
    is_spam = (classes == Label.SPAM.value) | ((hints == FolderHint.JUNK.value) & ~is_ham)
    mailbox_facts = features.get_mailbox_facts(inputs.account_numbers, hints != FolderHint.SENT.value)
    known_senders = mailbox_facts.build_known_senders(
        is_ham=is_ham | is_correspondent | (hints != FolderHint.NONE.value),
        is_spam=is_spam,
        is_labelled_ham=is_ham & (inputs.origins == LabelOrigin.PERSON.value),
        is_correspondent=is_correspondent,
    )
    return known_senders, detect_phishing(mailbox_facts.facts, mailbox_facts.outcomes, known_senders)
