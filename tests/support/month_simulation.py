"""A simulation of a month of Keep it clean: `nbdesk sync --follow` against a Dovecot account.

Mail arrives day by day. A second client acts as the user, who reads each day's mail and moves misclassified
messages. Connections are dropped and nbdesk is killed at random.
"""

import random
import re
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import pairwise

from tests.support.imap_proxy import ImapProxy

ARRIVAL_NUMBER_PATTERN = re.compile(rb"X-Arrival: (\d+)")
TIMEOUT_SECONDS, RETRAINING_TIMEOUT_SECONDS = 180, 40
LABEL_COUNT_QUERY, MODEL_CHECKSUM_QUERY = (
    "SELECT count(*) FROM entries",
    "SELECT checksum FROM derived WHERE kind LIKE 'classifier%'",
)
PENDING_COUNT_QUERY = "SELECT count(*) FROM places WHERE placement IN (1, 11)"
BULK_MOVED_COUNT_QUERY = "SELECT count(*) FROM places WHERE placement = 9 AND NOT gone"


@dataclass
class SimulationResult:
    """The counts and latencies of one simulation."""

    spam_count: int = 0
    ham_count: int = 0
    true_positive_count: int = 0
    false_positive_count: int = 0
    reverted_correction_count: int = 0
    """Messages that nbdesk moved again after the user had corrected them."""
    missing_or_duplicate_count: int = 0
    """On the server or in the library."""
    kill_count: int = 0
    disconnect_count: int = 0
    rate_limit_count: int = 0
    accident_count: int = 0
    latencies: list = field(default_factory=list)
    """Seconds from a day's last arrival until all its mail was processed, on days without a fault."""


def add_arrival_header(number, raw):
    """Return `raw` with CRLF line ends and an X-Arrival header of `number`, which no model reads."""
    if raw.startswith(b"From "):
        raw = raw.partition(b"\n")[2]
    return re.sub(rb"\r?\n", b"\r\n", b"X-Arrival: %d\n" % number + raw.replace(b"\0", b""))


