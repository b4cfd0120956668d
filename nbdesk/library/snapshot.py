"""An immutable view of a library: its contents, and the scores and verdicts of one training result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbdesk.classifier.message_classifier import Classifier, ContextWeights
from nbdesk.classifier.scoring import ComposedScores, compose_scores
from nbdesk.core.arrays import Int64s, Mask
from nbdesk.core.enums import FIRST_CATEGORY_ID, Label, LabelOrigin, Verdict
from nbdesk.library.contents import LibraryContents
from nbdesk.library.message_folders import MessageFolders
from nbdesk.library.message_rows import MessageRows
from nbdesk.library.training_result import TrainingResult
from nbdesk.mail.message import Message
from nbdesk.ml.verdicts import compute_verdicts
from nbdesk.phishing.warning import MailWarning
from nbdesk.phishing.wording import build_warnings
from nbdesk.storage.current_labels import CurrentLabels


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Immutable, so any thread may use it. Arrays have one value for each row of `message_rows`."""

    contents: LibraryContents = field(default_factory=LibraryContents)
    training_result: TrainingResult = field(default_factory=TrainingResult)

    @property
    def message_rows(self) -> MessageRows:
        return self.contents.message_rows

    @property
    def ids(self) -> Int64s:
        return self.contents.message_rows.ids

    @property
    def labels(self) -> CurrentLabels:
        return self.contents.labels

    @property
    def message_folders(self) -> MessageFolders:
        return self.contents.message_folders

    @property
    def is_model_current(self) -> bool:
        """Whether the model was trained on the current messages and labels."""
        return self.training_result.training_key == self.contents.training_key

    @cached_property
    def is_unlabelled(self) -> Mask:
        mask: Mask = self.labels.label == Label.NONE
        return mask

    def align_values(self, values: NDArray[Any] | None, fill_value: float) -> NDArray[Any]:
        """Reindex `values` from the rows of the training result to the current rows.

        Rows that have no value, or all rows if `values` is None, get `fill_value`.
        """
        aligned_values = np.full(len(self.ids), fill_value)
        trained_ids = self.training_result.ids
        if values is None:
            return aligned_values
        if np.array_equal(trained_ids, self.ids[: len(trained_ids)]):
            aligned_values[: len(trained_ids)] = values
        else:
            aligned_values[self.message_rows.mask_ids(trained_ids)] = values[np.isin(trained_ids, self.ids)]
        return aligned_values

    def compute_warnings(self, message: Message) -> Sequence[MailWarning]:
        """Return the warnings for `message`, which need not be in the library. No model is required."""
        return build_warnings(message, self.training_result.known_senders).warnings

    @cached_property
    def has_warning(self) -> Mask:
        """Mask of the messages that have a warning, regardless of their label."""
        mask: Mask = self._warning_counts > 0
        return mask

    @cached_property
    def _warning_counts(self) -> Int64s:
        return self.align_values(self.training_result.warning_counts, 0)

    @cached_property
    def has_active_warning(self) -> Mask:
        """Mask of the messages with a warning and no ham label from the user.

        Nothing else may mark them as ham.
        """
        return self.align_values(self.training_result.has_active_warning, False)

    def compose_scores(self, model_scores: NDArray[Any] | None) -> ComposedScores:
        """Apply the library's warnings and sender rules to `model_scores`, which are by the model's rows."""
        warning_counts = np.where(self.has_active_warning, self._warning_counts, 0)
        scores, contents = self.align_values(model_scores, np.nan), self.contents
        return compose_scores(scores, warning_counts, contents.rule_labels, contents.preferences.cutoffs)

    @cached_property
    def _composed_scores(self) -> ComposedScores:
        return self.compose_scores(self.training_result.model.scores if self.training_result.model else None)

    @property
    def scores(self) -> NDArray[np.float64]:
        """Log-odds of spam, with warnings and sender rules applied; NaN where the model has not scored."""
        return self._composed_scores.final_scores

    @property
    def is_ruled(self) -> Mask:
        """Mask of the messages whose score a sender rule decides."""
        return self._composed_scores.is_ruled

    @cached_property
    def verdicts(self) -> NDArray[np.int8]:
        return compute_verdicts(self.scores, self.contents.preferences.cutoffs)

    @cached_property
    def classifier(self) -> Classifier | None:
        """The classifier that reproduces `scores` and `verdicts` for one message, or None if untrained."""
        result, contents = self.training_result, self.contents
        if result.model is None:
            return None
        model, cutoffs = result.model, contents.preferences.cutoffs
        context = ContextWeights(model.hint_weights, result.correspondents, model.correspondent_weight)
        return Classifier(
            result.scheme, model.weights, context, contents.sender_rules, cutoffs, result.known_senders
        )

    def mask_predicted(self, verdict: Verdict) -> Mask:
        """Return a mask of the unlabelled messages that have `verdict`."""
        mask: Mask = self.is_unlabelled & (self.verdicts == verdict)
        return mask

    @cached_property
    def is_presumed_spam(self) -> Mask:
        """Mask of the messages that are labelled spam, or are unlabelled and have a positive score."""
        return np.where(self.is_unlabelled, self.scores > 0, self.labels.classes == Label.SPAM)

    def _mask_folder_conflicts(self, classes: NDArray[np.int8]) -> Mask:
        """Return a mask of the messages that `classes` marks as spam in a kept folder, or as ham in Junk."""
        folders = self.message_folders
        mask: Mask = (folders.is_kept & (classes == Label.SPAM)) | (
            folders.is_in_junk & (classes == Label.HAM)
        )
        return mask

    @cached_property
    def has_verdict_conflict(self) -> Mask:
        """Mask of the unreviewed messages whose verdict conflicts with their folder role.

        A label that an import assigned to a whole folder does not count as a review.
        """
        labels = self.labels
        has_folder_label = (labels.origin == LabelOrigin.IMPORT) & ~self._mask_folder_conflicts(
            labels.classes
        )
        mask: Mask = (self.is_unlabelled | has_folder_label) & self._mask_folder_conflicts(self.verdicts)
        return mask

    @cached_property
    def is_misfiled(self) -> Mask:
        """Mask of `has_verdict_conflict` and of the messages whose label conflicts with their folder role."""
        mask: Mask = self.has_verdict_conflict | self._mask_folder_conflicts(self.labels.classes)
        return mask

    @cached_property
    def unconfirmed_move_labels(self) -> NDArray[np.int8]:
        """The label that confirming each message's bulk or unread move would give, or NONE."""
        labels, moves = self.labels, self.message_folders.unlabelled_moves
        is_resolved = (~self.is_unlabelled & (labels.origin != LabelOrigin.IMPORT)) | (
            labels.classes == moves
        )
        return np.where(is_resolved, Label.NONE, moves).astype(np.int8)

    @cached_property
    def group_ids(self) -> Int64s:
        """The id of each message's group of near duplicates, or -1 if it has not been grouped yet."""
        return self.align_values(self.training_result.group_ids, -1)

    @cached_property
    def near_duplicate_counts(self) -> Int64s:
        """The number of other, unlabelled messages in each message's group of near duplicates."""
        is_grouped = self.group_ids >= 0
        group_sizes = np.bincount(
            self.group_ids[is_grouped & self.is_unlabelled], minlength=len(self.training_result.ids) + 1
        )
        return np.where(is_grouped, group_sizes[self.group_ids] - self.is_unlabelled, 0)

    @cached_property
    def _is_class_unchanged(self) -> Mask:
        """Mask of the messages whose class is the same as at training time."""
        mask: Mask = self.labels.classes == self.align_values(self.training_result.classes, Label.NONE)
        return mask

    @cached_property
    def outdated_accepted_ids(self) -> Int64s:
        """The ids of the messages whose accepted label the model now disagrees with."""
        ids = self.training_result.outdated_accepted_ids
        return ids[np.isin(ids, self.ids[self._is_class_unchanged & ~self.labels.is_trusted])]

    def _filter_unconfirmed(self, ids: Int64s) -> Int64s:
        """Return those of `ids` whose label is trusted, unconfirmed and unchanged since training."""
        return ids[
            np.isin(
                ids, self.ids[self._is_class_unchanged & self.labels.is_trusted & ~self.labels.is_confirmed]
            )
        ]

    @cached_property
    def recheck_ids(self) -> Int64s:
        """The ids of the messages whose answer may be a label error, and that Review asks about again."""
        return self._prepend_contradicted(self._filter_unconfirmed(self.training_result.recheck_ids))

    def _prepend_contradicted(self, ids: Int64s) -> Int64s:
        """Return `ids` after the ids of the labels that a later move contradicts, the most likely errors."""
        contradicted_ids = self.ids[self.labels.is_contradicted_by_move]
        return np.append(contradicted_ids, ids[~np.isin(ids, contradicted_ids)])

    @cached_property
    def reopened_question_ids(self) -> Int64s:
        """The ids of the labelled messages that are open questions in Review."""
        return np.append(self.outdated_accepted_ids, self.recheck_ids)

    @cached_property
    def suspected_label_error_ids(self) -> Int64s:
        """The ids of the messages whose label may be wrong, the most likely error first."""
        return np.append(
            self._prepend_contradicted(
                self._filter_unconfirmed(self.training_result.suspected_label_error_ids)
            ),
            self.outdated_accepted_ids,
        )

    @cached_property
    def suggested_categories(self) -> Int64s:
        """The category suggested for ham that has none and is in no category's folder, or NONE."""
        if (suggestions := self.training_result.suggestions) is None:
            return np.broadcast_to(Label.NONE, len(self.ids))
        best_labels = self.align_values(suggestions.labels[suggestions.model.best_classes], Label.NONE)
        is_plain_ham = (self.labels.label == Label.HAM) | self.mask_predicted(Verdict.HAM)
        if category_folders := self.contents.category_folders:
            is_plain_ham &= ~self.message_rows.mask_present_in_folders(category_folders.values())
        is_existing_category = np.isin(best_labels, list(self.contents.categories))
        return np.where(
            is_plain_ham & (best_labels >= FIRST_CATEGORY_ID) & is_existing_category, best_labels, Label.NONE
        )

    def precompute_arrays(self) -> Snapshot:
        """Fill the caches on the calling thread, so that the GUI thread need not while painting.

        Return `self`.
        """
        _ = (
            self.is_model_current,
            self.verdicts,
            self.near_duplicate_counts,
            self.suspected_label_error_ids,
            self.suggested_categories,
            self.message_rows.folder_message_counts,
        )
        _ = (
            self.recheck_ids,
            self.is_misfiled,
            self.has_warning,
            self.message_folders.is_outgoing,
            self.message_folders.folder_ids,
        )
        for source in self.contents.sources:
            self.message_rows.count_source_messages(source)
        return self
