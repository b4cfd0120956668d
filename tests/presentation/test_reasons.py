"""Reason sentences, evidence rows and highlights, computed from fixed weights."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.classifier.evidence import Evidence, MessageFeatures
from nbdesk.classifier.message_classifier import Classification
from nbdesk.core.enums import Verdict
from nbdesk.features.descriptions import hash_term
from nbdesk.features.scheme import FeatureScheme
from nbdesk.ml.models.linear_weights import Explanation
from nbdesk.phishing.warning import MailWarning
from nbdesk.presentation.evidence_tree import build_evidence_rows, select_highlights
from nbdesk.presentation.reason_text import format_classification_probability, format_reason
from tests.features.messages import DEFAULT_SCHEME, build_message, extract_features_by_text, extract_key_set

FORGED_SENDER_WARNING = MailWarning(
    "sender", "Not from the shop.", "The checks failed.", "sender not confirmed"
)


def build_evidence(message, get_weight, intercept=0.0, scheme=DEFAULT_SCHEME) -> Evidence:
    features = MessageFeatures(message, scheme)
    weights = np.array([get_weight(key) for key in features.keys.tolist()], float)
    return Evidence.from_explanation(features, Explanation(weights, intercept, None))


def build_word_evidence(text, weights, **options):
    """Return the evidence for the body `text`, given the `weights` of words and word pairs."""
    weights_by_key = {hash_term(term, DEFAULT_SCHEME)[0]: weight for term, weight in weights.items()}
    return build_evidence(build_message(text), lambda key: weights_by_key.get(key, 0), **options)


def get_feature_weights(evidence):
    return {feature.text: pytest.approx(weight) for feature, weight in evidence.features}


def build_reason(evidence, verdict, **options):
    return format_reason(Classification(verdict, evidence.total, evidence, **options))


def test_word_weight_includes_bigrams_prefix_and_subject_occurrence():
    evidence = build_evidence(build_message("the winner, and", "Winner"), lambda _: 1)
    assert get_feature_weights(evidence) == {
        "winner": 5,
        "the": 1,
        "and": 1.5,
        "punctuation and symbols": 1.5,
    }
    assert len(evidence.attribution.get_source_keys(evidence.features[0][0])) == 5


def test_weighted_bigram_is_one_phrase():
    weights = {"payment": 1, "problem": 1, "payment problem": 2, "click": 1, "click here": 1, "here": 0.1}
    evidence = build_word_evidence("A payment problem. Click here", weights)
    assert get_feature_weights(evidence) == {"payment problem": 4, "click here": 2, "here": 0.1}
    assert [feature.text_spans for feature, _ in select_highlights(evidence)] == [[(2, 17)], [(19, 29)]]


def test_word_that_also_occurs_alone_is_not_merged_into_phrase():
    weights = {"payment": 1, "problem": 1, "payment problem": 2}
    assert get_feature_weights(build_word_evidence("payment problem, no payment", weights)) == {
        "payment": 2,
        "problem": 2,
    }


def test_ignored_word_gets_no_bigram_weight():
    assert get_feature_weights(build_word_evidence("garden party", {"party": 1, "garden party": 1})) == {
        "party": 2
    }


@pytest.mark.parametrize(
    ("text", "expected_words"),
    [
        (
            "Pay $1,200.50 (20%) by e-mail to a.b@example.org.",
            ["pay", "$1,200.50", "20%", "e-mail", "a.b@example.org"],
        ),
        ("see https://www.shop.example/a-b?c=d today", ["see", "today"]),
        ("本公司有发票，欢迎来电。", ["本公司有发票", "欢迎来电"]),
        ("好，" * 12 + "欢迎\n来电\n谢谢", ["好", "欢迎来电", "谢谢"]),
        ("Die Straße", ["die", "straße"]),
    ],
)
def test_word_features_are_whole_words(text, expected_words):
    assert [
        feature.text
        for feature in extract_features_by_text(build_message(text)).values()
        if not feature.group
    ] == expected_words


@pytest.mark.parametrize(
    ("name", "value", "expected_texts"),
    [
        (
            "received",
            "by 2002:a05:612c:1b13:b0:49b:3a60:d7b with SMTP id x; Mon",
            ["passed through an unnamed server"],
        ),
        (
            "received",
            "from localhost ([127.0.0.1]) by mx.example for <a@b.example>",
            ["passed through mx.example"],
        ),
        ("received", "from unknown ([192.0.2.7]) by localhost", ["passed through 192.0.2.7"]),
        (
            "received",
            f"from a ({'x ' * 90}) by long-name.mail.example.org",
            ["passed through long-name.mail.example.org"],
        ),
        ("from", '"a@bank.example" <Jo@shop.example>', ["sent by jo@shop.example", "sent from shop.example"]),
        ("to", "a@example.org, B <b@example.org>", ["addressed to a@example.org and others"]),
        ("to", "undisclosed-recipients:;", ["addressed to no visible address"]),
        ("return-path", "<b-123=jo@lists.example>", ["bounces go to lists.example"]),
        ("message-id", "<a05.b0@mail.example>", ["got its ID from mail.example"]),
        (
            "user-agent",
            "Mozilla/5.0 (X11) Gecko/20100101 Thunderbird/68.1",
            ["written with Thunderbird/68.1"],
        ),
        ("content-type", 'multipart/mixed; boundary="a05"', ["made of several parts"]),
        ("list-id", "Choir <choir.example.org>", ["came by the list choir.example.org"]),
        (
            "authentication-results",
            "mx.example; spf=fail (dmarc=pass (dkim=pass))",
            ["failed the SPF sender check"],
        ),
    ],
)
def test_header_yields_structural_features(name, value, expected_texts):
    assert list(extract_features_by_text(build_message(headers={name: value}))) == expected_texts


def test_long_hidden_text_is_a_feature_but_preheader_is_not():
    preheader = "This week: ten new books, and a reading on Friday. " * 3 + "\u200c\u00a0" * 500
    assert extract_key_set(build_message("Hi", hidden_text=preheader)) == extract_key_set(build_message("Hi"))
    assert "much hidden text" in extract_features_by_text(
        build_message("Hi", hidden_text="ordinary prose " * 60)
    )


TEXT_FRAGMENTS = "the click here Click $ 5 , . - % ! > 发 票 ก \u200b é http:// a.example / @ by from ( ; <"
texts = st.lists(st.sampled_from([*TEXT_FRAGMENTS.split(), " ", " ", " ", "\n"]), max_size=60).map("".join)
headers = st.dictionaries(
    st.sampled_from(["from", "to", "received", "message-id", "list-id", "x-mailer"]), texts
)


@given(
    texts,
    texts,
    headers,
    st.randoms(use_true_random=True),
    st.sampled_from([DEFAULT_SCHEME, FeatureScheme(True, True)]),
)
def test_rows_are_nonzero_and_sum_to_total(text, subject, header_values, rng, scheme):
    message = build_message(text, subject, header_values)
    weights_by_key = {
        key: rng.choice([0, 0.004, 1]) * rng.uniform(-1, 1) for key in extract_key_set(message, scheme)
    }
    evidence = build_evidence(message, weights_by_key.get, 0.333, scheme)
    assert evidence.total == pytest.approx(sum(weights_by_key.values()) + 0.333, abs=1e-9)
    assert len({feature.key for feature, _ in evidence.features}) == len(evidence.features)
    *rows, total_row = [row for row in build_evidence_rows(evidence, (), 3, 1) if row.kind != "heading"]
    assert (
        sum(row.weight_hundredths for row in rows)
        == total_row.weight_hundredths
        == round(100 * evidence.total)
    )
    for row in rows:
        assert row.weight_hundredths and all(child.weight_hundredths for child in row.children)
        assert (
            not row.children
            or sum(child.weight_hundredths for child in row.children) == row.weight_hundredths
        )
    assert all(build_reason(evidence, verdict).endswith(".") for verdict in (Verdict.SPAM, Verdict.UNSURE))


def test_rows_are_grouped_in_sections():
    evidence = build_word_evidence("cash", {"cash": 2}, intercept=-1).add_term("It is in Junk", 1)
    evidence = evidence.add_term("You have written to this sender", -3).add_term(
        FORGED_SENDER_WARNING.evidence_text, 0
    )
    assert [row.text for row in build_evidence_rows(evidence, [FORGED_SENDER_WARNING], 5, 5)] == [
        *("Words", "cash"),
        *("Sender and links", "sender not confirmed", "you have written to this sender"),
        *("Before reading", "it is in Junk", "starting odds"),
        "Total",
    ]


def test_only_strong_content_words_are_highlighted():
    evidence = build_word_evidence(
        "the cash, a prize, a pen!", {"the": 3, "a": 2, "!": 2, "cash": 2, "prize": 1, "pen": 0.1}
    )
    assert [feature.text for feature, _ in select_highlights(evidence)] == ["cash", "prize"]


def test_reason_names_strongest_evidence_for_verdict():
    evidence = build_word_evidence("the cash, prize, choir", {"the": 3, "cash": 3, "prize": 2, "choir": -4})
    assert (
        build_reason(evidence, Verdict.SPAM) == "Words such as “cash” and “prize” are typical of your spam."
    )
    assert build_reason(evidence.add_term("It is in Junk", 20), Verdict.SPAM) == "It is in Junk."
    assert build_reason(evidence.add_term("You wrote it", -20), Verdict.HAM) == "You wrote it."
    assert build_reason(evidence.add_term("It is in your Inbox", -3), Verdict.UNSURE) == (
        "Words such as “cash” and “prize” are typical of your spam, but it is in your Inbox."
    )
    assert build_reason(evidence, Verdict.HAM, rule="always ham from a.example") == (
        "Your rule decided: always ham from a.example."
    )


def test_reason_names_structural_features():
    message = build_message("https://shop.example", headers={"received": "by mx.example"})
    assert build_reason(build_evidence(message, lambda _: -1), Verdict.HAM) == (
        "Its link to shop.example is typical of your wanted mail, and so are the servers it came through."
    )


def test_reason_reports_weak_evidence():
    assert (
        build_reason(build_word_evidence("hi", {}), Verdict.UNSURE) == "Nothing in it says much either way."
    )
    assert (
        build_reason(build_word_evidence("hi", {}, intercept=-2), Verdict.HAM)
        == "The starting odds favour wanted mail."
    )
    assert build_reason(build_word_evidence("hi", {"hi": 1}), Verdict.UNSURE) == (
        "“hi” is typical of your spam, but that is too little to be sure."
    )


def test_warning_starts_reason_unless_overridden():
    evidence = build_word_evidence("order", {"order": -6})
    assert build_reason(
        evidence.add_term(FORGED_SENDER_WARNING.evidence_text, 6),
        Verdict.UNSURE,
        warnings=[FORGED_SENDER_WARNING],
    ) == ("The sender looks forged, so it cannot pass as wanted mail.")
    assert "forged" not in build_reason(evidence, Verdict.HAM, warnings=[FORGED_SENDER_WARNING])


def test_percentage_is_spam_probability_for_every_verdict():
    classification = Classification(Verdict.HAM, -2.2, build_word_evidence("", {}))
    assert [
        format_classification_probability(classification),
        format_classification_probability(replace(classification, score=7)),
    ] == [
        "10% spam",
        "99.9% spam",
    ]
