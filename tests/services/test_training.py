"""Tests of training, saved models, evaluation and review."""

import sqlite3
import weakref
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from nbdesk.core.enums import FolderRole, Label, Verdict
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.maintenance.feature_cache import iter_feature_blocks
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.ml.models import training as model_training
from nbdesk.presentation import insights_text
from nbdesk.presentation.model_text import format_model_summary
from nbdesk.presentation.spot_check_text import format_spot_check
from nbdesk.services.explain import explanation, feature_list
from nbdesk.services.labels import folder_roles, labelling, sender_rule_edits, skips
from nbdesk.services.labels.spot_check import SpotCheck
from nbdesk.services.reading.message_loading import load_message
from nbdesk.services.review.review_progress import compute_review_progress
from nbdesk.services.search.query_execution import match_query
from nbdesk.services.training import persistence, service
from nbdesk.services.training.service import TrainingService
from tests.support.mail_builders import (
    build_message,
    generate_message,
    get_next_question_ids,
    get_true_label,
    import_raw_messages,
    populate_library,
    train_and_save,
)

MODELS = [
    ModelSettings(),
    ModelSettings("bernoulli"),
    ModelSettings("bernoulli", textbook=True),
    ModelSettings("multinomial", textbook=True, weighting="tfidf", stem=True, stop_words=True),
]


def explain_message_id(library: Library, message_id: int):
    """Train, and return the explanation of the score of `message_id`."""
    snapshot = train_and_save(library)
    described_message = explanation.StoredMessageFeatures(
        load_message(library, message_id), snapshot.training_result.scheme
    )
    return explanation.explain_verdict(snapshot, described_message)


def test_loading_features_releases_stored_blocks(library, monkeypatch):
    def track_blocks(*arguments):
        for block in iter_feature_blocks(*arguments):
            block_references.append(weakref.ref(block.keys.base))
            yield block

    block_references = []
    monkeypatch.setattr(service, "iter_feature_blocks", track_blocks)
    train_and_save(populate_library(library, 30, 10))
    assert [reference() is None for reference in block_references] == [True]


@pytest.mark.parametrize("model", MODELS)
def test_evaluation_does_not_train_library_model(library, model):
    populate_library(library, 90, 60).update_preferences(lambda _: {"model": model})
    training_service = TrainingService(library)
    evaluation = training_service.evaluate_model(library.snapshot, Progress())
    report = training_service.compute_full_report(evaluation, Progress())
    assert report.accuracy == evaluation.report.accuracy and report.accuracy.value > 0.95
    assert [min(model_result.accuracies) > 0.9 for model_result in report.comparison] == [True] * 3
    assert library.snapshot.training_result.model is None


@pytest.mark.parametrize("model", MODELS)
def test_model_classifies_correctly_and_evidence_sums_to_score(library, model):
    populate_library(library, 60, 24).update_preferences(lambda _: {"model": model})
    scores = train_and_save(library).scores
    for message_id, score in enumerate(scores, 1):
        assert (score > 0) == (get_true_label(library, message_id) == Label.SPAM)
        assert sum(
            weight for _, weight in explain_message_id(library, message_id).evidence.rows
        ) == pytest.approx(score, abs=1e-9)


def test_no_verdict_until_both_classes_are_labelled(library):
    labelling.set_labels(populate_library(library, 9), [1], Label.SPAM)
    assert (train_and_save(library).verdicts == Verdict.NONE).all()
    assert format_model_summary(library.snapshot) == "Label one ham to start the model"
    labelling.set_labels(library, [2], Label.HAM)
    assert (train_and_save(library).verdicts != Verdict.NONE).all()


def test_saved_model_is_restored_without_training(library, monkeypatch):
    scores, question_ids = (
        train_and_save(populate_library(library, 60, 20)).scores,
        get_next_question_ids(library),
    )
    monkeypatch.delattr(service, "iter_feature_blocks")
    with Library(library.path) as reopened_library:
        snapshot = TrainingService(reopened_library).train()
        assert np.array_equal(snapshot.scores, scores)
        assert np.array_equal(get_next_question_ids(reopened_library), question_ids)
        assert snapshot.classifier.classify_message(
            load_message(reopened_library, 50).message
        ).score == pytest.approx(scores[49])


