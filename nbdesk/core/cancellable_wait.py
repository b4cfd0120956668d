"""Cancellable waits for blocking calls to the network, the keyring or a subprocess."""

import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress

CancelCheck = Callable[[], object]
"""Raises once the operation is cancelled, on every later call and in any thread."""

CANCEL_POLL_SECONDS = 0.1


def never_cancel() -> None:
    """Do nothing: the `CancelCheck` of an operation that cannot be cancelled."""


def run_in_daemon_thread[T](function: Callable[[], T]) -> Future[T]:
    """Call `function` in a daemon thread, which, unlike a pool thread, does not delay process exit."""
    future: Future[T] = Future()

    def run_function() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_function, name="wait", daemon=True).start()
    return future


def call_cancellably[T](
    function: Callable[[], T], check_cancelled: CancelCheck, discard: Callable[[T], object] = lambda _: None
) -> T:
    """Return the result of the uninterruptible `function`, such as a DNS lookup, run in a daemon thread.

    If `check_cancelled` raises, the exception propagates at once. The call runs to completion, and its result
    is passed to `discard`.
    """
    future = run_in_daemon_thread(function)
    try:
        while not wait([future], CANCEL_POLL_SECONDS).done:
            check_cancelled()
    except BaseException:
        future.add_done_callback(lambda finished: finished.exception() or discard(finished.result()))
        raise
    return future.result()


@contextmanager
def interrupt_on_cancel(check_cancelled: CancelCheck, interrupt: Callable[[], object]) -> Iterator[None]:
    """Call `interrupt` from another thread if `check_cancelled` raises while the block runs."""
    block_exited = threading.Event()

    def poll_cancellation() -> None:
        try:
            while not block_exited.wait(CANCEL_POLL_SECONDS):
                check_cancelled()
        except Exception:
            interrupt()

    thread = threading.Thread(target=poll_cancellation, name="cancel", daemon=True)
    thread.start()
    try:
        yield
    finally:
        block_exited.set()
        thread.join()


def shut_down_socket(connected_socket: socket.socket) -> None:
    """Shut down `connected_socket`, and wake any thread that is blocked on it or on a duplicate of it."""
    with suppress(OSError):
        connected_socket.shutdown(socket.SHUT_RDWR)
    if sys.platform == "win32":
        import ctypes

        # On Windows, a pending read blocks until the peer closes too.
        ctypes.windll.kernel32.CancelIoEx(ctypes.c_void_p(connected_socket.fileno()), None)
