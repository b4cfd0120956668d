"""The commands, their errors and their output streams, run as subprocesses."""

import math
import os
import random
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from nbdesk import __version__
from nbdesk.core import crash_log
from nbdesk.ml.model_settings import ModelSettings
from tests.cli.command import build_command_line, run_nbdesk, run_nbdesk_json
from tests.support.mail_builders import (
    build_message,
    get_labels_by_id,
    import_raw_messages,
    populate_library,
    write_generated_mbox,
)

RECORD_KEYS = [
    "id",
    "source",
    "sender",
    "subject",
    "date",
    "label",
    "origin",
    "verdict",
    "probability",
    "score",
]


def test_import_label_accept_export_undo_and_evaluate(tmp_path):
    library_path, mbox_path = tmp_path / "cli.nbdesk", write_generated_mbox(tmp_path / "Inbox", 90)
    expected_counts = {"found": 90, "imported": 90, "duplicates": 0, "skipped": 0, "failed": 0}
    assert run_nbdesk_json(library_path, "import", mbox_path) == [expected_counts]
    first_record = run_nbdesk_json(library_path, "list")[0]
    assert list(first_record) == [*RECORD_KEYS, "folder"]
    assert first_record["source"] == str(mbox_path) and first_record["date"] == "2026-11-01T00:00:00+00:00"
    assert [first_record[key] for key in RECORD_KEYS[5:]] == [None] * 5
    assert len(set(run_nbdesk(library_path, "next", "--count", 7).split())) == 7

    assert "Label one spam" in run_nbdesk(library_path, "accept", expect_failure=True)
    run_nbdesk(library_path, "label", "spam", *range(1, 46, 3))
    run_nbdesk(library_path, "label", "ham", *range(2, 46, 3), *range(3, 46, 3))
    (record,) = run_nbdesk_json(library_path, "show", 46)
    assert list(record) == [*RECORD_KEYS, "folder", "text", "evidence", "reason", "warnings"]
    assert sum(row["weight"] for row in record["evidence"]) == pytest.approx(record["score"], abs=1e-9)
    assert record["probability"] == pytest.approx(1 / (1 + math.exp(-record["score"])))
    assert (record["verdict"], record["evidence"][-1]["feature"]) == ("spam", "Starting odds")

    assert "Accepted 15 spam and 0 ham" in run_nbdesk(library_path, "accept", "subject:offer")
    assert "Wrote 30 messages" in run_nbdesk(library_path, "export", "spam", tmp_path / "spam.mbox")
    assert {row["origin"] for row in run_nbdesk_json(library_path, "list", "label:spam")} == {
        "person",
        "accepted",
    }
    assert "Undone: Accepted 15 messages as spam" in run_nbdesk(library_path, "undo")
    (report,) = run_nbdesk_json(library_path, "evaluate")
    assert (report["spam_labels"], report["ham_labels"], report["ham"]["called_spam"]) == (15, 30, 0)
    assert " ".join(run_nbdesk(library_path, "evaluate").split()).startswith(report["summary"])


def test_textbook_bernoulli_probability_and_persisted_model_choice(library, tmp_path):
    for label, texts in [
        ("spam", ["buy cheap now", "limited offer buy"]),
        ("ham", ["meet me now", "let's catch up"]),
    ]:
        import_raw_messages(library, [build_message("", text) for text in texts], label, label)
    import_raw_messages(library, [build_message("", "buy now")])
    assert "Bernoulli" in run_nbdesk(library.path, "train", "--model", "bernoulli", "--textbook")
    assert run_nbdesk_json(library.path, "show", 5)[0]["probability"] == pytest.approx(27 / 31)
    assert "Bernoulli" in run_nbdesk(library.path, "train")


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["show", "99"], "no message 99"),
        (["show", "9" * 30], "not a whole number"),
        (["label", "spam", "1", "99"], "Nothing was labelled"),
        (["label", "maybe", "1"], "not a label"),
        (["undo"], "nothing to undo"),
        (["import", "nowhere"], "no file or folder"),
        (["export", "ham", "/nowhere/out.mbox"], "Could not write"),
    ],
)
def test_failure_prints_one_error_line(library, arguments, expected_error):
    assert expected_error in run_nbdesk(populate_library(library, 3).path, *arguments, expect_failure=True)
    assert library.refresh_snapshot().is_unlabelled.all()


def test_model_choice_preserves_other_settings(library):
    model_settings = ModelSettings(
        weighting="tfidf", alpha=0.25, smoothed_prior=True, stem=True, stop_words=True
    )
    populate_library(library, 12, 12).update_preferences(lambda _: {"model": model_settings})
    run_nbdesk(library.path, "train", "--model", "bernoulli", "--textbook")
    assert library.refresh_snapshot().contents.preferences.model == replace(
        model_settings, kind="bernoulli", textbook=True
    )


@pytest.mark.parametrize("query", ["is:spma", "from:", "-form:x"])
def test_invalid_query_changes_and_writes_nothing(library, tmp_path, query):
    labels, existing_path = (
        get_labels_by_id(populate_library(library, 60, 30)),
        write_generated_mbox(tmp_path / "keep.mbox", 2),
    )
    original_bytes = existing_path.read_bytes()
    assert "Nothing was accepted" in run_nbdesk(library.path, "accept", "--", query, expect_failure=True)
    assert "Nothing was written" in run_nbdesk(
        library.path, "export", "--replace", "--", query, existing_path, expect_failure=True
    )
    assert (get_labels_by_id(library), existing_path.read_bytes()) == (labels, original_bytes)