@pytest.mark.parametrize(
    "corrupting_sql",
    [
        "UPDATE derived SET data = randomblob(length(data))",
        "UPDATE derived SET data = 'text'",
        "UPDATE derived SET kind = 'of another version ' || kind",
        "DELETE FROM derived",
        "DELETE FROM search_1_data WHERE id > 10",
        "UPDATE search_1_data SET block = x'ffffffffffffffffffff'",
        "DROP TABLE search_1",
        "INSERT INTO index_queue VALUES (1, 1, '[1]', randomblob(99))",
        "DROP TABLE search_1_config",
        "UPDATE settings SET value = '{\"version\": 0}' WHERE name = 'search'",
    ],
)
def test_corrupt_derived_data_is_rebuilt(library, corrupting_sql):
    scores = train_and_save(populate_library(library, 60, 20)).scores
    library.close()
    with closing(sqlite3.connect(library.path, isolation_level=None)) as connection:
        connection.execute(corrupting_sql)
    with Library(library.path) as reopened_library:
        assert train_and_save(reopened_library).scores == pytest.approx(scores)
        assert import_raw_messages(reopened_library, [generate_message(60)], "more").summary.imported == 1
        assert match_query(reopened_library, reopened_library.snapshot, "offer")[0].sum() == 21


def test_most_specific_rule_applies_and_appears_in_evidence(library):
    populate_library(library, 60, 24)
    sender_rule_edits.set_rule(library, " *@Deals.Example ", Label.HAM)
    sender_rule_edits.set_rule(library, "Seller <seller0@deals.example>", Label.SPAM)
    import_raw_messages(
        library,
        [
            build_message("Prize", "cash casino", sender)
            for sender in ("a@mail.deals.example", "a@baddeals.example")
        ],
        "new",
    )
    snapshot = train_and_save(library)
    assert snapshot.verdicts[[21, 27, 60]].tolist() == [Label.SPAM, Label.HAM, Label.HAM]
    assert not snapshot.is_ruled[61]
    result = explain_message_id(library, 28)
    assert result.rule == "always ham from deals.example"
    assert sum(weight for _, weight in result.evidence.rows) == pytest.approx(snapshot.scores[27])
    sender_rule_edits.remove_rule(library, "deals.example")
    assert library.snapshot.scores[27] > 0
    with pytest.raises(UserError, match="not an address or a domain"):
        sender_rule_edits.set_rule(library, "com", Label.SPAM)


def test_ignored_feature_has_no_weight_until_restored(library):
    feature = next(
        feature
        for feature, _ in explain_message_id(populate_library(library, 60, 24), 28).evidence.features
        if feature.text.isalpha()
    )
    feature_list.ignore_term(library, feature.text, feature.match_keys)
    assert feature.text not in dict(explain_message_id(library, 28).evidence.rows)
    feature_list.restore_term(library, feature.text)
    assert feature.text in dict(explain_message_id(library, 28).evidence.rows)


def test_feature_list_counts_labelled_messages(library):
    snapshot = train_and_save(populate_library(library, 60, 30))
    entries = feature_list.TermCache(library).list_strongest_terms(snapshot, Progress())
    document_frequency = sum(
        "casino" in load_message(library, message_id).message.text for message_id in range(1, 31)
    )
    (casino_entry,) = [entry for entry in entries if entry.text == "casino"]
    assert (casino_entry.spam_count, casino_entry.ham_count) == (
        document_frequency,
        0,
    ) and casino_entry.weight > 0
    sort_keys = [(entry.term.is_structural, -abs(entry.weight)) for entry in entries]
    assert sort_keys == sorted(sort_keys) and sort_keys[-1][0]
    assert feature_list.TermCache(library).find_term(snapshot, "casino") == [casino_entry]


def test_label_error_is_suspected_until_confirmed(library):
    labelling.set_labels(populate_library(library, 90, 90), [4], Label.HAM)
    assert train_and_save(library).suspected_label_error_ids.tolist() == [4]
    labelling.confirm_labels(library, [4])
    with Library(library.path) as reopened_library:
        assert train_and_save(reopened_library).suspected_label_error_ids.tolist() == []


def test_contradicted_accepted_label_returns_to_review(library):
    labelling.accept_predictions(populate_library(library, 90, 60), spam_ids=[62], ham_ids=[])
    assert get_next_question_ids(library)[0] == 62


def test_review_omits_skipped_messages_and_ends(library):
    skipped_ids = get_next_question_ids(populate_library(library, 12))
    skips.skip_in_review(library, skipped_ids)
    assert sorted([*skipped_ids, *get_next_question_ids(library)]) == list(range(1, 13))
    labelling.set_labels(library, get_next_question_ids(library), Label.HAM)
    assert not len(get_next_question_ids(library))


