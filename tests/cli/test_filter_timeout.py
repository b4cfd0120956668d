"""`filter` writes the message unchanged when classification times out."""

import subprocess
import sys

BLOCKED_FILTER_SCRIPT = """
import sys, threading
from nbdesk.cli import filter_command
from nbdesk.mail import limits
limits.PARSE_TIMEOUT_SECONDS = 0.01
filter_command._add_verdict = lambda *_: threading.Event().wait()
sys.exit(filter_command.run_filter(None))
"""


def test_message_is_passed_through_after_timeout():
    raw = b"Subject: Hello\n\nHello.\n"
    result = subprocess.run(
        [sys.executable, "-c", BLOCKED_FILTER_SCRIPT], input=raw, capture_output=True, timeout=60
    )
    assert (result.returncode, result.stdout) == (0, raw)
    assert b"took too long" in result.stderr
