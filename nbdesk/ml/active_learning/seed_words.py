"""Words that are typical of spam and of wanted mail. They choose Review's questions, and never a verdict."""

import numpy as np

from nbdesk.core.arrays import Floats, Keys, standardize_values
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.models.linear_weights import compute_row_norms

SPAM_WORDS = """
    click unsubscribe remove removed opt offer offers free bonus gift prize winner won win congratulations
    lottery claim reward exclusive limited hurry instant instantly amazing incredible guarantee guaranteed
    cheap cheapest discount discounts lowest prices save savings bargain sale shipping order buy
    satisfaction special promotion promo advertisement subscriber mailings online website visit here money
    cash earn income profit profits rich wealth million millions dollars usd investment investors stock
    stocks bitcoin crypto forex casino jackpot loan loans mortgage refinance debt approved qualify dear
    sir madam beneficiary inheritance deceased kin barrister funds foreign confidential urgent transaction
    assistance proposal charity donation compensation verify verification suspended expire expired
    password mailbox quota unauthorized account bank paypal pharmacy pills pill meds medication
    medications prescription drugs viagra cialis generic dosage doctor weight diet herbal natural
    enlargement penis erection sexual sex sexy porn adult girls dating singles replica watches rolex
    luxury oem software diploma degree seo marketing leads supplier manufacturer factory wholesale catalog
    quality products worldwide
"""
HAM_WORDS = """
    re fw fwd wrote thanks thank hi cc attached forwarded sent subject original meeting meet call agenda
    schedule scheduled discuss discussed discussion conference minutes monday tuesday wednesday thursday
    friday tomorrow yesterday morning afternoon tonight weekend pm lunch dinner think thought guess maybe
    probably sure sorry seems anyway actually though question questions comments let know draft review
    revised changes update updated project team group issue issues problem fix error file version data
    notes talk talked asked said he she
"""
_ODD_WORDS = 0.4
"""The weight of a message's mean inverse document frequency: spam is full of odd words. Chosen by trial."""


def compute_seed_scores(matrix: FeatureMatrix, spam_keys: Keys, ham_keys: Keys) -> Floats:
    """(messages,): higher for likelier spam. The keys are those of the two lists' words as clues."""
    weights = np.zeros(matrix.vocabulary.size)
    weights[matrix.vocabulary.find_columns(spam_keys)] = 1
    weights[matrix.vocabulary.find_columns(ham_keys)] = -1
    lengths = compute_row_norms(matrix.get_row_lengths())
    words = matrix.dot(weights) / lengths
    odd = matrix.dot(-np.log1p(matrix.get_document_frequency())) / lengths**2
    return standardize_values(words) + _ODD_WORDS * standardize_values(odd)
