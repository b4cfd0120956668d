"""Explanations, held-out explanations and ignored features, with trained models."""

import json

import pytest

from nbdesk.core.enums import Label, Verdict
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.presentation.reason_text import format_reason
from nbdesk.services.explain import explanation, feature_list
from nbdesk.services.labels import labelling
from nbdesk.services.reading.message_loading import load_message
from nbdesk.services.training.persistence import restore_result
from tests.cli.command import run_nbdesk
from tests.support.mail_builders import SPAM_WORDS, populate_library, train_and_save

MODEL_SETTINGS = [
    ModelSettings(),
    ModelSettings("bernoulli", textbook=True),
    ModelSettings("multinomial", textbook=True, weighting="tfidf"),
]


def load_explanation_inputs(library: Library, message_id: int):
    snapshot = library.snapshot
    return snapshot, explanation.StoredMessageFeatures(
        load_message(library, message_id), snapshot.training_result.scheme
    )


def populate_with_label_error(library: Library) -> Library:
    labelling.set_labels(populate_library(library, 90, 90), [4], Label.HAM)
    return library


@pytest.mark.parametrize("model_settings", MODEL_SETTINGS)
def test_suspected_label_error_is_explained_by_held_out_model(library, model_settings):
    populate_with_label_error(library).update_preferences(lambda _: {"model": model_settings})
    train_and_save(library)
    with Library(library.path) as reopened:
        restore_result(reopened)
        for open_library in (library, reopened):
            held_out = explanation.explain_without_label(*load_explanation_inputs(open_library, 4))
            assert held_out.score == pytest.approx(
                explanation.get_held_out_score(open_library.snapshot, 4), abs=1e-3
            )
            assert held_out.score > max(
                explanation.explain_verdict(*load_explanation_inputs(open_library, 4)).score, 0
            )
            assert any(f"“{word}" in format_reason(held_out) for word in SPAM_WORDS.split())
            assert explanation.explain_without_label(*load_explanation_inputs(open_library, 5)) is None
    assert {label for _, label in explanation.find_influential_labels(library, library.snapshot, 4)} == {
        Label.SPAM
    }


def test_show_includes_held_out_classification(library):
    train_and_save(populate_with_label_error(library))
    record = json.loads(run_nbdesk(library.path, "show", "4", "--json"))
    for classification in (record, record["without_label"]):
        assert sum(row["weight"] for row in classification["evidence"]) == pytest.approx(
            classification["score"], abs=1e-6
        )
    stdout = run_nbdesk(library.path, "show", "4")
    assert "a model that has not seen it" in stdout and record["without_label"]["reason"] in stdout


@pytest.mark.parametrize("model_settings", [*MODEL_SETTINGS[:2], ModelSettings("multinomial", textbook=True)])
def test_reason_agrees_with_verdict(library, model_settings):
    populate_library(library, 90, 60).update_preferences(lambda _: {"model": model_settings})
    train_and_save(library)
    expected_phrases = {Verdict.SPAM: "typical of your spam", Verdict.HAM: "typical of your wanted mail"}
    classifications = [
        explanation.explain_verdict(*load_explanation_inputs(library, message_id))
        for message_id in range(61, 91)
    ]
    assert {classification.verdict for classification in classifications} >= set(expected_phrases)
    assert all(
        expected_phrases[classification.verdict] in format_reason(classification)
        for classification in classifications
        if classification.verdict in expected_phrases
    )


def test_structural_feature_is_ignored_until_restored(library):
    train_and_save(populate_library(library, 90, 60))
    evidence = explanation.explain_verdict(*load_explanation_inputs(library, 61)).evidence
    (feature,) = [feature for feature, _ in evidence.features if feature.text == "sent from deals.example"]
    assert explanation.compute_feature_usage(library.snapshot, feature.match_keys).spam_count == 20
    feature_list.ignore_term(library, feature.text, evidence.attribution.get_source_keys(feature))
    assert list(feature_list.get_ignored_terms(train_and_save(library).contents.preferences)) == [
        feature.text
    ]
    assert feature.text not in dict(
        explanation.explain_verdict(*load_explanation_inputs(library, 61)).evidence.rows
    )
    feature_list.restore_term(library, feature.text)
    assert not train_and_save(library).contents.preferences.ignored
    assert explanation.explain_verdict(*load_explanation_inputs(library, 61)).evidence.rows == evidence.rows


def test_term_list_has_whole_words_before_structural_features(library):
    terms = feature_list.TermCache(library).list_strongest_terms(
        train_and_save(populate_library(library, 90, 60)), Progress()
    )
    texts = [term.text for term in terms]
    assert len(set(texts)) == len(texts) and not {"the", "of the", "casi"} & set(texts)
    structural_term = terms[texts.index("sent from deals.example")]
    assert (structural_term.spam_count, structural_term.ham_count) == (20, 0) and texts.index(
        "casino"
    ) < texts.index(structural_term.text)
