"""Tokenization, header features and their display text."""

import pytest

from nbdesk.classifier.evidence import MessageFeatures
from nbdesk.features.descriptions import hash_term
from nbdesk.features.language import separate_unspaced_characters
from nbdesk.features.occurrences import MAX_BODY_LENGTH
from nbdesk.features.scheme import FeatureScheme
from nbdesk.mail.message import Attachment
from tests.features.messages import DEFAULT_SCHEME, build_message, extract_features_by_text, extract_key_set

TEXTBOOK_SCHEME = FeatureScheme(textbook=True)


def test_word_features_have_text_spans():
    features = extract_features_by_text(build_message("Do click\n here. Click!", subject="Re: FREE"))
    assert features["click"].text_spans == [(3, 8), (16, 21)]
    assert features["free"].subject_spans == [(4, 8)]
    assert [text for text, feature in features.items() if not feature.group] == ["click", "free"]


def count_words(parsed_message, scheme):
    """Return the count of each word of `parsed_message`, by its text."""
    message_features = MessageFeatures(parsed_message, scheme)
    count_by_key = dict(zip(message_features.keys.tolist(), message_features.counts.tolist(), strict=True))
    return {feature.text: count_by_key[feature.match_keys[0]] for feature in message_features.features}


def test_textbook_scheme_counts_only_words():
    word_counts = count_words(
        build_message("Let's buy, BUY a pen!", "Buy", {"x-mailer": "Blaster"}), TEXTBOOK_SCHEME
    )
    assert word_counts == {"let's": 1, "buy": 3, "a": 1, "pen": 1}


def test_stemming_and_stop_words():
    word_counts = count_words(
        build_message("The runner is running and runs"), FeatureScheme(True, stem=True, stop_words=True)
    )
    assert word_counts == {"runner": 1, "running": 2}


@pytest.mark.parametrize("variant", ["VIAGRA", "vi\u200bag\u00adra", "ｖｉａｇｒａ", "𝐯𝐢𝐚𝐠𝐫𝐚"])
def test_obfuscated_word_has_same_keys(variant):
    assert extract_key_set(build_message(f"cheap {variant} now")) == extract_key_set(
        build_message("cheap viagra now")
    )
    assert extract_features_by_text(build_message(f"cheap {variant} now"))["viagra"].text_spans == [
        (6, 6 + len(variant))
    ]


def test_unspaced_scripts_use_character_unigrams_and_bigrams():
    terms = ("免", "费", "免费", "费发", "发票", "ok", "票ok")
    assert {hash_term(term, DEFAULT_SCHEME)[0] for term in terms} <= extract_key_set(
        build_message("免费发票ok")
    )
    assert set(extract_features_by_text(build_message("Привет हिन्दी 한국어"), TEXTBOOK_SCHEME)) == {
        "привет",
        "हिन्दी",
        "한국어",
    }
    assert separate_unspaced_characters("a发票b").split() == ["a", "发", "票", "b"]
    assert separate_unspaced_characters("plain café") == "plain café"


def test_header_features_have_readable_descriptions():
    headers = {
        "received": ["from relay.example.net ([192.0.2.1]) by mx.example.com; Mon, 1 Jan 2024"],
        "dkim-signature": "v=1; a=rsa-sha256; d=Shop.example; s=one; bh=abc",
        "authentication-results": "mx.example.com; dkim=pass header.i=@shop.example; spf=softfail",
        "list-unsubscribe": "<mailto:leave@shop.example>",
        "x-mailer": "Blaster 2",
    }
    parsed_message = build_message(
        "See http://plain.example/a.",
        headers=headers,
        sender_address="deals@example.org",
        links=["https://bank.example@click.shop.example/t?id=1"],
        tags=["table"],
        attachments=[Attachment("a.zip", "application/zip", 9)],
    )
    groups = {text: feature.group for text, feature in extract_features_by_text(parsed_message).items()}
    expected = {
        "sent from example.org": "Sender",
        "signed by shop.example": "Sender",
        "failed the SPF sender check": "Sender",
        "passed through relay.example.net": "Route",
        "passed through mx.example.com": "Route",
        "written with Blaster 2": "Mail program",
        "has an unsubscribe address": "Mailing list",
        "links to plain.example": "Links",
        "links to click.shop.example": "Links",
        "its HTML layout": "Formatting",
        "has an attachment of type application/zip": "Attachments",
    }
    assert {text: groups.get(text) for text in expected} == expected
    assert "links to bank.example" not in groups
    assert extract_key_set(build_message(headers={"received": "by a; Jan"})) == extract_key_set(
        build_message(headers={"received": "by a; Feb"})
    )


@pytest.mark.parametrize("scheme", [DEFAULT_SCHEME, TEXTBOOK_SCHEME])
def test_label_leaking_headers_are_ignored(scheme):
    names = "x-spam-flag x-spam-status x-bogosity x-gmail-labels status x-mozilla-status x-microsoft-antispam"
    headers = dict.fromkeys([*names.split(), "x-some-new-filter"], "Yes, spam")
    headers["received"] = "from localhost by mx.example with SpamAssassin (version 4.0.0); Mon"
    assert extract_key_set(build_message("Hello", "Hi", headers), scheme) == extract_key_set(
        build_message("Hello", "Hi"), scheme
    )


@pytest.mark.parametrize("scheme", [DEFAULT_SCHEME, TEXTBOOK_SCHEME])
@pytest.mark.parametrize(
    "tag", ["[SPAM]", "***SPAM***", "*****SPAM*****", "{Spam?}", "[Spam 7.5]", "SPAM:", "[Suspected Junk]"]
)
def test_spam_filter_subject_tag_is_ignored(tag, scheme):
    tagged = build_message(subject=f"{tag} Lunch")
    assert extract_key_set(tagged, scheme) == extract_key_set(build_message(subject="Lunch"), scheme)
    assert extract_features_by_text(tagged, scheme)["lunch"].subject_spans == [(len(tag) + 1, len(tag) + 6)]


def test_subject_about_spam_keeps_its_words():
    assert {"spam", "spambayes"} <= set(
        extract_features_by_text(build_message(subject="[Spambayes] Too much spam lately"))
    )


def test_tracking_codes_and_text_beyond_scan_limit_are_ignored():
    link = "https://shop.example/" + "x" * 60
    assert extract_key_set(build_message(f"{link}-a1-b2 now")) == extract_key_set(
        build_message(f"{link}-zz now")
    )
    features = extract_features_by_text(build_message("early " + "word " * MAX_BODY_LENGTH * 100 + "late"))
    assert "early" in features and "late" not in features


def test_hash_term_matches_extracted_keys():
    body_keys, all_keys = (
        extract_key_set(build_message("Click here")),
        extract_key_set(build_message("Click here", "Click here")),
    )
    for term in ("CLICK", " click  here"):
        body_key, subject_key = hash_term(term, DEFAULT_SCHEME)
        assert body_key in body_keys and subject_key in all_keys - body_keys
    assert set(hash_term("click", DEFAULT_SCHEME, include_prefix=True)) & extract_key_set(
        build_message("clicking")
    )
    assert hash_term("click here now", DEFAULT_SCHEME) == hash_term("", DEFAULT_SCHEME) == []
    assert hash_term("click here", TEXTBOOK_SCHEME) == []
