"""Tests of resumable IMAP moves against Dovecot, with and without MOVE and UIDPLUS."""

from collections import Counter, defaultdict
from itertools import accumulate

import pytest

from nbdesk.mail.fingerprinting import compute_fingerprint
from nbdesk.network.imap.connection import ConnectionLostError, ImapCommandError
from nbdesk.network.imap.server_folders import UidValidityChangedError
from nbdesk.network.imap.uid_move import UidMovePlan, execute_uid_move, plan_uid_move
from tests.support.dovecot_user import DovecotUser, make_numbered_message

pytest_plugins = ["tests.support.dovecot"]
pytestmark = pytest.mark.imap
parametrize_capabilities = pytest.mark.parametrize(
    "without", [[], ["MOVE"], ["UIDPLUS"]], ids=["both", "copy", "move"]
)
SPAM_UIDS = [2, 3, 4, 6]
FINGERPRINTS = {uid: compute_fingerprint(make_numbered_message(2 if uid == 3 else uid)) for uid in SPAM_UIDS}


def execute_plan(connection, plan):
    return execute_uid_move(connection, plan, defaultdict(bytes, FINGERPRINTS))


class MoveScenario:
    r"""An Inbox with two identical spam messages and an unrelated \Deleted one; Junk has a third copy."""

    def __init__(self, user: DovecotUser):
        self.user = user
        user.add_messages("INBOX", [make_numbered_message(1), make_numbered_message(2)])
        user.add_messages(
            "INBOX", [make_numbered_message(2), make_numbered_message(4)], [r"\Seen", r"\Flagged"]
        )
        user.add_messages("INBOX", [make_numbered_message(5)], [r"\Deleted"])
        user.add_messages("INBOX", [make_numbered_message(6)], [r"\Answered"])
        user.add_messages("Junk", [make_numbered_message(2)])
        self.initial_inbox, self.initial_junk = self.fetch_folders()
        self.inbox_uid_validity = user.fetch_uid_validity("INBOX")

    def fetch_folders(self):
        """Return the current messages of the Inbox and of Junk, each by UID."""
        return self.user.fetch_messages("INBOX"), self.user.fetch_messages("Junk")

    def create_plan(self, connection, uids=SPAM_UIDS):
        return plan_uid_move(connection, "INBOX", self.inbox_uid_validity, uids, "Junk")

    def assert_moved(self, result, uids=SPAM_UIDS):
        """Assert that `result` and the server both show that exactly `uids` moved to Junk."""
        assert (sorted(result.new_uids), result.rejection_reason) == (uids, None)
        assert self.fetch_folders() == (
            {uid: message for uid, message in self.initial_inbox.items() if uid not in uids},
            self.initial_junk
            | {
                destination_uid: self.initial_inbox[source_uid]
                for source_uid, destination_uid in result.new_uids.items()
            },
        )


@parametrize_capabilities
def test_move_and_reverse_move_preserve_flags_and_dates(create_imap_user, without):
    scenario = MoveScenario(create_imap_user(without=without))
    with scenario.user.connect() as connection:
        plan = scenario.create_plan(connection)
        assert scenario.fetch_folders() == (scenario.initial_inbox, scenario.initial_junk)
        result = execute_plan(connection, plan)
        scenario.assert_moved(result)
        assert execute_plan(connection, plan) == result
        scenario.assert_moved(result)
        reverse_plan = plan_uid_move(
            connection, "Junk", plan.destination_validity, result.new_uids.values(), "INBOX"
        )
        execute_uid_move(
            connection,
            reverse_plan,
            {
                destination_uid: FINGERPRINTS[source_uid]
                for source_uid, destination_uid in result.new_uids.items()
            },
        )
    inbox, junk = scenario.fetch_folders()
    assert (Counter(inbox.values()), junk) == (
        Counter(scenario.initial_inbox.values()),
        scenario.initial_junk,
    )


