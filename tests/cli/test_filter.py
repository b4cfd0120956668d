"""The `filter` and `classify` commands, run as subprocesses."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.core.enums import Label
from nbdesk.mail import verdict_header
from nbdesk.services.labels import labelling, sender_rule_edits
from tests.cli.command import build_command_line, run_nbdesk, run_nbdesk_json
from tests.support.mail_builders import (
    SPAM_WORDS,
    build_message,
    generate_message,
    import_raw_messages,
    populate_library,
    train_and_save,
)

MBOX_SEPARATOR = b"From x@example.org Mon Oct  5 10:00:00 2026\n"


@pytest.fixture
def trained_library(library):
    train_and_save(populate_library(library, 120, 90))
    return library


def run_filter(library_path, raw):
    """Pipe `raw` through `nbdesk filter`, and return its standard output and standard error."""
    result = subprocess.run(
        build_command_line(library_path, "filter"), input=raw, capture_output=True, timeout=60
    )
    assert result.returncode == 0, result.stderr
    return result.stdout, result.stderr.decode()


@pytest.mark.parametrize(
    ("message_index", "line_end", "prefix"), [(99, b"\n", b""), (100, b"\r\n", MBOX_SEPARATOR)]
)
def test_filter_adds_only_a_header_that_matches_library_score(
    trained_library, message_index, line_end, prefix
):
    raw = generate_message(message_index).replace(b"\n", line_end) + b"\xff\x00X-Nbdesk: in the body"
    record = json.loads(
        run_nbdesk(trained_library.path, "classify", "--json", input=generate_message(message_index).decode())
    )
    assert record["score"] == pytest.approx(trained_library.snapshot.scores[message_index])
    filtered, _ = run_filter(trained_library.path, generate_message(message_index))
    assert filtered.startswith(f"X-Nbdesk: {record['verdict']}; score={record['score']:.2f}\n".encode())

    stdout, stderr = run_filter(
        trained_library.path, prefix + b"x-NBDESK : ham;" + line_end + b" forged" + line_end + raw
    )
    assert re.fullmatch(re.escape(prefix) + rb"X-Nbdesk: \w+; score=\S+" + line_end + re.escape(raw), stdout)
    assert not stderr


def test_filter_applies_new_rule_but_does_not_retrain(trained_library):
    initial_output = run_filter(trained_library.path, generate_message(99))[0]
    labelling.set_labels(trained_library, range(1, 91), Label.HAM)
    assert run_filter(trained_library.path, generate_message(99))[0] == initial_output
    sender_rule_edits.set_rule(trained_library, "deals.example", Label.HAM)
    assert run_filter(trained_library.path, generate_message(99))[0].startswith(
        b"X-Nbdesk: ham; score=-20.00\n"
    )


@pytest.mark.parametrize(
    "failure_case", ["no library", "not a library", "no model", "damaged", "no header", "too deep"]
)
def test_unclassifiable_message_is_passed_through_with_warning(library, tmp_path, failure_case):
    raw, library_path = generate_message(3), library.path
    train_and_save(populate_library(library, 30, 0 if failure_case == "no model" else 20))
    if failure_case in ("no library", "not a library"):
        library_path = tmp_path / ("missing.nbdesk" if failure_case == "no library" else "mail.mbox")
    elif failure_case == "damaged":
        with library.write() as connection:
            connection.exec_driver_sql("UPDATE derived SET data = randomblob(99)")
    elif failure_case != "no model":
        raw = b" cash prize\n" if failure_case == "no header" else b"Content-Type: message/rfc822\n\n" * 200
    stdout, stderr = run_filter(
        library_path, raw if failure_case == "no header" else b"X-Nbdesk: ham\n" + raw
    )
    assert stdout == raw and stderr.startswith("nbdesk: No verdict was added.") and stderr.count("\n") == 1
    assert "unexpected" not in stderr and not (tmp_path / "missing.nbdesk").exists()


@given(
    st.lists(st.sampled_from([b"A: b", b" c", b"\n", b"\r\n", b"From x", b"\xff", b"X-Nbdesk: ham", b":"]))
)
def test_verdict_header_round_trips(fragments):
    raw = verdict_header.remove_verdict_header(b"".join(fragments))
    assert verdict_header.remove_verdict_header(verdict_header.add_verdict_header(raw, "spam") or raw) == raw


def test_filtered_message_is_imported_as_duplicate(trained_library):
    assert (
        import_raw_messages(
            trained_library, [run_filter(trained_library.path, generate_message(7))[0]], "filtered"
        ).summary.duplicates
        == 1
    )


@pytest.mark.skipif(not shutil.which("procmail"), reason="procmail is not installed")
def test_procmail_recipe_sorts_deliveries(trained_library, tmp_path):
    (recipe := tmp_path / "procmailrc").write_text(
        f"SHELL=/bin/sh\nMAILDIR={tmp_path}\nDEFAULT={tmp_path}/Inbox/\n"
        f":0 fw\n| {sys.executable} -m nbdesk --library {trained_library.path} filter\n"
        ":0\n* ^X-Nbdesk: spam\nJunk/\n"
    )
    spam = build_message("Offer", SPAM_WORDS, "seller1@deals.example")
    for raw in (spam, b"X-Nbdesk: spam\n" + generate_message(1)):
        subprocess.run(["procmail", "-p", "-m", recipe], input=raw, check=True, timeout=60)
    for folder, raw in (("Junk", spam), ("Inbox", generate_message(1))):
        (delivered,) = (tmp_path / folder / "new").iterdir()
        assert verdict_header.remove_verdict_header(delivered.read_bytes()).rstrip() == raw.rstrip()


def test_classify_matches_show_and_stores_nothing(trained_library):
    (show_record,) = run_nbdesk_json(trained_library.path, "show", 100)
    trained_library.close()
    original_bytes = trained_library.path.read_bytes()
    classify_record = json.loads(
        run_nbdesk(trained_library.path, "classify", "--json", input=generate_message(99).decode())
    )
    assert classify_record == show_record | {
        "id": None,
        "source": None,
        "folder": None,
        "score": pytest.approx(show_record["score"]),
    } | {"probability": pytest.approx(show_record["probability"])}
    assert "Verdict: ham" in run_nbdesk(
        trained_library.path, "classify", input="choir rehearsal, then lunch in the garden"
    )
    assert trained_library.path.read_bytes() == original_bytes


def test_classify_includes_textbook_calculation(library):
    import_raw_messages(
        library, [build_message("", "buy cheap now"), build_message("", "limited offer buy")], "a", "spam"
    )
    import_raw_messages(
        library, [build_message("", "meet me now"), build_message("", "let's catch up")], "b", "ham"
    )
    run_nbdesk(library.path, "train", "--model", "bernoulli", "--textbook")
    record = json.loads(run_nbdesk(library.path, "classify", "--json", input="buy now zebra"))
    assert record["probability"] == pytest.approx(27 / 31)
    words = {word["text"]: (word["spam"], word["ham"]) for word in record["working"]["words"]}
    assert words == {"buy": pytest.approx((0.75, 0.25)), "now": pytest.approx((0.5, 0.5))}
    assert (record["working"]["prior"], record["working"]["unknown"]) == (0.5, ["zebra"])
