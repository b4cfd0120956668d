import numpy as np

from nbdesk.features.descriptions import hash_term
from nbdesk.features.scheme import FeatureScheme
from nbdesk.ml.active_learning.seed_words import HAM_WORDS, SPAM_WORDS, compute_seed_scores
from tests.ml.mailbox import build_text_matrix


def test_the_prior_ranks_an_offer_above_other_mail_and_a_note_below():
    keys = (
        np.array([key for word in words.split() for key in hash_term(word, FeatureScheme())], np.uint32)
        for words in (SPAM_WORDS, HAM_WORDS)
    )
    texts = ["Claim your free prize", "The river is high", "Thanks, lunch on Friday"]
    offer, other, note = compute_seed_scores(build_text_matrix(texts), *keys)
    assert offer > other > note
