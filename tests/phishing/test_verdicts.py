"""What a warning does to a verdict, a rule and the ways of labelling many messages at once."""

import random
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.classifier import serialization
from nbdesk.classifier.evidence import MessageFeatures
from nbdesk.classifier.scoring import compose_scores
from nbdesk.core.enums import FolderHint, Label, Verdict
from nbdesk.library.library import Library
from nbdesk.mail.parser import parse_message
from nbdesk.ml.model_settings import CUTOFFS_BY_CAUTION, ModelSettings
from nbdesk.ml.verdicts import compute_verdicts
from nbdesk.services.labels import labelling, near_duplicate_groups, sender_rule_edits
from nbdesk.services.reading.message_loading import load_message, load_summaries
from nbdesk.services.search import views
from nbdesk.services.training.persistence import restore_result
from tests.cli.command import build_command_line, run_nbdesk, run_nbdesk_json
from tests.support.forged_mail import (
    FRIEND_SENDER,
    ORDER_TEXT,
    SHOP_SENDER,
    build_sender_history,
    build_shop_message,
    import_mailbox_and_train,
    make_failing_auth_results,
)
from tests.support.mail_builders import (
    SPAM_WORDS,
    generate_message,
    get_labels_by_id,
    import_raw_messages,
    train_and_save,
)

LIE = ("https://bookshop.example/account", "https://pay-secure.invalid/")
FORGED, FORGED_ID, ROW = build_shop_message(SHOP_SENDER, make_failing_auth_results(), link=LIE), 1, 0
SPAM, HAM = (
    [generate_message(n) for n in range(150) if (n % 3 == 0) == is_spam] for is_spam in (True, False)
)
SENT = [build_shop_message("Me <me@home.example>", None, by=None, To="orders@bookshop.example")]


@pytest.fixture
def forged(library):
    """A mailbox with a model, whose first message is a forged copy of the shop's receipt."""
    import_mailbox_and_train(library, Inbox=[FORGED, *build_sender_history(), *HAM], Junk=SPAM, Sent=SENT)
    assert library.snapshot.ids[library.snapshot.has_warning].tolist() == [FORGED_ID]
    return library


def test_a_forged_receipt_is_unsure_and_its_warnings_are_rows_of_its_evidence(forged):
    snapshot = forged.snapshot
    assert snapshot.verdicts[ROW] == Verdict.UNSURE and (snapshot.verdicts[1:13] == Verdict.HAM).all()
    found, real = (
        snapshot.classifier.classify_message(parse_message(raw)) for raw in (FORGED, build_shop_message())
    )
    rows = dict(found.evidence.other_terms)
    assert rows["sender not confirmed"] > 0 and rows["a link that lies"] > 0
    assert "You have written to this sender" in dict(real.evidence.other_terms).keys() - rows.keys()


def test_a_rule_passes_no_forgery_but_may_condemn_one(forged):
    sender_rule_edits.set_rule(forged, "bookshop.example", Label.HAM)
    assert forged.snapshot.verdicts[ROW] == Verdict.UNSURE and forged.snapshot.is_ruled[:2].tolist() == [
        False,
        True,
    ]
    done = subprocess.run(
        build_command_line(forged.path, "filter"), input=FORGED, capture_output=True, timeout=60
    )
    assert done.stdout.startswith(b"X-Nbdesk: unsure; score=")
    sender_rule_edits.set_rule(forged, "bookshop.example", Label.SPAM)
    assert (
        forged.snapshot.verdicts[ROW]
        == serialization.load_classifier(forged.path).classify_message(parse_message(FORGED)).verdict
        == Verdict.SPAM
    )


def test_the_persons_label_lifts_the_hold_on_that_message_alone(forged):
    assert views.SUSPICIOUS.compute_mask(forged.snapshot)[ROW]
    labelling.set_labels(forged, [FORGED_ID], Label.HAM)
    snapshot = train_and_save(forged)
    assert snapshot.verdicts[ROW] == Verdict.HAM and not views.SUSPICIOUS.compute_mask(snapshot).any()
    assert (
        snapshot.classifier.classify_message(
            parse_message(build_shop_message(SHOP_SENDER, make_failing_auth_results(), link=LIE, day=41))
        ).verdict
        == Verdict.UNSURE
    )


@pytest.mark.parametrize(
    "accept",
    [
        lambda library, ids: labelling.accept_predictions(library, (), ids),
        lambda library, ids: labelling.confirm_verdict_group(library, ids, Verdict.HAM),
        lambda library, ids: labelling.label_with_group(library, 2, ids, Label.HAM),
        lambda library, ids: run_nbdesk(library.path, "accept"),
    ],
)
def test_no_bulk_step_makes_it_ham(forged, accept):
    accept(forged, np.arange(1, 10))
    assert 5 in get_labels_by_id(forged) and FORGED_ID not in get_labels_by_id(forged)