@pytest.mark.parametrize(
    ("without", "expected"),
    [
        ([], ['UID MOVE 2,3,4,6 "Junk"']),
        (
            ["MOVE"],
            ['UID COPY 2,3,4,6 "Junk"', r"UID STORE 2,3,4,6 +FLAGS.SILENT (\Deleted)", "UID EXPUNGE 2,3,4,6"],
        ),
    ],
)
def test_move_sends_only_expected_write_commands(create_imap_user, without, expected):
    scenario = MoveScenario(create_imap_user(without=without))
    with scenario.user.record_commands() as commands, scenario.user.connect() as connection:
        execute_plan(connection, scenario.create_plan(connection))
    read_only_commands = ("EXAMINE", "SELECT", "UID FETCH", "UID SEARCH", "CAPABILITY", "LOGOUT")
    assert [command for command in commands if not command.startswith(read_only_commands)] == expected
    # Nothing is downloaded, as COPYUID identifies the copies.
    assert not any("BODY" in command for command in commands)


@pytest.mark.parametrize("without", [[], ["MOVE"]], ids=["move", "copy"])
def test_move_resumes_after_disconnect_at_any_point(create_imap_user, without):
    trial_run = MoveScenario(create_imap_user(without=without))
    states = set()
    with trial_run.user.create_relay() as relay:
        with trial_run.user.connect(port=relay.port) as connection:
            plan = trial_run.create_plan(connection)
            relay.chunk_sizes.clear()
            execute_plan(connection, plan)
            chunk_sizes = list(relay.chunk_sizes)
        for end_offset, chunk_size in zip(accumulate(chunk_sizes), chunk_sizes, strict=True):
            scenario = MoveScenario(create_imap_user(without=without))
            with pytest.raises(ConnectionLostError), scenario.user.connect(port=relay.port) as connection:
                journal = scenario.create_plan(connection).to_json()
                relay.disconnect_after(end_offset - chunk_size * 2 // 3)
                execute_plan(connection, UidMovePlan.from_json(journal))
            inbox, junk = scenario.fetch_folders()
            states.add(
                (len(inbox), len(junk), sum(r"\Deleted" in message.flags for message in inbox.values()))
            )
            with scenario.user.connect() as connection:
                scenario.assert_moved(execute_plan(connection, UidMovePlan.from_json(journal)))
    intermediate_states = {(6, 5, 1), (6, 5, 5)} if without else set()
    assert states == {(6, 1, 1), (2, 5, 1)} | intermediate_states


@parametrize_capabilities
def test_copy_is_matched_to_duplicate_that_left_source(create_imap_user, without):
    scenario = MoveScenario(create_imap_user(without=without))
    with scenario.user.connect() as connection, scenario.user.open_client() as other_client:
        plan = scenario.create_plan(connection)
        other_client.select_folder("INBOX")
        other_client._imap.uid("MOVE", "3", "Junk")
        scenario.assert_moved(execute_plan(connection, plan))


def test_similar_or_deleted_message_is_not_treated_as_copy(create_imap_user):
    scenario = MoveScenario(create_imap_user(without=["MOVE"]))
    with scenario.user.connect() as connection:
        plan = scenario.create_plan(connection)
        scenario.user.add_messages("Junk", [make_numbered_message(4).replace(b"This", b"That")])
        scenario.user.add_messages("Junk", [make_numbered_message(6)], [r"\Deleted"])
        scenario.initial_junk = scenario.user.fetch_messages("Junk")
        scenario.assert_moved(execute_plan(connection, plan))


def test_plan_skips_missing_and_deleted_messages(imap_user):
    scenario = MoveScenario(imap_user)
    with imap_user.connect() as connection:
        scenario.assert_moved(execute_plan(connection, scenario.create_plan(connection, [])), [])
        scenario.assert_moved(execute_plan(connection, scenario.create_plan(connection, [4, 5, 99])), [4])


def test_exceeded_quota_loses_and_duplicates_nothing(create_imap_user):
    user = create_imap_user(without=["MOVE"], max_message_count=1120)
    user.add_messages("INBOX", map(make_numbered_message, range(600)))
    with user.connect() as connection:
        plan = plan_uid_move(connection, "INBOX", user.fetch_uid_validity("INBOX"), range(1, 601), "Junk")
        result = execute_plan(connection, plan)
        assert "Quota" in result.rejection_reason
        assert (
            len(result.new_uids),
            len(user.fetch_messages("INBOX")),
            len(user.fetch_messages("Junk")),
        ) == (
            500,
            100,
            500,
        )
        fingerprints = {
            number + 1: compute_fingerprint(make_numbered_message(number)) for number in range(600)
        }
        assert len(execute_uid_move(connection, plan, fingerprints).new_uids) == 600
    assert [message.raw for message in user.fetch_messages("Junk").values()] == list(
        map(make_numbered_message, range(600))
    )
    assert user.fetch_messages("INBOX") == {}


def test_plan_requires_move_or_uidplus(create_imap_user):
    scenario = MoveScenario(create_imap_user(without=["MOVE", "UIDPLUS"]))
    with (
        scenario.user.connect() as connection,
        pytest.raises(ImapCommandError, match="neither MOVE nor UIDPLUS"),
    ):
        scenario.create_plan(connection)
    assert scenario.fetch_folders() == (scenario.initial_inbox, scenario.initial_junk)


@pytest.mark.parametrize(
    ("destination", "expected_text"), [("INBOX", "already in"), ("Nowhere", "“Nowhere”")]
)
def test_plan_rejects_invalid_destination(imap_user, destination, expected_text):
    scenario = MoveScenario(imap_user)
    with imap_user.connect() as connection, pytest.raises(ImapCommandError, match=expected_text):
        plan_uid_move(connection, "INBOX", scenario.inbox_uid_validity, SPAM_UIDS, destination)


@pytest.mark.parametrize("folder", ["INBOX", "Junk"])
def test_move_fails_after_uid_validity_change(imap_user, folder):
    scenario = MoveScenario(imap_user)
    with imap_user.connect() as connection:
        plan = scenario.create_plan(connection)
    imap_user.reset_uid_validity(folder)
    with imap_user.connect() as connection:
        with pytest.raises(UidValidityChangedError, match=folder):
            execute_plan(connection, plan)
        if folder == "INBOX":
            with pytest.raises(UidValidityChangedError):
                scenario.create_plan(connection)
    assert scenario.fetch_folders() == (scenario.initial_inbox, scenario.initial_junk)


@pytest.mark.parametrize(("without", "rights"), [([], "lr"), (["MOVE"], "lr"), (["MOVE"], "lrwsi")])
def test_plan_rejects_source_without_delete_right(create_imap_user, without, rights):
    scenario = MoveScenario(create_imap_user(without=without))
    scenario.user.set_rights("INBOX", rights)
    with scenario.user.connect() as connection, pytest.raises(ImapCommandError, match="“INBOX”"):
        scenario.create_plan(connection)


@parametrize_capabilities
def test_read_only_destination_leaves_folders_unchanged(create_imap_user, without):
    scenario = MoveScenario(create_imap_user(without=without))
    scenario.user.set_rights("Junk", "lr")
    with scenario.user.connect() as connection:
        result = execute_plan(connection, scenario.create_plan(connection))
    assert result.new_uids == {} and "“Junk”" in result.rejection_reason
    assert scenario.fetch_folders() == (scenario.initial_inbox, scenario.initial_junk)


def test_ignored_expunge_is_reported(create_imap_user):
    scenario = MoveScenario(create_imap_user(without=["MOVE"]))
    scenario.user.set_rights("INBOX", "lrwsti")
    with scenario.user.connect() as connection:
        plan = scenario.create_plan(connection)
        assert "kept it in “INBOX”" in execute_plan(connection, plan).rejection_reason
    scenario.user.set_rights("INBOX", "lrwstie")
    with scenario.user.connect() as connection:
        scenario.assert_moved(execute_plan(connection, plan))