def test_library_is_not_created_inside_imported_directory(tmp_path):
    inbox = write_generated_mbox(tmp_path / "Mail" / "Inbox", 2)
    assert "only read" in run_nbdesk(
        inbox.with_name("new.nbdesk"), "import", inbox.parent, expect_failure=True
    )
    assert list(inbox.parent.iterdir()) == [inbox]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a shell and /dev/full")
def test_closed_or_full_stdout_gives_no_traceback(library):
    def run_redirected(redirection, *arguments):
        command = ["sh", "-c", f'"$@" {redirection}', "sh", *build_command_line(library.path, *arguments)]
        result = subprocess.run(command, capture_output=True, text=True)
        return result.returncode, result.stderr

    populate_library(library, 3)
    assert (
        run_redirected(">&-", "label", "spam", 1)
        == run_redirected("<&- >&- 2>&-", "label", "ham", 2)
        == (0, "")
    )
    assert list(get_labels_by_id(library)) == [1, 2]
    expected_stderr = "nbdesk: The result could not be written to standard output: No space left on device.\n"
    assert run_redirected(">/dev/full", "list") == (1, expected_stderr)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize(
    ("platform", "expected_error"), [("", "no display"), ("missing", "could not be opened")]
)
def test_window_without_display_reports_error(tmp_path, platform, expected_error):
    environment = os.environ | {"DISPLAY": "", "WAYLAND_DISPLAY": "", "QT_QPA_PLATFORM": platform}
    assert expected_error in run_nbdesk(tmp_path / "a.nbdesk", expect_failure=True, env=environment)


@pytest.mark.skipif(not shutil.which("setpriv"), reason="needs setpriv")
def test_read_only_home_does_not_block_library_elsewhere(tmp_path, private_home):
    # Root ignores file permissions unless it drops CAP_DAC_OVERRIDE.
    command_prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    private_home.chmod(0o500)
    for arguments in (["import", "--watch", write_generated_mbox(tmp_path / "Inbox", 3)], ["sync"]):
        command = [*command_prefix, *build_command_line(tmp_path / "a.nbdesk", *arguments)]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")


def test_missing_library_is_not_created(tmp_path):
    assert "There is no library" in run_nbdesk(tmp_path / "typo.nbdesk", "list", expect_failure=True)
    assert not list(tmp_path.iterdir())


def test_control_characters_in_messages_are_not_printed(library):
    raw = b"From: =?utf-8?q?=1B]0;x=07?= <a@example.org>\n"
    raw += b"Subject: =?utf-8?q?=1B[2Jwiped=0A=C2=9B=E2=80=AE?=\n\n\x1b[31mred\x08\n"
    import_raw_messages(
        populate_library(library, 6, 6), [raw], "\x9b1mbox" if os.name == "nt" else "\x1b[1mbox"
    )
    stdout = "".join(
        run_nbdesk(library.path, *arguments)
        for arguments in (
            ["list"],
            ["list", "--json"],
            ["show", 7],
            ["show", 7, "--json"],
            ["label", "spam", 7],
            ["undo"],
        )
    )
    assert "wiped" in stdout and "red" in stdout
    assert not set(stdout) & set("\x1b\x07\x08\x9b\u202e")


def test_command_does_not_import_qt(library):
    arguments = build_command_line(populate_library(library, 6, 6).path, "list")
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments[1:]], capture_output=True, text=True
    )
    assert "sqlalchemy" in result.stderr and "PySide6" not in result.stderr


def test_version_option_prints_version(tmp_path):
    assert run_nbdesk(tmp_path, "--version") == f"nbdesk {__version__}\n"


def test_crash_log_omits_exception_messages():
    secret = "".join(reversed("2retnuh"))
    try:
        try:
            int(secret)
        except ValueError as cause:
            raise RuntimeError(secret) from cause
    except RuntimeError as error:
        user_text = crash_log.report_crash(error)
    log_text = crash_log.get_crash_log_path().read_text()
    assert "RuntimeError" in log_text and "ValueError" in log_text and "test_commands.py" in log_text
    assert secret not in log_text + user_text


def test_spamassassin_accuracy_with_600_random_labels(extract_corpus, tmp_path):
    library_path = tmp_path / "corpus.nbdesk"
    assert run_nbdesk_json(library_path, "import", extract_corpus("spamassassin"))[0]["imported"] == 6046
    is_spam = {
        row["id"]: row["source"].split("/")[-2].startswith("spam")
        for row in run_nbdesk_json(library_path, "list")
    }
    labelled_ids = random.Random(0).sample(sorted(is_spam), 600)
    for label in ("spam", "ham"):
        run_nbdesk(
            library_path, "label", label, *(id_ for id_ in labelled_ids if is_spam[id_] == (label == "spam"))
        )
    for model in ("multinomial", "bernoulli"):
        assert model.title() in run_nbdesk(library_path, "train", "--model", model)
        unlabelled_records = run_nbdesk_json(library_path, "list", "is:unlabelled")
        assert (
            sum((row["score"] > 0) == is_spam[row["id"]] for row in unlabelled_records)
            >= 0.95 * len(unlabelled_records)
            > 5000
        )
