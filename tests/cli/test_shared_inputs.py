"""Imports of realistic input files. Each directory is one import, with its results in expected.json."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.cli.command import build_command_line, run_nbdesk, run_nbdesk_json

INPUTS_DIRECTORY = Path(__file__).parents[3] / "shared" / "inputs"
SKIPPED_CASE = pytest.param(None, marks=pytest.mark.skip(reason="There are no inputs in ../shared/inputs."))
KNOWN_FAILURES = {
    "styled-letters": "Styled Unicode letters are not normalized.",
    "text-only-in-attachment": "The text of attachments is not read.",
    **dict.fromkeys(
        ["forged-own-address", "web-page-named-as-document", "lying-link-not-http"], "A warning is missing."
    ),
    **dict.fromkeys(
        [
            "newsletter-click-tracker",
            "link-trailing-characters",
            "alias-service-sender",
            "service-names-correspondent",
        ],
        "A false warning is given.",
    ),
}
INPUT_CASES = [
    pytest.param(
        path.parent,
        id=(name := path.parent.name),
        marks=pytest.mark.xfail(name in KNOWN_FAILURES, reason=KNOWN_FAILURES.get(name, ""), strict=True),
    )
    for path in sorted(INPUTS_DIRECTORY.glob("*/expected.json"))
]


@pytest.mark.parametrize("input_directory", INPUT_CASES or [SKIPPED_CASE])
def test_import_matches_expected_results(tmp_path, input_directory):
    expected = json.loads((input_directory / "expected.json").read_text(encoding="utf-8"))
    library_path, copied_directory = (
        tmp_path / "library.nbdesk",
        input_directory.copy(tmp_path / input_directory.name),
    )
    (copied_directory / "expected.json").unlink()
    # The exit status of an import without messages is not tested here.
    result = subprocess.run(
        build_command_line(library_path, "import", copied_directory, "--label", "folders"),
        capture_output=True,
    )
    assert result.returncode == 0 or not expected["count"], result.stderr
    records = sorted(run_nbdesk_json(library_path, "list"), key=lambda record: record["id"])
    # Each `show` starts a process, and only these two checks need its text.
    for record in records:
        needs_text = expected["contains"] or expected["lacks"]
        record["text"] = (
            json.loads(run_nbdesk(library_path, "show", record["id"], "--json"))["text"] if needs_text else ""
        )
    all_text = "\n".join(record[key] or "" for record in records for key in ("subject", "sender", "text"))
    actual = {
        "count": len(records),
        "contains": [text for text in expected["contains"] if text in all_text],
        "lacks": [text for text in expected["lacks"] if text not in all_text],
        "dates": [(record["date"] or "")[:10] for record in records],
        "subjects": [record["subject"] for record in records],
        "senders": [record["sender"].rpartition("<")[2].removesuffix(">") for record in records],
        "folders": Counter((record["folder"] or "").rpartition("/")[2] for record in records),
        "unlabelled_verdicts": [record["verdict"] for record in records if not record["label"]],
        "spam_by_folder": sum(record["label"] == "spam" for record in records),
    }
    if "exported_maildir_flags" in expected:
        run_nbdesk(library_path, "export", "", tmp_path / "export", "--format", "maildir", "--keep-folders")
        files = (tmp_path / "export").glob("**/cur/*")
        actual["exported_maildir_flags"] = sorted(file.name.partition(":2,")[2] for file in files)
    if expected.keys() & {"sender_row_count", "unsubscribe"}:
        senders = run_nbdesk_json(library_path, "senders")
        actual |= {"sender_row_count": len(senders), "unsubscribe": [row["unsubscribe"] for row in senders]}
    if "warned_subjects" in expected:
        suspicious_ids = {record["id"] for record in run_nbdesk_json(library_path, "list", "is:suspicious")}
        actual["warned_subjects"] = [
            record["subject"] for record in records if record["id"] in suspicious_ids
        ]
    del expected["why"]
    assert {key: actual[key] for key in expected} == expected
