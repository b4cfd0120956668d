"""A parser worker process, which can crash, hang or be killed without affecting anything else.

Each worker has its own pipe. The standard library's pools share one, and deadlock if a worker dies while
writing to it.
"""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from nbdesk.core.process_tuning import PARSER_NICENESS, configure_malloc, lower_priority, reduce_gc_frequency
from nbdesk.library.parser_pool.parse_job import (
    ParsedBatch,
    ParseOptions,
    ParserFailure,
    RawBatch,
    parse_batch,
)
from nbdesk.mail import limits

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

logger = logging.getLogger(__name__)

BATCH_TIMEOUT_SECONDS = limits.PARSE_TIMEOUT_SECONDS
START_TIMEOUT_SECONDS = 300.0
PROCESS_DIED_REASON = ParserFailure("The parser stopped while reading this message.")


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _configure_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    lower_priority(PARSER_NICENESS)
    configure_malloc()
    limits.limit_process_memory()
    reduce_gc_frequency()


def _serve_requests(
    pipe: Connection, parse_function: Callable[[RawBatch, ParseOptions], ParsedBatch], options: ParseOptions
) -> None:
    """Run the worker: send None when ready, then answer each batch from `pipe` until it closes."""
    _configure_worker()
    with suppress(EOFError, OSError):
        pipe.send(None)
        while True:
            raw_messages = pipe.recv()
            try:
                outcome: ParsedBatch | str = parse_function(raw_messages, options)
            except Exception as error:
                outcome = ParserFailure.from_exception(error)
            pipe.send(outcome)


class ParserProcess:
    """The parent's handle to one worker process."""

    def __init__(self, options: ParseOptions) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, child_pipe = context.Pipe()
        self._process = context.Process(
            target=_serve_requests, args=(child_pipe, parse_batch, options), daemon=True
        )
        self._process.start()
        child_pipe.close()
        self.is_alive, self._has_started = True, False

    def _wait_until_started(self) -> None:
        """Wait for the worker's ready signal, and raise `EOFError` if it dies or times out first.

        On Windows, the pipe of a process that dies during startup stays open, so sending would hang.
        """
        from multiprocessing.connection import wait

        if self._pipe not in wait([self._pipe, self._process.sentinel], START_TIMEOUT_SECONDS):
            raise EOFError
        self._pipe.recv()
        self._has_started = True

    def parse_batch(self, raw_messages: RawBatch) -> ParsedBatch | str:
        """Return the parsed batch, or the reason for the failure.

        After a timeout or crash, kill the process.
        """
        try:
            if not self._has_started:
                self._wait_until_started()
            self._pipe.send(raw_messages)
            if self._pipe.poll(BATCH_TIMEOUT_SECONDS):
                outcome: ParsedBatch | str = self._pipe.recv()
                return outcome
            logger.warning(
                "Parser process timed out: pid=%s message_count=%s", self._process.pid, len(raw_messages)
            )
            reason = ParserFailure(limits.TIMEOUT_REASON)
        except EOFError, OSError:
            if self.is_alive:  # Otherwise `kill` ended the process on purpose.
                logger.warning(
                    "Parser process died: pid=%s has_started=%s", self._process.pid, self._has_started
                )
            reason = PROCESS_DIED_REASON
        self.kill()
        return reason

    def kill(self) -> None:
        """Kill the process. Any thread may call this, and a blocked `parse_batch` then returns."""
        self.is_alive = False
        self._process.kill()

    def close(self) -> None:
        """Kill the process, wait for it to exit and close the pipe."""
        self.kill()
        self._process.join()
        self._pipe.close()