def test_review_stays_done_after_new_messages(library):
    training_service = TrainingService(populate_library(library, 300))
    done_states = []
    for _ in range(10):
        for message_id in training_service.select_next_questions():
            labelling.set_labels(library, [message_id], get_true_label(library, message_id))
        done_states.append(compute_review_progress(training_service.train()).is_done)
    assert not done_states[0] and done_states[-1]
    import_raw_messages(library, map(generate_message, range(300, 310)), "new.mbox")
    assert compute_review_progress(training_service.train()).is_done


def test_imported_labels_do_not_count_as_answers(library):
    import_raw_messages(library, map(generate_message, range(0, 90, 3)), "junk.mbox", "spam")
    labelling.set_labels(populate_library(library, 90), library.snapshot.ids[-2:], Label.HAM)
    assert compute_review_progress(train_and_save(library)).answer_count == 2


@pytest.mark.parametrize("batch_size", [1, 70])
def test_labelling_spam_before_ham_does_not_bias_predictions(library, batch_size):
    populate_library(library, 300)
    for label in (Label.SPAM, Label.HAM):
        ids = [message_id for message_id in range(1, 100) if get_true_label(library, message_id) == label]
        for start in range(0, len(ids), batch_size):
            labelling.set_labels(library, ids[start : start + batch_size], label)
    assert train_and_save(library).is_presumed_spam.tolist() == [index % 3 == 0 for index in range(300)]


def test_evaluation_excludes_accepted_labels(library):
    labelling.accept_predictions(
        populate_library(library, 120, 12), spam_ids=range(13, 121, 3), ham_ids=range(14, 121, 3)
    )
    assert "too few labels to tell yet: 4 spam and 8 ham" in insights_text.format_evaluation_summary(
        TrainingService(library).evaluate_model(library.snapshot, Progress())
    )


@pytest.mark.parametrize(
    ("answers", "expected_text"),
    [
        (
            [Label.SPAM] * 60,
            "You checked 60 and found no mistake: at most 5% of the other 1,711 are wanted mail.",
        ),
        (
            [Label.SPAM] * 59 + [Label.HAM],
            "You checked 60 and found 1 mistake: at most 8% of the other 1,711 are wanted mail.",
        ),
        ([Label.SPAM] * 59 + [Label.NONE], "found no mistake (1 skipped, counted as wrong): at most 8%"),
        ([Label.SPAM] * 59, "You checked 59 of 60. Finish the sample to learn the risk."),
    ],
)
def test_spot_check_reports_bound_only_when_finished(answers, expected_text):
    spot_check = SpotCheck.draw_sample(np.arange(1771), Label.SPAM)
    spot_check.answers += answers
    assert expected_text in format_spot_check(spot_check)
    assert len(spot_check.unchecked_ids) == 1771 - len(answers)


def test_role_change_from_drafts_to_sent_retrains(library: Library) -> None:
    import_raw_messages(
        populate_library(library, 60, 24), [build_message("Hello", To="friend1@example.org")], "outgoing.mbox"
    )
    folder_id = int(library.snapshot.message_folders.folder_ids[-1])
    folder_roles.set_folder_role(library, folder_id, FolderRole.DRAFTS)
    previous_scores = train_and_save(library).scores
    folder_roles.set_folder_role(library, folder_id, FolderRole.SENT)
    # Message 2 is from friend1, who is a correspondent only if the folder is Sent.
    assert train_and_save(library).scores[1] < previous_scores[1] - 2


def test_rule_removal_updates_outdated_accepted_labels(library: Library) -> None:
    labelling.accept_predictions(populate_library(library, 90, 60), spam_ids=[62], ham_ids=[])
    sender_rule_edits.set_rule(library, "example.org", Label.HAM)
    assert train_and_save(library).outdated_accepted_ids.tolist() == []
    sender_rule_edits.remove_rule(library, "example.org")
    assert train_and_save(library).outdated_accepted_ids.tolist() == [62]


def test_non_finite_scores_raise_and_keep_the_previous_model(
    library: Library, monkeypatch: pytest.MonkeyPatch
) -> None:
    previous_snapshot = train_and_save(populate_library(library, 60, 24))
    invalid_model = replace(previous_snapshot.training_result.model, scores=np.full(60, np.nan))
    monkeypatch.setattr(model_training, "train_nbsvm", lambda *_: invalid_model)
    labelling.set_labels(library, [25], Label.SPAM)
    with pytest.raises(FloatingPointError, match="non-finite scores: 60 of 60"):
        TrainingService(library).train_and_save()
    assert (
        np.array_equal(library.snapshot.scores, previous_snapshot.scores)
        and not library.snapshot.is_model_current
    )
    with Library(library.path) as reopened_library:
        persistence.restore_result(reopened_library)
        assert np.array_equal(reopened_library.snapshot.scores, previous_snapshot.scores)
