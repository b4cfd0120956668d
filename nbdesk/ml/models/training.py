"""The entry point for training a spam model: dispatches to NB-SVM or a textbook model."""

from nbdesk.core.arrays import HAM, SPAM, Keys, require_finite
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.ml.models.nbsvm.default_model import train_nbsvm
from nbdesk.ml.models.spam_model import SpamModel
from nbdesk.ml.models.textbook import train_textbook_model


def train_spam_model(
    matrix: FeatureMatrix, supervision: Supervision, settings: ModelSettings, ignored_keys: Keys
) -> SpamModel | None:
    """Return a model with every row of `matrix` scored, or None until each class has some supervision.

    A textbook model uses only the labels. Raise `FloatingPointError` if a score is not finite.
    """
    model = None
    if not settings.textbook:
        model = train_nbsvm(matrix, supervision, settings.kind == "bernoulli", ignored_keys)
    elif (supervision.labels == HAM).any() and (supervision.labels == SPAM).any():
        model = train_textbook_model(matrix, supervision, settings, ignored_keys)
    if model:
        require_finite("scores", model.scores)
    return model
