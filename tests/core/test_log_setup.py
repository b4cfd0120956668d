"""Tests of the logging configuration and its redaction of mail data."""

import logging
import subprocess
import sys

from nbdesk.core.enums import Label
from nbdesk.core.log_setup import RedactingFormatter, SafeText
from tests.cli.command import build_command_line
from tests.support.mail_builders import write_generated_mbox


def test_formatter_writes_only_safe_arguments():
    secret = "hunter" + "2"
    try:
        raise ValueError(secret)
    except ValueError as error:
        arguments = (3, Label.SPAM, SafeText("sync"), secret, [secret], error)
        record = logging.LogRecord(
            "nbdesk", logging.ERROR, "", 0, "%d %s %s %s %s %s", arguments, sys.exc_info()
        )
    logging.Formatter().format(record)
    text = RedactingFormatter().format(record)
    assert text.startswith("3 SPAM sync <str> <list> <ValueError>\nbuiltins.ValueError\n")
    assert secret not in text


def test_verbose_logs_to_stderr_as_well_as_file(tmp_path, private_home):
    command = build_command_line(
        tmp_path / "test.nbdesk", "import", write_generated_mbox(tmp_path / "Private name", 9)
    )
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""
    stderr = subprocess.run([*command, "--verbose"], capture_output=True, text=True, check=True).stderr
    (log_path,) = private_home.rglob("nbdesk.log")
    log_text = log_path.read_text()
    assert (stderr.count("command=import"), log_text.count("command=import")) == (1, 2)
    assert not [text for text in ("Private name", "Offer", "@") if text in stderr + log_text]