def split_into_days(start, end, day_count):
    """Split the range from `start` to `end` into `day_count` consecutive ranges."""
    return [
        range(*bounds)
        for bounds in pairwise(start + day * (end - start) // day_count for day in range(day_count + 1))
    ]


class MonthSimulation:
    """One simulation on the Dovecot account `user`, with a new library at `library_path`."""

    def __init__(self, user, library_path, labelled_messages, presorted_count, seed=0):
        """`labelled_messages` holds (raw message, is_spam) in order of arrival.

        The first `presorted_count` are in their correct folders from the start.
        """
        self.user, self._library_path, self._presorted_count = user, library_path, presorted_count
        self._raw_messages = [
            add_arrival_header(number, raw) for number, (raw, _) in enumerate(labelled_messages)
        ]
        self.is_spam = [is_spam for _, is_spam in labelled_messages]
        self._rng, self.outcome, self.process = random.Random(seed), SimulationResult(), None
        self._numbers_by_location, self._corrected_folders = {}, {}

    def run(self, days, fault_probability=0.3, accident_probability=0.3) -> SimulationResult:
        """Simulate `days` days and return the result.

        Each day, a kill and a disconnection each occur with `fault_probability`, and an accidental action by
        the user with `accident_probability`.
        """
        for folder, is_spam in (("INBOX", False), ("Junk", True)):
            presorted_messages = [
                raw
                for number, raw in enumerate(self._raw_messages[: self._presorted_count])
                if self.is_spam[number] == is_spam
            ]
            self.user.add_messages(folder, presorted_messages, [r"\Seen"])
        with ImapProxy(self.user) as self._proxy, self.user.open_client() as self._client:
            self._enable_keep_clean()
            try:
                self._start_sync_process()
                for numbers in split_into_days(self._presorted_count, len(self._raw_messages), days):
                    self._simulate_day(numbers, fault_probability, accident_probability)
                self._wait_until_processed(len(self._raw_messages))
            finally:
                self.process.terminate()
                self.process.wait()
            self._record_final_counts()
        return self.outcome

    def _build_command_line(self, *arguments):
        return [sys.executable, "-m", "nbdesk", "--library", str(self._library_path), *map(str, arguments)]

    def _enable_keep_clean(self):
        account = self._proxy.account
        server_options = ("--host", account.host, "--port", account.port, "--ca-file", account.ca_file)
        account_options = ("--password-command", f"echo '{self.user.password}'", "--keep-clean", "--yes")
        subprocess.run(
            self._build_command_line("account", "add", account.user, *server_options, *account_options),
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def _start_sync_process(self):
        self.process = subprocess.Popen(
            self._build_command_line("sync", "--follow"), stdout=subprocess.DEVNULL
        )

    def _kill_and_restart(self):
        self.process.kill()
        self.process.wait()
        self.outcome.kill_count += 1
        self._start_sync_process()

    def _schedule_disconnect(self):
        self._proxy.disconnect_after(self._rng.randrange(1, 60))
        self.outcome.disconnect_count += 1

    @contextmanager
    def _misplace_folder(self, origin, destination):
        """Move all of `origin` to `destination` by accident, and back after the block."""
        if not self._client.folder_exists(destination):
            self._client.create_folder(destination)
        numbers = set(self._fetch_arrival_numbers(origin).values())
        self._client.move(self._client.search(), destination)
        yield
        self._client.move(
            [uid for uid, number in self._fetch_arrival_numbers(destination).items() if number in numbers],
            origin,
        )
        self._wait_until(lambda: not self._query_scalar(BULK_MOVED_COUNT_QUERY))

    @contextmanager
    def _skip_junk_uid(self):
        """Leave a gap in Junk's UIDs."""
        self._client.copy([max(self._fetch_arrival_numbers("Junk"))], "Junk")
        self._client.delete_messages(uids := [max(self._fetch_arrival_numbers("Junk"))])
        self._client.uid_expunge(uids)
        yield

    def _draw_accident(self, probability):
        """Return a context manager that simulates a random accident with `probability`."""
        if self._rng.random() >= probability:
            return nullcontext()
        self.outcome.accident_count += 1
        folders = self._rng.choice([("INBOX", "Junk"), ("Junk", "INBOX"), ("Junk", "Learn Spam"), None])
        return self._misplace_folder(*folders) if folders else self._skip_junk_uid()

    def _simulate_day(self, numbers, fault_probability, accident_probability):
        with self._draw_accident(accident_probability):
            self._deliver_messages(numbers, fault_probability)
        previous_state = self._query_scalar(LABEL_COUNT_QUERY), self._query_scalar(MODEL_CHECKSUM_QUERY)
        if correction_count := self._correct_errors(set(numbers)):
            self._wait_for_retraining(correction_count, *previous_state)

    def _deliver_messages(self, numbers, fault_probability):
        faults = [
            fault
            for fault in (self._kill_and_restart, self._schedule_disconnect)
            if self._rng.random() < fault_probability
        ]
        faults_by_number = {self._rng.choice(numbers): fault for fault in faults}
        for number in numbers:
            self._client.append("INBOX", self._raw_messages[number])
            if number in faults_by_number:
                time.sleep(self._rng.uniform(0, 0.5))
                faults_by_number[number]()
        last_arrival_time = time.monotonic()
        self._wait_until_processed(numbers.stop)
        if not faults:
            self.outcome.latencies.append(time.monotonic() - last_arrival_time)

    def _query_scalar(self, query):
        with closing(sqlite3.connect(self._library_path, timeout=30)) as connection:
            return connection.execute(query).fetchone()[0]

    def _wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert self.process.poll() is None, f"nbdesk exited with status {self.process.returncode}"
            assert time.monotonic() < deadline, f"Condition not met within {TIMEOUT_SECONDS} seconds"
            time.sleep(0.05)

    def _wait_until_processed(self, message_count):
        """Wait until the library has `message_count` messages and no pending classification or move."""

        def is_processed():
            if self._query_scalar("SELECT json_extract(settings, '$.keep_clean.stopped') FROM sources"):
                self.outcome.rate_limit_count += 1
                self._enable_keep_clean()
            pending_expression = f"({PENDING_COUNT_QUERY}) + (SELECT count(journal) FROM moves)"
            return self._query_scalar(
                f"SELECT (SELECT count(*) FROM messages) >= {message_count} AND {pending_expression} = 0"
            )

        self._wait_until(is_processed)

    def _wait_for_retraining(self, correction_count, previous_label_count, previous_checksum):
        """Wait for the new labels and model, as a real night would allow.

        Reaching the deadline is no failure, since a fault may have hidden a correction.
        """
        deadline = time.monotonic() + RETRAINING_TIMEOUT_SECONDS
        self._wait_until(
            lambda: (
                self._query_scalar(LABEL_COUNT_QUERY) >= previous_label_count + correction_count
                or time.monotonic() > deadline
            )
        )
        self._wait_until(
            lambda: (
                self._query_scalar(MODEL_CHECKSUM_QUERY) != previous_checksum or time.monotonic() > deadline
            )
        )

    def _fetch_arrival_numbers(self, folder):
        """Select `folder` and return the arrival number of each of its messages, by UID."""
        self._client.select_folder(folder)
        uids = self._client.search()
        uncached_uids = [uid for uid in uids if (folder, uid) not in self._numbers_by_location]
        for uid, items in self._client.fetch(uncached_uids, ["BODY.PEEK[HEADER.FIELDS (X-Arrival)]"]).items():
            header = next(value for name, value in items.items() if name.startswith(b"BODY"))
            self._numbers_by_location[folder, uid] = int(ARRIVAL_NUMBER_PATTERN.match(header)[1])
        return {uid: self._numbers_by_location[folder, uid] for uid in uids}

    def _correct_errors(self, day_numbers):
        """Count the results for `day_numbers`, move all misclassified messages, and return their count."""
        outcome, numbers_by_folder = (
            self.outcome,
            {folder: self._fetch_arrival_numbers(folder) for folder in ("INBOX", "Junk")},
        )
        correction_count = 0
        outcome.spam_count += sum(self.is_spam[number] for number in day_numbers)
        outcome.ham_count += sum(not self.is_spam[number] for number in day_numbers)
        junk_numbers = day_numbers & set(numbers_by_folder["Junk"].values())
        outcome.true_positive_count += sum(self.is_spam[number] for number in junk_numbers)
        outcome.false_positive_count += sum(not self.is_spam[number] for number in junk_numbers)
        for folder, destination in (("INBOX", "Junk"), ("Junk", "INBOX")):
            misclassified = {
                uid: number
                for uid, number in numbers_by_folder[folder].items()
                if self.is_spam[number] == (destination == "Junk")
            }
            outcome.reverted_correction_count += len(self._corrected_folders.keys() & misclassified.values())
            if misclassified:
                self._client.select_folder(folder)
                # Rescued mail is left unread, so that only the move itself prevents a second move to Junk.
                if destination == "Junk":
                    self._client.add_flags(list(misclassified), [r"\Seen"], silent=True)
                self._client.move(list(misclassified), destination)
                self._corrected_folders |= dict.fromkeys(misclassified.values(), destination)
                correction_count += len(misclassified)
        return correction_count

    def _record_final_counts(self):
        numbers_by_folder = {
            folder: list(self._fetch_arrival_numbers(folder).values()) for folder in ("INBOX", "Junk")
        }
        self.outcome.reverted_correction_count += sum(
            number not in numbers_by_folder[folder] for number, folder in self._corrected_folders.items()
        )
        copy_counts = Counter([*numbers_by_folder["INBOX"], *numbers_by_folder["Junk"]])
        server_error_count = sum(copy_counts[number] != 1 for number in range(len(self._raw_messages)))
        self.outcome.missing_or_duplicate_count = server_error_count + abs(
            self._query_scalar("SELECT count(*) FROM messages") - len(self._raw_messages)
        )