@pytest.mark.parametrize(("label", "left_out"), [(Label.HAM, 1), (Label.SPAM, 0)])
def test_look_alikes_offer_it_only_as_spam(forged, label, left_out):
    groups = near_duplicate_groups.find_label_groups(
        forged, forged.snapshot, load_summaries(forged, [2])[2], label
    )
    (group,) = (one for one in groups if one.criterion == near_duplicate_groups.GroupCriterion.SENDER)
    assert group.suspicious_count == left_out and (FORGED_ID in group.ids) != left_out


def test_look_alikes_wait_for_new_mail_to_be_examined(forged):
    import_raw_messages(forged, [build_shop_message(SHOP_SENDER, make_failing_auth_results(), day=41)])
    groups = near_duplicate_groups.find_label_groups(
        forged, forged.snapshot, load_summaries(forged, [2])[2], Label.HAM
    )
    assert groups and not any(forged.snapshot.ids[-1] in group.ids for group in groups)


def test_a_forgery_in_junk_is_not_offered_as_wanted(library):
    import_raw_messages(library, build_sender_history() + HAM, "wanted.mbox", "ham")
    import_raw_messages(library, SPAM, "unwanted.mbox", "spam")
    snapshot = import_mailbox_and_train(
        library, Inbox=[build_shop_message(day=50)], Junk=[FORGED, build_shop_message(day=51)]
    )
    assert views.LOST_MAIL.compute_mask(snapshot)[-2:].tolist() == [False, True]


def test_the_commands_warn_with_no_labels_and_no_model(library):
    import_raw_messages(library, [FORGED, *build_sender_history()])
    assert [record["id"] for record in run_nbdesk_json(library.path, "list", "is:suspicious")] == [FORGED_ID]
    assert (
        train_and_save(library).classifier is None
        and len(library.snapshot.compute_warnings(parse_message(FORGED))) == 2
    )


@given(st.floats(-200, 200), st.integers(1, 4), st.sampled_from(list(CUTOFFS_BY_CAUTION.values())))
def test_a_warning_rules_out_ham_and_changes_neither_a_sign_nor_what_is_spam(score, kinds, cutoffs):
    raised = compose_scores([score], [kinds], [Label.NONE], cutoffs).final_scores[0]
    before, after = compute_verdicts([score, raised], cutoffs)
    assert raised >= score and (raised > 0) == (score > 0)
    assert after == (Verdict.SPAM if before == Verdict.SPAM else Verdict.UNSURE)


def _random_mail(chance):
    sender = chance.choice(
        [SHOP_SENDER, FRIEND_SENDER, "Bookshop <a@b00kshop.example>", "Bookshop <b@freepost.example>"]
    )
    return build_shop_message(
        sender,
        *chance.choice(
            [(), (), (None,), (make_failing_auth_results(),), (make_failing_auth_results(policy="reject"),)]
        ),
        day=chance.randrange(6),
        link=chance.choice([None, None, LIE, ("bank.example", "https://click.mailer.example/1")]),
        attached=chance.choice([None] * 5 + [("a.pdf.exe", "application/pdf")]),
        text=f"{chance.choice([ORDER_TEXT, SPAM_WORDS])} {chance.random()}",
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_classifier_and_the_arrays_agree_on_every_message(library, seed):
    chance = random.Random(seed)
    inbox, junk = ([_random_mail(chance) for _ in range(size)] for size in (30, 10))
    import_mailbox_and_train(
        library, Inbox=[*inbox, *build_sender_history(), *HAM[:30]], Junk=junk + SPAM[:30], Sent=SENT
    )
    for label in (Label.HAM, Label.SPAM):
        labelling.set_labels(library, chance.sample(range(1, 31), 2), label)
    sender_rule_edits.set_rule(library, "bookshop.example", Label.HAM)
    sender_rule_edits.set_rule(library, chance.choice(["b00kshop.example", "b@freepost.example"]), Label.SPAM)
    library.update_preferences(
        lambda _: {"model": ModelSettings(textbook=seed == 3), "caution": list(CUTOFFS_BY_CAUTION)[seed]}
    )
    train_and_save(library)
    with Library(library.path) as reopened:
        restore_result(reopened)
        snapshot, classifier = reopened.snapshot, serialization.load_classifier(library.path)
    assert snapshot.is_model_current and 5 < snapshot.has_active_warning.sum() < 40
    for row, message_id in enumerate(snapshot.ids.tolist()):
        message = load_message(library, message_id).message
        found = classifier.classify_features(
            MessageFeatures(message, classifier.scheme), FolderHint(snapshot.training_result.hints[row])
        )
        assert found.score == pytest.approx(snapshot.scores[row], abs=1e-4)
        assert found.score == pytest.approx(found.evidence.total)
        assert found.verdict == snapshot.verdicts[row]
        assert found.warnings == snapshot.compute_warnings(message)
        assert (
            len({warning.kind for warning in found.warnings}) == snapshot.training_result.warning_counts[row]
        )
        assert not (snapshot.has_active_warning[row] and found.verdict == Verdict.HAM)
