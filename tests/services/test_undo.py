"""Undo reverts the user's latest batch, regardless of batches recorded in the background."""

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.library.library import Library
from nbdesk.presentation.history_text import format_change
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.labels import history, labelling, sender_rule_edits, skips
from nbdesk.storage import settings
from tests.support.mail_builders import (
    generate_message,
    get_labels_by_id,
    get_next_question_ids,
    populate_library,
    train_and_save,
    write_generated_mbox,
    write_mbox,
)
from tests.support.sync_helpers import (
    append_to_mbox,
    find_id_by_subject,
    no_delays_or_keyring,  # noqa: F401
    sync_all_sources,
)


def test_external_move_is_not_undone_and_preserves_redo(library, tmp_path):
    inbox_path, junk_path = (
        write_generated_mbox(tmp_path / "mail" / "Inbox", 4),
        write_mbox(tmp_path / "mail" / "Junk", []),
    )
    import_paths(library, [tmp_path / "mail"], ImportOptions(watch=True))
    labelling.set_labels(library, [2], Label.HAM)
    labelling.set_labels(library, [3], Label.HAM)
    history.undo_batch(library)
    append_to_mbox(junk_path, b"Status: RO\n" + generate_message(3))
    write_generated_mbox(inbox_path, 3)
    sync_all_sources(library)

    assert history.redo_batch(library).batch.first_message_id == 3
    assert [history.undo_batch(library).batch.first_message_id for _ in range(2)] == [3, 2]
    assert get_labels_by_id(library) == {
        find_id_by_subject(library, "Offer 3"): (Label.SPAM, LabelOrigin.MOVED)
    }


def test_skips_and_rules_are_undone_in_order_after_reopening(library):
    labelling.set_labels(populate_library(library, 6), [1], Label.SPAM)
    skips.skip_in_review(library, [2])
    sender_rule_edits.set_rule(library, "example.org", Label.HAM)
    sender_rule_edits.set_rule(library, "example.org", Label.SPAM)
    sender_rule_edits.remove_rule(library, "example.org")
    skips.restore_skipped(library)
    with Library(library.path) as reopened:
        states = []
        for _ in range(5):
            description, contents = format_change(history.undo_batch(reopened)), reopened.snapshot.contents
            states.append((description, contents.skipped_ids, contents.sender_rules.get("example.org")))
        assert states == [
            ("Brought “Note 1” back to Review", {2}, None),
            ("Removed the rule for example.org", {2}, Label.SPAM),
            ("New rule: always spam from example.org", {2}, Label.HAM),
            ("New rule: always ham from example.org", {2}, None),
            ("Skipped “Note 1”", set(), None),
        ]
        assert get_labels_by_id(reopened) == {1: (Label.SPAM, LabelOrigin.PERSON)}
        history.redo_batch(reopened)
        assert reopened.snapshot.contents.skipped_ids == {2}


def test_new_rule_invalidates_saved_questions(library):
    train_and_save(populate_library(library, 60, 10))
    with Library(library.path) as reopened:
        previous_question_ids = get_next_question_ids(reopened)
        sender_rule_edits.set_rule(reopened, "example.org", Label.HAM)
        covered_ids = set(reopened.snapshot.contents.rule_message_ids["example.org"])
        assert covered_ids & set(previous_question_ids)
        assert not covered_ids & set(get_next_question_ids(reopened))


def test_unknown_preferences_are_ignored_and_preserved(library):
    stored_preferences = {
        "caution": "Careful",
        "colour": "red",
        "model": {"stem": True, "depth": 3},
        "ignored": 7,
    }
    with library.write_and_refresh() as connection:
        settings.write_setting(connection, "preferences", stored_preferences)
    with Library(library.path) as reopened:
        preferences = reopened.snapshot.contents.preferences
        assert (preferences.caution, preferences.model.stem, preferences.ignored) == ("Careful", True, {})
        reopened.update_preferences(lambda _: {"caution": "Bold"})
        with reopened.write_and_refresh() as connection:
            assert settings.read_setting(connection, "preferences", {})["colour"] == "red"
