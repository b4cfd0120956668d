"""A pool of parser processes with a bounded queue."""

import logging
import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Self

from nbdesk.core.errors import UserError
from nbdesk.core.progress import CancelledError, Progress
from nbdesk.library.parser_pool.parse_job import ParsedBatch, ParseOptions, RawBatch, parse_batch
from nbdesk.library.parser_pool.worker import PROCESS_DIED_REASON, ParserProcess

logger = logging.getLogger(__name__)

# A batch is stored in one transaction: large enough to amortize its cost, small enough not to delay a label.
MAX_BATCH_MESSAGE_COUNT = 400
MAX_BATCH_BYTES = 8 << 20
# Enough to keep a process busy while the thread that stores its results is blocked on the disk.
MAX_QUEUED_BATCHES_PER_PROCESS, MAX_QUEUE_BYTES = 3, 48 << 20
# Up to these totals, parsing on the calling thread takes less time than starting a process.
MAX_INLINE_MESSAGE_COUNT = MAX_BATCH_MESSAGE_COUNT - 1
MAX_INLINE_BYTES = 4 << 20
_PROBE_MESSAGE = b"Subject: Hello\n\nHello.\n"


class ParserPool:
    """Parses batches in worker processes, which start only if there is enough work.

    One thread waits on each.
    """

    def __init__(self, options: ParseOptions, progress: Progress) -> None:
        self._options, self._progress = options, progress
        # A single thread stores all results, so more processes would only use more memory.
        self._process_count = min(os.cpu_count() or 1, 4)
        self._executor = ThreadPoolExecutor(self._process_count, "parser")
        self._lock = threading.Lock()
        self._processes: list[ParserProcess] = []
        self._idle_processes: list[ParserProcess] = []
        self._is_stopping = self._is_isolated = False
        self._message_count = self._byte_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_stopping = True
        for process in self._processes:
            process.kill()
        self._executor.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()

    def start_processes(self) -> None:
        """Start all processes now, so that they are ready for the first batch."""
        processes = [self._acquire_process() for _ in range(self._process_count)]
        self._idle_processes += processes

    def force_isolation(self) -> None:
        """Use a process for even the smallest batch, for messages that may have crashed a parser before."""
        self._is_isolated = True

    def _acquire_process(self) -> ParserProcess:
        with self._lock:
            if self._is_stopping:
                raise CancelledError
            if not self._idle_processes:
                self._processes.append(ParserProcess(self._options))
                return self._processes[-1]
            return self._idle_processes.pop()

    def parse_batches[T](self, batches: Iterable[tuple[T, RawBatch]]) -> Iterator[tuple[T, ParsedBatch]]:
        """Yield (tag, parsed batch) for each (tag, raw messages) in `batches`, in order."""
        queue: deque[tuple[T, int, Future[ParsedBatch]]] = deque()
        for tag, raw_messages in batches:
            byte_count = sum(map(len, raw_messages))
            self._message_count += len(raw_messages)
            self._byte_count += byte_count
            queue.append((tag, byte_count, self._submit_batch(raw_messages)))
            while queue and (
                queue[0][2].done()
                or len(queue) > MAX_QUEUED_BATCHES_PER_PROCESS * self._process_count
                or sum(job[1] for job in queue) > MAX_QUEUE_BYTES
            ):
                tag, _, future = queue.popleft()
                yield tag, self._wait_for_result(future)
        for tag, _, future in queue:
            yield tag, self._wait_for_result(future)

    def _submit_batch(self, raw_messages: RawBatch) -> Future[ParsedBatch]:
        if raw_messages and (
            self._is_isolated
            or self._message_count > MAX_INLINE_MESSAGE_COUNT
            or self._byte_count > MAX_INLINE_BYTES
        ):
            return self._executor.submit(self._parse_batch, raw_messages)
        future: Future[ParsedBatch] = Future()
        future.set_result(parse_batch(raw_messages, self._options))
        return future

    def _wait_for_result(self, future: Future[ParsedBatch]) -> ParsedBatch:
        while not wait([future], 0.05).done:
            self._progress.check_cancelled()
        parsed_batch = future.result()
        if parsed_batch.rejection_reasons:
            failure_count = len(parsed_batch.failed_indices)
            logger.log(
                logging.WARNING if failure_count else logging.DEBUG,
                "Parser rejected messages: rejected_count=%s failure_count=%s",
                len(parsed_batch.rejection_reasons),
                failure_count,
            )
        return parsed_batch

    def _try_batch(self, raw_messages: RawBatch) -> ParsedBatch | str:
        """Parse `raw_messages` in one process. Return the parsed batch, or the reason for the failure."""
        process = self._acquire_process()
        outcome = process.parse_batch(raw_messages)
        if process.is_alive:
            self._idle_processes.append(process)
        return outcome

    def _parse_batch(self, raw_messages: RawBatch) -> ParsedBatch:
        """Parse `raw_messages` in a process.

        If that fails, reject the messages that also fail individually.
        """
        if isinstance(outcome := self._try_batch(raw_messages), ParsedBatch):
            return outcome
        logger.warning("Parser process failed; retrying each message: message_count=%s", len(raw_messages))
        if isinstance(self._try_message(_PROBE_MESSAGE), str):
            logger.warning("Parser process failed on the probe message; aborting")
            raise UserError(
                "The mail parser cannot run. Close other programs and try again, or reinstall nbdesk."
            )
        # Parse the messages individually, so that only those that cause a failure are rejected.
        screened_messages = [
            reason if isinstance(reason := self._try_message(raw), str) else raw for raw in raw_messages
        ]
        outcome = self._try_batch(screened_messages)
        return (
            outcome
            if isinstance(outcome, ParsedBatch)
            else parse_batch([outcome] * len(raw_messages), self._options)
        )

    def _try_message(self, raw: bytes | str) -> ParsedBatch | str:
        """Parse `raw` alone.

        Retry once if the process dies, because the cause may be unrelated to the message.
        """
        outcome = self._try_batch([raw])
        return self._try_batch([raw]) if outcome == PROCESS_DIED_REASON else outcome
