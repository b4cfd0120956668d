"""Estimates the share of all mail that is on the wrong side, from the model in use.

No sample of a few dozen answers can measure an error near 1%, so this rests on calibration. The interval
allows for how far calibration was off in trials; it is not a bound that holds for any mail.
"""

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Floats, apply_sigmoid
from nbdesk.core.enums import FolderHint
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.evaluation.report import Estimate
from nbdesk.ml.models.calibration import chance_of_slip
from nbdesk.ml.models.spam_model import SpamModel

_FEWEST, _FEWEST_OF_EACH = 40, 3
"""Labels or hints. With fewer, a model can be sure and wrong about most of a mailbox."""
_SHARPEN = 1.3
"""Scores are held back to keep wanted mail safe, so they overstate the error. Chosen by trial."""
_TIMES_LESS, _MORE = 12.0, 1.5
"""In trials the truth was as low as a twelfth, and wrong verdicts up to 150% more than expected."""
_UNSEEN, _UNSEEN_MESSAGES = 0.018, 2
"""Allows for mistakes that the model is sure of, such as those it shares with the provider. By trial."""
_MOST = 0.06
"""Above this, the interval would be too wide to say anything."""


def chances_wrong(model: SpamModel, known: Supervision) -> Floats:
    """(messages,): the chance that each one's label or, having none, the sign of its score is wrong."""
    towards_label = (2.0 * known.labels - 1) * np.where(
        known.has_trusted_label, model.held_out_scores, model.scores
    )
    chances = apply_sigmoid(-_SHARPEN * np.where(known.labels >= 0, towards_label, np.abs(model.scores)))
    firm = known.has_strong_label
    chances[firm] = chance_of_slip(model.held_out_scores[firm], known.labels[firm], model.label_error_rate)
    return np.where(known.confirmed, 0.0, chances)


def estimate_error_rate(model: SpamModel | None, known: Supervision) -> Estimate | None:
    """None while there is no telling, as with a textbook model, whose scores are not calibrated."""
    if model is None or not model.is_calibrated or not _has_evidence(known):
        return None
    chances, size = chances_wrong(model, known), len(known.labels)
    value, in_verdicts = float(chances.mean()), float(chances[~known.has_trusted_label].sum() / size)
    if value > _MOST:
        return None
    low = max(value / _TIMES_LESS - _UNSEEN / 10 - _UNSEEN_MESSAGES / size, 0.0)
    return Estimate(value, low, value + _MORE * in_verdicts + _UNSEEN + _UNSEEN_MESSAGES / size)


def _has_evidence(known: Supervision) -> bool:
    classes = np.where(known.has_trusted_label, known.labels, known.weak_labels)
    spam, ham = (int(np.sum(classes == each)) for each in (SPAM, HAM))
    # An Inbox says little until a Junk folder shows that something sorts the mail.
    telling = int(known.has_trusted_label.sum() + np.sum(known.hints == FolderHint.JUNK))
    return min(spam, ham) >= _FEWEST_OF_EACH and telling >= _FEWEST
