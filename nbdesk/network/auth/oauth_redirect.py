"""The loopback HTTP server that receives the OAuth redirect from the browser (RFC 8252)."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from hmac import compare_digest
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from queue import SimpleQueue
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl

from nbdesk.core.cancellable_wait import CANCEL_POLL_SECONDS

RedirectQueue = SimpleQueue[dict[str, str]]


class _RedirectServer(ThreadingTCPServer):
    # Browsers open speculative connections and leave them idle, so handler threads are not joined.
    daemon_threads = True

    def handle_error(self, *_: object) -> None:
        """Ignore the error: a browser may disconnect at any time."""


@contextmanager
def listen_for_redirect(state: str) -> Iterator[tuple[int, RedirectQueue]]:
    """Yield a free port and a queue of the query parameters of each request to it that carries `state`.

    Other requests get status 400.
    """
    responses = RedirectQueue()

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            parameters = dict(parse_qsl(self.path.partition("?")[2]))
            if compare_digest(parameters.get("state", "").encode(), state.encode()):
                responses.put(parameters)
                self._send_page(HTTPStatus.OK, "You can close this page and go back to nbdesk.")
            else:
                self._send_page(HTTPStatus.BAD_REQUEST, "This is not the sign-in that nbdesk is waiting for.")

        def _send_page(self, status: HTTPStatus, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            style = "font: 1.2em sans-serif; margin: 4em; text-align: center"
            self.wfile.write(f'<!doctype html><title>nbdesk</title><p style="{style}">{text}'.encode())

        def log_message(self, *_: object, **__: object) -> None:
            """Log nothing: the request line contains the authorization code."""

    with _RedirectServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[CANCEL_POLL_SECONDS], daemon=True).start()
        try:
            yield server.server_address[1], responses
        finally:
            server.shutdown()
