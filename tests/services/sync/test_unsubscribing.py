"""Which messages offer unsubscribing, by which methods, and the record of requests."""

import pytest

from nbdesk.core.enums import Label
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.services.importing.source_removal import remove_source
from nbdesk.services.labels import labelling, sender_rule_edits
from nbdesk.services.senders import unsubscribing
from nbdesk.services.senders.unsubscribing import UnsubscribeRejectedError, build_plan
from tests.support.forged_mail import RECEIVING_SERVER, build_sender_history, import_mailbox_and_train
from tests.support.mail_builders import (
    generate_message,
    import_raw_messages,
    populate_library,
    train_and_save,
)
from tests.support.newsletters import (
    DKIM_PASS_RESULT,
    build_newsletter,
    find_newsletter_id,
    run_unsubscribe_server,
)

EXECUTABLE_ATTACHMENT = ("invoice.pdf.exe", "application/octet-stream")


def list_method_types(library):
    """Return the types of the methods for unsubscribing from the newsletter, in order of preference."""
    return [method.method_type for method in build_plan(library, find_newsletter_id(library)).methods]


def is_unsubscribe_offered(library):
    snapshot = library.refresh_snapshot()
    return unsubscribing.mask_eligible(snapshot)[snapshot.message_rows.find_row(find_newsletter_id(library))]


@pytest.mark.parametrize(
    ("authentication_results", "expected_method_type"),
    [
        (None, "request"),
        ([f"mx.news.example; {DKIM_PASS_RESULT}"], "draft"),
        ([f"{RECEIVING_SERVER}; spf=none; dkim=none", f"{RECEIVING_SERVER}; {DKIM_PASS_RESULT}"], "draft"),
        ([f"{RECEIVING_SERVER}; spf=none", f"{RECEIVING_SERVER}; {DKIM_PASS_RESULT}"], "draft"),
        ([None], "draft"),
    ],
)
def test_only_receiving_server_can_confirm_signature(library, authentication_results, expected_method_type):
    import_mailbox_and_train(
        library, Inbox=[*build_sender_history(), build_newsletter(results=authentication_results)]
    )
    assert list_method_types(library)[0] == expected_method_type


def test_server_may_write_one_header_per_check(library):
    authentication_results = [f"{RECEIVING_SERVER}; spf=none", f"{RECEIVING_SERVER}; {DKIM_PASS_RESULT}"]
    import_mailbox_and_train(
        library,
        Inbox=[
            *build_sender_history(*authentication_results),
            build_newsletter(results=authentication_results),
        ],
    )
    assert list_method_types(library) == ["request", "draft", "page"]


@pytest.mark.parametrize("inbox_copies", [[], [build_newsletter()]])
def test_mail_in_junk_is_rejected_until_labelled_ham(library, inbox_copies):
    import_mailbox_and_train(library, Inbox=build_sender_history() + inbox_copies, Junk=[build_newsletter()])
    assert not list_method_types(library) and not is_unsubscribe_offered(library)
    labelling.set_labels(library, [find_newsletter_id(library)], Label.HAM)
    assert list_method_types(library) and is_unsubscribe_offered(library)


def test_spam_verdict_rejects_before_retraining(library):
    train_and_save(populate_library(library, 60, 60))
    import_raw_messages(
        library,
        [build_newsletter(sender="seller1@deals.example", text=generate_message(3).decode() * 3)],
        "new.mbox",
    )
    sender_rule_edits.set_rule(library, "deals.example", Label.SPAM)
    assert "spam" in build_plan(library, find_newsletter_id(library)).rejection_reason
    train_and_save(library)
    assert not list_method_types(library) and not is_unsubscribe_offered(library)


def test_new_mail_is_classified_by_the_model(library):
    train_and_save(populate_library(library, 60, 60))
    import_raw_messages(
        library, [b"List-Unsubscribe: <https://deals.example/u>\n" + generate_message(300)], "new.mbox"
    )
    assert "spam" in build_plan(library, int(library.refresh_snapshot().ids[-1])).rejection_reason


def test_suspicious_mail_is_rejected_regardless_of_label(library):
    import_raw_messages(library, [build_newsletter(attached=EXECUTABLE_ATTACHMENT)], label=Label.HAM)
    assert "suspicious" in build_plan(library, find_newsletter_id(library)).rejection_reason
    train_and_save(library)
    assert not is_unsubscribe_offered(library)


def test_sending_rechecks_labels_from_another_window(library, tmp_path):
    with run_unsubscribe_server(tmp_path) as server:
        import_mailbox_and_train(
            library,
            Inbox=[
                *build_sender_history(),
                build_newsletter(f"<{server.url}/u>", List_Id="<all.news.example>"),
            ],
        )
        plan = build_plan(library, find_newsletter_id(library))
        with Library(library.path) as other_library:
            labelling.set_labels(other_library, [plan.summary.id], Label.SPAM)
            with pytest.raises(UnsubscribeRejectedError, match="spam"):
                unsubscribing.send_request(library, plan.summary, plan.methods[0], server.network, Progress())
            assert not server.received
            labelling.set_labels(other_library, [plan.summary.id], Label.HAM)
            unsubscribing.send_request(library, plan.summary, plan.methods[0], server.network, Progress())
            unsubscribing.record_request(library, plan.summary, is_confirmed=True)
            other_library.refresh_snapshot()
            assert unsubscribing.get_requests(other_library)["all.news.example"].is_confirmed
        assert len(server.received) == 1


def test_source_removal_deletes_requests_of_its_exclusive_senders(library):
    import_raw_messages(
        library, [build_newsletter(sender="only-here@news.example"), build_newsletter(day=41)], "first.mbox"
    )
    import_raw_messages(library, [build_newsletter(day=42)], "second.mbox")
    for day in (40, 41):
        unsubscribing.record_request(
            library, build_plan(library, find_newsletter_id(library, day)).summary, is_confirmed=False
        )
    remove_source(library, library.snapshot.contents.sources[0].id, Progress())
    assert list(unsubscribing.get_requests(library)) == ["post@news.example"]
    assert not any(b"only-here" in file.read_bytes() for file in library.path.parent.glob("test.nbdesk*"))
