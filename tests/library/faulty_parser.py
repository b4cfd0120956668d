"""Replacements for `parse_batch` that inject faults. Worker processes import them by name."""

import os
import time
from multiprocessing.connection import _ConnectionBase
from unittest.mock import patch

from nbdesk.library.parser_pool.parse_job import parse_batch
from nbdesk.mail import headers


def _send_partial_response(pipe, _):
    """Exit in the middle of a response, so that the parent receives a length header and too few bytes."""
    os.write(pipe.fileno(), b"\0\1\0\0half")
    os._exit(1)


def parse_batch_with_faults(raw_messages, options):
    """Crash, run out of memory, hang or truncate the response if `raw_messages` has the matching marker."""
    if b"crash" in raw_messages:
        os._exit(1)
    if b"greedy" in raw_messages:
        raise MemoryError
    if b"hang" in raw_messages:
        time.sleep(600)
    if b"cut off" in raw_messages:
        _ConnectionBase.send = _send_partial_response
    return parse_batch(raw_messages, options)


def parse_batch_with_bug(raw_messages, options):
    """Parse with a bug that raises `TypeError` for each message whose sender contains "unlucky"."""
    parse_sender = headers.parse_sender
    with patch.object(
        headers, "parse_sender", lambda value: value + 1 if "unlucky" in value else parse_sender(value)
    ):
        return parse_batch(raw_messages, options)
