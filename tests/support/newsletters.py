"""Newsletter builders, and a local HTTPS server that receives their unsubscribe requests."""

import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from nbdesk.network.unsubscribe_request import NetworkConfig
from nbdesk.services.reading.message_loading import load_summaries
from tests.support.forged_mail import RECEIVING_SERVER, build_shop_message

LOOPBACK, UNSUBSCRIBE_HOST = "127.0.0.1", "leave.news.example"
SIGNED_HEADERS = "From:Subject:List-Unsubscribe:List-Unsubscribe-Post"
UNSUBSCRIBE_ADDRESSES = f"<mailto:leave@news.example?subject=stop>, <https://{UNSUBSCRIBE_HOST}/u?id=7>"
DKIM_PASS_RESULT = "dkim=pass header.d=news.example header.s=one header.b=AbCd/12+"


def make_dkim_signature(
    signed_headers=SIGNED_HEADERS, domain="news.example", selector="one", data="AbCd/12+\n xyz="
):
    """Return a DKIM-Signature value that covers `signed_headers`. It is not cryptographically valid."""
    return f"v=1; a=rsa-sha256; d={domain}; s={selector};\n h={signed_headers}; bh=e30=; b={data}"


def build_newsletter(
    addresses=UNSUBSCRIBE_ADDRESSES, sender="Garden News <post@news.example>", results=None, **overrides
):
    """Return a raw newsletter that by default qualifies for one-click unsubscribe.

    `overrides` go to `build_shop_message`; a value of None omits that header.
    """
    headers = {
        "DKIM_Signature": make_dkim_signature(),
        "List_Unsubscribe": addresses,
        "List_Unsubscribe_Post": "List-Unsubscribe=One-Click",
    }
    options = {name: value for name, value in (headers | overrides).items() if value is not None}
    return build_shop_message(
        sender, *(results or [f"{RECEIVING_SERVER}; spf=none; {DKIM_PASS_RESULT}"]), **options
    )


def find_newsletter_id(library, day=40):
    """Return the message id of the newsletter that was built for `day`."""
    summaries = load_summaries(library, library.refresh_snapshot().ids).values()
    return next(summary.id for summary in summaries if summary.subject == f"Note on order {day}")


class _UnsubscribeHandler(BaseHTTPRequestHandler):
    """Records each request. The path selects the response."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.path, dict(self.headers), body))
        initial_data, repeated_data, interval_seconds = {
            "/trickle": (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a", 0.02),
            "/endless-headers": (b"HTTP/1.1 200 OK\r\n", b"X-More: a\r\n" * 100, 0),
            "/endless-body": (b"HTTP/1.1 200 OK\r\n\r\n", b"a" * 1000, 0),
            "/moved": (b"HTTP/1.1 307 Moved\r\nLocation: /u\r\n\r\n", b"", 0),
            "/broken": (b"HTTP/1.1 500 Broken\r\n\r\n", b"", 0),
            "/garbled": (b"hello\r\n", b"", 0),
        }.get(self.path, (b"HTTP/1.1 202 Accepted\r\nSet-Cookie: seen=1\r\n\r\n", b"", 0))
        self.wfile.write(initial_data)
        while repeated_data and not self.server.stop_event.wait(interval_seconds):
            self.wfile.write(repeated_data)


class _UnsubscribeServer(ThreadingHTTPServer):
    daemon_threads = False

    def finish_request(self, request, address):
        with suppress(OSError), self.context.wrap_socket(request, server_side=True) as tls_socket:
            super().finish_request(tls_socket, address)

    def server_bind(self):
        # The inherited method would look up this computer's name.
        self.socket.bind(self.server_address)


@contextmanager
def run_unsubscribe_server(directory):
    """Yield a running server, with its certificates in `directory`.

    Its `network` resolves every host name to the server and allows no other address. `received` lists the
    (path, headers, body) of each request.
    """
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file := directory / "list-authority.pem")
    with _UnsubscribeServer((LOOPBACK, 0), _UnsubscribeHandler) as server:
        server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate = authority.issue_cert(UNSUBSCRIBE_HOST)
        # Wine trusts a chain whose root it cannot find, so the chain includes the root.
        chain = directory / "list-server.pem"
        chain.write_bytes(certificate.private_key_and_cert_chain_pem.bytes() + authority.cert_pem.bytes())
        server.context.load_cert_chain(chain)
        server.received, server.stop_event = [], threading.Event()
        server.url = f"https://{UNSUBSCRIBE_HOST}:{server.socket.getsockname()[1]}"
        server.network = NetworkConfig(lambda _: [LOOPBACK], LOOPBACK.__eq__, ca_file)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.stop_event.set()
            server.shutdown()
